#!/bin/sh
# Builds wasq and a WASI program, and runs that program through the queue of a throwaway instance.
set -eu
cd "$(dirname "$0")/.."

rustup target add wasm32-wasip1
cargo build --release --locked
# Built here and not by `wasq submit`, whose sandboxed build needs user namespaces.
cargo build --release --locked --target wasm32-wasip1 --package primes
built=$(realpath "${CARGO_TARGET_DIR:-target}")
wasq() { "$built/release/wasq" "$@"; }

folder=$(mktemp -d)
export WASQ_HOME="$folder/state"
trap 'wasq down; rm -rf "$folder"' EXIT
mkdir "$folder/work"
cd "$folder/work"

wasq up
id=$(wasq submit --wait --time 10s --mem 64M "$built/wasm32-wasip1/release/primes.wasm")
wasq show "$id"
echo
wasq logs "$id"
