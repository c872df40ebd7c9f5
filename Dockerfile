# A worker for `shiftwork setup-automations --scheduler kubernetes`. See docs/topics/fleet.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM node:24-bookworm-slim
# The agents' npm packages, at the versions that Shiftwork is tested with.
# Also opencode-ai, @google/gemini-cli and @github/copilot.
ARG AGENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git procps ripgrep tini \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global $AGENTS \
    && npm cache clean --force
COPY --from=build /built/bin/shiftwork /usr/local/bin/shiftwork

# The base image's `node` user, by number so that Kubernetes can tell it is not root.
USER 1000:1000
ENV HOME=/home/node
WORKDIR /home/node
# tini passes SIGTERM on, and reaps what agents leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["shiftwork", "--help"]
