#!/bin/bash
# Runs clang-tidy, 19 or later, on all C and C++, with the headers and macros that `wasq cc` uses.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --workspace --locked --bin wasq
wasq=${CARGO_TARGET_DIR:-target}/debug/wasq

# tidy COMMAND LANGUAGE FLAGS... checks the files named on stdin.
tidy() {
    local flags
    flags=$("$wasq" "$1" -pthread -v -E -x "$2" /dev/null 2>&1 >/dev/null |
        grep -oE ' -(isystem|D) [^ ]+' | sed -E 's| /.*/headers-[^/]*| guest-sdk/c|')
    shift 2
    # shellcheck disable=SC2086 # The flags are words.
    xargs -0 -P "$(nproc)" -I {} "${CLANG_TIDY:-clang-tidy}" --quiet {} -- \
        --target=wasm32-wasip1-threads -pthread -fopenmp -fwasm-exceptions -nostdinc -Wall -Wextra \
        "$@" $flags
}

git ls-files -z '*.c' ':!guest-sdk/c/libc/musl' ':!*/old_style.c' ':!*/missing-semicolon/*' |
    tidy cc c -iquote examples/labs/mpi-matrix
git ls-files -z '*/old_style.c' | tidy cc c -std=gnu89 -w
git ls-files -z '*.cpp' | tidy c++ c++ -std=gnu++20

# These stand in for parts of musl, and need its private headers. The built-in is newer than the linter.
libc=$("$wasq" cc -v -E -x c /dev/null 2>&1 | sed -n 's|^InstalledDir: \(.*\)|\1/lib/libc|p')
private=()
for folder in src/include src/internal arch/wasm32 arch/generic; do
    private+=(-isystem "$libc/wasi/libc-top-half/musl/$folder" -isystem "$libc/musl/$folder")
done
git ls-files -z 'guest-sdk/c/libc/musl/*.c' |
    tidy cc c "${private[@]}" -isystem "$libc/wasi/libc-top-half/headers/private" \
        -include guest-sdk/c/libc/musl/futex_calls.h \
        '-D__builtin_wasm_test_function_pointer_signature(function)=__builtin_wasm_memory_size(0)'
