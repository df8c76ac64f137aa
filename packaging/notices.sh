#!/bin/bash
# Prints the licence of each crate that is linked into wasq, and each different licence file once.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/.."

linked=$(cargo tree --quiet --locked --package wasq --edges normal,no-proc-macro --prefix none)
crates=$(cargo metadata --quiet --locked --format-version 1 --filter-platform host-tuple |
    jq -r --arg linked "$linked" '
        ($linked | split("\n") | map(split(" ")[:2] | join(" "))) as $linked
        | .packages[] | select(.source) | "\(.name) v\(.version)" as $crate
        | select($linked | index([$crate]))
        | [$crate, (.manifest_path | rtrimstr("/Cargo.toml")), .license] | join("\t")')

cat <<'END'
wasq is linked with Rust's standard library (MIT OR Apache-2.0) and with the crates below.
Their licence files follow the list. A crate that comes with none is used under the text that
others give for the same licence.

END
declare -A file_of crates_of
while IFS=$'\t' read -r crate folder licence; do
    echo "$crate: $licence"
    while read -r hash file; do
        file_of[$hash]=$file
        crates_of[$hash]+="$crate, "
    done < <(find "$folder" -type f ! -name '*.rs' \( -iname 'licen[cs]e*' -o -iname 'unlicense*' \
        -o -iname 'copying*' -o -iname 'copyright*' -o -iname 'notice*' \) -exec sha256sum {} +)
done <<<"$crates"

for hash in $(printf '%s\n' "${!file_of[@]}" | sort); do
    printf '\n%s\n' '================================================================================'
    printf 'From %s\n\n' "${crates_of[$hash]%, }" | fold -s
    cat "${file_of[$hash]}"
done
