#!/bin/sh
# Builds the release binary and runs the named benchmarks, or all of them, beside their peers.
set -eu
cd "$(dirname "$0")/.."

rustup target add wasm32-wasip1
cargo build --release --locked --workspace --bins
exec "${CARGO_TARGET_DIR:-target}/release/wasq-bench" "$@"
