#!/bin/sh
# Usage: shiftwork-sandbox [more bwrap options] -- program [arguments]
set -eu
box="$HOME/.local/share/shiftwork-sandbox"
mkdir -p "$box"
git=$(git -C "$SHIFTWORK_ROOT" rev-parse --path-format=absolute --git-common-dir)

if [ -n "${SHIFTWORK_WORKTREE:-}" ]; then
  own=$(git rev-parse --absolute-git-dir)
  mkdir -p "$git/refs/heads/task" "$git/logs/refs/heads/task"
  # Git outside the sandbox trusts these files, so they stay read-only.
  touch "$own/config.worktree"
  for path in "$SHIFTWORK_WORKTREE/.git" "$own/commondir" "$own/gitdir" "$own/config.worktree"; do
    set -- --ro-bind "$path" "$path" "$@"
  done
  for path in "$SHIFTWORK_WORKTREE" "$own" "$git/objects" "$git/refs/heads/task" "$git/logs/refs/heads/task"; do
    set -- --bind "$path" "$path" "$@"
  done
fi
for path in "${SHIFTWORK_RUN_DIR:-}" "${CODEX_HOME:-}"; do
  if [ -n "$path" ]; then set -- --bind "$path" "$path" "$@"; fi
done

exec bwrap --unshare-pid --unshare-ipc --cap-drop ALL \
  --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --dir "${TMPDIR:-/tmp}" \
  --tmpfs /run --ro-bind-try /run/systemd/resolve /run/systemd/resolve \
  --bind "$box" "$HOME" --ro-bind-try "$HOME/.gitconfig" "$HOME/.gitconfig" \
  --tmpfs "$SHIFTWORK_ROOT" --ro-bind "$git" "$git" --tmpfs "$git/shiftwork" "$@"
