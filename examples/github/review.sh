#!/usr/bin/env bash
# The review step of the GitHub Action in action.yml. It reviews HEAD since the commit $BASE, and writes the exit code
# and the paths of its reports to $GITHUB_OUTPUT.
set -euo pipefail

if [[ -z $BASE ]]; then
    echo "This action reviews a pull request, so run it on the event pull_request." >&2
    exit 2
fi
if ! git cat-file -e "$BASE^{commit}" 2>/dev/null; then
    echo "The base commit is not here. Give actions/checkout \`fetch-depth: 0\`." >&2
    exit 2
fi

out=$(mktemp -d "$RUNNER_TEMP/codex-peek.XXXXXX")
export CODEX_PEEK_HOME=$out/state

# The contract comes from the base branch, so that a change cannot choose its own rules.
if [[ -n $(git ls-tree --name-only "$BASE" -- "$CONTRACT") ]]; then
    git show "$BASE:$CONTRACT" >"$out/contract.toml"
    codex-peek config import "$out/contract.toml"
fi
if [[ -n $REVIEWER ]]; then
    codex-peek config set reviewer.agent "$REVIEWER"
fi

# The runner would obey a line such as `::add-mask::` in what a model or a check has written.
token=codex-peek-$RANDOM$RANDOM$RANDOM
echo "::stop-commands::$token"
code=0
codex-peek review --base "$BASE" --sarif "$out/review.sarif" --markdown "$out/review.md" \
    --link-base "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$(git rev-parse HEAD)" || code=$?
echo "::$token::"

# A comment from an earlier run must not go on saying that all is well.
if [[ ! -s $out/review.md ]]; then
    echo "## codex-peek: the review could not run" >"$out/review.md"
fi
{
    echo "exit-code=$code"
    echo "markdown=$out/review.md"
    if [[ -s $out/review.sarif ]]; then
        echo "sarif=$out/review.sarif"
    fi
} >>"$GITHUB_OUTPUT"
