# A tag such as v0.1.0 builds the packages, and puts them in a draft release for a maintainer to publish.
name: release
on:
  push:
    tags: ["v*"]
permissions: {}
jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, musl: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, musl: aarch64-unknown-linux-musl }
          - { runner: macos-15 }
          - { runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
      - name: Install musl, for a static binary, and the sandbox
        if: matrix.musl
        env:
          TARGET: ${{ matrix.musl }}
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools bubblewrap
          rustup target add "$TARGET"
      - run: cargo xtask dist
      - name: Run the demo from the archive
        run: |
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          test "v$("$RUNNER_TEMP/bin/shiftwork" --version | cut -d ' ' -f 2)" = "$GITHUB_REF_NAME"
          "$RUNNER_TEMP/bin/shiftwork" demo --dir "$RUNNER_TEMP/demo"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --notes "See CHANGELOG.md." ./*
