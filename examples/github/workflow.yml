# Copy this to .github/workflows/review.yml. In place of `./`, name the repository and the commit that you take
# codex-peek from, as OWNER/REPOSITORY@COMMIT.
name: Review
on: pull_request
permissions:
  contents: read
  pull-requests: write
  security-events: write
concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  review:
    # The checks run the change's code beside your key, so a fork's pull request is left out.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - run: npm install --global @anthropic-ai/claude-code
      - uses: ./
        with:
          reviewer: claude
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
