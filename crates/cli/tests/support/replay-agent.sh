#!/bin/sh
# Stands in for an agent. Call N saves what it was given and runs step N, or else the last step.
case "$1" in
--version) echo "${REPLAY_VERSION:-9.9.9}" && exit ;;
sandbox) [ ! -f "$HOME/no-sandbox" ] || { cat "$HOME/no-sandbox" >&2 && exit 1; } && exit ;;
esac
case "$*" in
"login status" | *"auth status") echo "Logged in using ChatGPT" && exit ;;
esac
folder=$HOME/replay-${0##*/}
[ -d "$folder" ] || folder=$HOME/replay
[ -d "$folder" ] || exit 1
number=1
while ! mkdir "$folder/call-$number" 2>/dev/null; do number=$((number + 1)); done
echo "$*" >"$folder/call-$number/arguments"
export REQUEST="$folder/call-$number/request"
cat >"$REQUEST"
while [ ! -f "$folder/step-$number" ] && [ "$number" -gt 1 ]; do number=$((number - 1)); done
exec sh "$folder/step-$number"
