#!/bin/bash
# Makes a tarball and a .deb for this machine's architecture, and prints their paths.
set -euo pipefail
umask 022
project=$(realpath "$(dirname "$0")/..")
usage='usage: packaging/build.sh [--binary FILE] [--out DIR] [--no-deb]'

refuse() {
    echo "$1" >&2
    exit 2
}

binary='' out='' needed=(cargo gzip jq strip tar) with_deb=true
while (($#)); do
    case $1 in
    --binary) binary=$(realpath -e "${2:?$usage}") && shift || exit 2 ;;
    --out) out=$(realpath -m "${2:?$usage}") && shift ;;
    --no-deb) with_deb=false ;;
    *) refuse "$usage" ;;
    esac
    shift
done
! $with_deb || needed+=(dpkg-deb dpkg-shlibdeps)
for program in "${needed[@]}"; do
    command -v "$program" >/dev/null || refuse "$program is not installed; see docs/install.md"
done

cd "$project"
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
out=${out:-$target/packages}
if [[ -z $binary ]]; then
    cargo build --release --locked
    binary=$target/release/wasq
fi
version=$("$binary" --version)
version=${version#wasq }
# With one date on every file, the same binary and commit give the same packages.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$out"

# What goes beneath a prefix such as /usr/local.
fill_prefix() {
    local prefix=$1 link
    local wasq=$prefix/bin/wasq share=$prefix/share
    mkdir -p "$prefix/bin" "$share"/{bash-completion/completions,zsh/site-functions} \
        "$share"/{fish/vendor_completions.d,doc/wasq}
    strip --strip-unneeded --remove-section=.comment -o "$wasq" "$binary"

    # In bin/, sbatch, mpirun and the rest would clash with those systems' own packages.
    "$wasq" shims "$prefix/lib/wasq/bin"
    for link in "$prefix"/lib/wasq/bin/*; do
        ln -sfn ../../../bin/wasq "$link"
    done
    "$wasq" manpages "$share/man/man1"
    gzip -9n "$share"/man/man1/*
    "$wasq" completions bash >"$share/bash-completion/completions/wasq"
    "$wasq" completions zsh >"$share/zsh/site-functions/_wasq"
    "$wasq" completions fish >"$share/fish/vendor_completions.d/wasq.fish"

    install -Dm 644 -t "$prefix/lib/systemd/system" packaging/*.service
    install -Dm 644 -t "$share/wasq" packaging/wasq.apparmor
    cp -r README.md LICENSE-* docs examples "$share/doc/wasq"
    # It finds the guest crate by its place in the source tree.
    rm -r "$share/doc/wasq/examples/primes"
    packaging/notices.sh >"$share/doc/wasq/THIRD-PARTY-NOTICES"
    chmod -R u=rwX,go=rX "$prefix"
}

# Turns a filled prefix into the tree of a Debian package.
debianise() {
    local root=$1 libraries
    local doc=$root/usr/share/doc/wasq
    local maintainer="${DEBFULLNAME:-The wasq authors} <${DEBEMAIL:-}>"
    sed -i 's|=/usr/local/bin/|=/usr/bin/|' "$root"/usr/lib/systemd/system/*
    mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
    cat packaging/debian/copyright LICENSE-MIT >"$doc/copyright"
    printf '%s\n' "wasq ($version) unstable; urgency=medium" '' "  * Version $version." '' \
        " -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$doc/changelog.gz"

    install -Dm 755 -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
    (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    # dpkg-shlibdeps runs only in what looks like a source package.
    install -Dm 644 /dev/null "$scratch/debian/control"
    libraries=$(cd "$scratch" && dpkg-shlibdeps -O "$root/usr/bin/wasq")
    cat - packaging/debian/control >"$root/DEBIAN/control" <<END
Package: wasq
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${libraries#*=}
END
}

name=wasq-$version-$(uname -m)-linux
fill_prefix "$scratch/$name"
tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
    -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"

if $with_deb; then
    mkdir "$scratch/root"
    mv "$scratch/$name" "$scratch/root/usr"
    debianise "$scratch/root"
    deb=$out/wasq_${version}_$(dpkg --print-architecture).deb
    dpkg-deb --root-owner-group --build "$scratch/root" "$deb" >/dev/null
    echo "$deb"
fi
