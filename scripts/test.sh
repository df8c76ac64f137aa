#!/bin/sh
# Runs every test. One that needs root, user namespaces or another program says if it is skipped.
set -eu
cd "$(dirname "$0")/.."

rustup target add wasm32-wasip1 wasm32-wasip2 wasm32-wasip1-threads
cargo test --workspace --locked --no-fail-fast "$@"
