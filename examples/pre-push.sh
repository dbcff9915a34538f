#!/bin/sh
# The hooks in .pre-commit-hooks.yaml. With `verify` it checks the proofs of what is pushed, and with `review` it first
# has reviewed what lacks one.
set -eu

tip=${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}
# What was merged from the remote's default branch needs no proof, so that is the better base.
base=$(git rev-parse -q --verify "${PRE_COMMIT_REMOTE_NAME:-origin}/HEAD") || base=${PRE_COMMIT_FROM_REF:-}
if [ -z "$base" ]; then
    echo "This push is NOT verified: there is nothing to compare it with." >&2
    exit 1
fi

# A review looks at the files, so it helps only if they are what is pushed.
if [ "$1" = review ] && [ "$(git rev-parse "$tip")" = "$(git rev-parse HEAD)" ]; then
    codex-peek proof verify "$base...$tip" >/dev/null || codex-peek review --base "$base" --uncovered
fi
exec codex-peek proof verify "$base...$tip"
