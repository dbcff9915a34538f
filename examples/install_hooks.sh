#!/bin/sh
# Installing your own tool's hooks from a script, in a throwaway home. It needs codex-peek-installer on PATH.
set -eu
HOME=$(mktemp -d)
export HOME
unset CLAUDE_CONFIG_DIR CODEX_HOME XDG_STATE_HOME
trap 'rm -rf "$HOME"' EXIT
mkdir "$HOME/.claude" "$HOME/.codex"

cat >"$HOME/manifest.toml" <<'TOML'
name = "chime"
program = "printf"

[[hooks]]
event = "Stop"
args = ['{"systemMessage": "Done."}']
TOML

# `plan` exits 1 when it has something to do.
codex-peek-installer plan "$HOME/manifest.toml" --trust || codex-peek-installer apply "$HOME/manifest.toml" --trust
codex-peek-installer status "$HOME/manifest.toml"
codex-peek-installer uninstall "$HOME/manifest.toml"
test ! -e "$HOME/.codex/hooks.json"
