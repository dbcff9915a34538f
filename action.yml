name: codex-peek review
description: Reviews a pull request by its base branch's contract, uploads the findings as SARIF and keeps one comment up to date
inputs:
  contract:
    description: The contract's path on the base branch. Without such a file, the defaults apply
    default: codex-peek.toml
  reviewer:
    description: The agent that reviews, in place of the contract's. It must be installed, with its key in the environment
    default: ""
  upload-sarif:
    description: Whether to upload the findings to code scanning, which needs the permission `security-events`
    default: "true"
  comment:
    description: Whether to keep a comment on the pull request, which needs the permission `pull-requests`
    default: "true"
  token:
    description: The token for that comment
    default: ${{ github.token }}
outputs:
  exit-code:
    description: 0 for a pass, 1 for a fail, and any other number if the review could not tell
    value: ${{ steps.review.outputs.exit-code }}
runs:
  using: composite
  steps:
    - name: Build codex-peek, unless it is installed
      shell: bash
      run: command -v codex-peek || cargo install --locked --path "$GITHUB_ACTION_PATH/crates/cli"

    # The token is kept out of this step, since the checks run the pull request's own code.
    - name: Review
      id: review
      shell: bash
      run: '"$GITHUB_ACTION_PATH/examples/github/review.sh"'
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        CONTRACT: ${{ inputs.contract }}
        REVIEWER: ${{ inputs.reviewer }}

    - name: Comment
      if: inputs.comment == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/examples/github/comment.sh"'
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        MARKDOWN: ${{ steps.review.outputs.markdown }}

    - name: Upload the findings
      if: inputs.upload-sarif == 'true' && steps.review.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.review.outputs.sarif }}
        category: codex-peek

    - name: Fail unless it passed
      shell: bash
      run: exit "$CODE"
      env:
        CODE: ${{ steps.review.outputs.exit-code }}
