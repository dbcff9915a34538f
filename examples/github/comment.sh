#!/usr/bin/env bash
# The comment step of the GitHub Action in action.yml. It keeps the file $MARKDOWN in one comment on $PULL_REQUEST.
set -euo pipefail

marker="<!-- codex-peek -->"
issues=repos/$GITHUB_REPOSITORY/issues

body=$MARKDOWN.comment
{
    echo "$marker"
    # GitHub refuses a comment of over 65,536 characters. The last line is dropped, since it may be cut in two.
    if (($(wc -c <"$MARKDOWN") > 60000)); then
        echo "This is only the start of the review. The job's log has all of it."
        head -c 60000 "$MARKDOWN" | sed '$d'
    else
        cat "$MARKDOWN"
    fi
} >"$body"

# Anyone can write the marker in a comment, so only a bot's counts.
ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
    --jq ".[] | select(.user.type == \"Bot\" and (.body | startswith(\"$marker\"))) | .id")
if [[ -n $ids ]]; then
    gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$body"
else
    gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$body"
fi
