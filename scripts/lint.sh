#!/bin/sh
# Checks the format and runs the linters on all code, tests too.
set -eu
cd "$(dirname "$0")/.."

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- --deny warnings
"${CARGO_DENY:-cargo-deny}" --locked check licenses sources

# These belong to no package.
for program in examples/*.rs tests/guests/*.rs; do
    rustfmt --edition 2024 --check "$program"
    clippy-driver --edition 2024 --deny warnings --emit metadata \
        --out-dir "${CARGO_TARGET_DIR:-target}/tmp" "$program"
done

git ls-files -z '*.sh' .ci/run 'packaging/debian/p*' | xargs -0 shellcheck
git ls-files -z '*.py' | xargs -0 "${RUFF:-ruff}" check --no-cache --quiet
git ls-files -z '*.py' | xargs -0 "${RUFF:-ruff}" format --no-cache --check --quiet --line-length 100
git ls-files -z '*.py' ':!tests' |
    xargs -0 "${MYPY:-mypy}" --strict --ignore-missing-imports --cache-dir /dev/null
scripts/lint-c.sh
npm --prefix scheduler/web run --silent lint
