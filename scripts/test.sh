#!/bin/sh
# Runs every test. One that needs root, user namespaces or another program says if it is skipped.
set -eu
cd "$(dirname "$0")/.."

rustup target add wasm32-wasip1 wasm32-wasip2 wasm32-wasip1-threads
skips=$(mktemp)
trap 'rm -f "$skips"' EXIT
status=0
WASQ_TEST_SKIPS=$skips cargo test --workspace --locked --no-fail-fast "$@" || status=$?

if [ -s "$skips" ]; then
    echo "Of the tests counted as passed, $(wc -l <"$skips") were skipped. They need:"
    sort "$skips" | uniq -c | sort -rn
    echo "docs/install.md says how to get these."
fi
exit "$status"
