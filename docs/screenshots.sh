#!/bin/sh
# Makes the README's pictures, from real agents' turns against the scripted model.
set -eu
cd "$(dirname "$0")/.."
cargo test -p codex-peek --features real-agents --test real_agents browser
made=${CARGO_TARGET_DIR:-target}/tmp/screenshots
cp "$made/light-review1.png" docs/images/review.png
cp "$made/dark-now.png" docs/images/now.png
