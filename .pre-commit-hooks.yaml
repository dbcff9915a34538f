# Hooks for pre-commit and prek. Both use the codex-peek that is installed, since that has the proofs.
- id: codex-peek-verify
  name: codex-peek proof verify
  description: Refuses a push that has a change which no proof covers
  language: script
  entry: examples/pre-push.sh verify
  stages: [pre-push]
  always_run: true
  pass_filenames: false
- id: codex-peek-review
  name: codex-peek review
  description: Has the changes of a push reviewed that no proof covers, and refuses it unless they pass
  language: script
  entry: examples/pre-push.sh review
  stages: [pre-push]
  always_run: true
  pass_filenames: false
