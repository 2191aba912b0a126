#!/usr/bin/env bash
# Packs the programs of a build, with every library that they need but the C library, into a tar
# archive. Usage: archive.sh BUILD_DIRECTORY OUTPUT_DIRECTORY
set -euo pipefail
build=$1
out=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

read -r _ version < <("$build/bin/hollerd" --version)
name=holler-$version-linux-$(uname -m)
tree=$scratch/$name
cmake --install "$build" --component programs --prefix "$tree" --strip >/dev/null

# These belong with the system's own loader.
c_library='/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv|util)\.so[^/]*)$'
libraries=$(ldd "$build/bin/hollerd" "$build/bin/holler" |
  sed -nE 's/.* => (\/.*) \(0x.*/\1/p' | grep -Ev "$c_library" | sort -u)
mkdir -p "$tree/lib/holler" "$tree/share/holler/licenses"
xargs -d '\n' cp --dereference --target-directory "$tree/lib/holler" <<<"$libraries"
# DT_RPATH, unlike DT_RUNPATH, also serves what those libraries need in their turn.
# shellcheck disable=SC2016  # $ORIGIN is the loader's own notation.
patchelf --force-rpath --set-rpath '$ORIGIN/../lib/holler' "$tree"/bin/*

# The libraries' licences ask for their notices to go along. dpkg knows a file by either of its paths.
while read -r library; do
  file=$(realpath "$library")
  IFS=: read -r package _ < <(dpkg-query --search "$file" "${file#/usr}" 2>/dev/null) || continue
  notice=/usr/share/doc/$package/copyright
  if [[ -e $notice ]]; then cp "$notice" "$tree/share/holler/licenses/$package"; fi
done <<<"$libraries"

mkdir -p "$out"
chmod -R u=rwX,go=rX "$tree"
tar --create --gzip --owner 0 --group 0 --file "$out/$name.tar.gz" --directory "$scratch" "$name"
