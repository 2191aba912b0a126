#!/usr/bin/env bash
# Writes a minimal Debian 12 to standard output as a tar archive, using this machine's package
# sources and proxy. It stands in for debian:12-slim, so that no container registry is needed.
set -euo pipefail

# shellcheck disable=SC2016  # $(FIELD) is apt's own notation.
sources=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
  'Origin: Debian' 'Identifier: Packages' 'Component: main' | sort -u)
if [[ -z $sources ]]; then
  echo "apt has no list of Debian's packages: run apt-get update." >&2
  exit 1
fi

options=('--aptopt=Acquire::Languages "none"')
while read -r setting; do
  options+=("--aptopt=$setting")
done < <(apt-config dump --no-empty | grep -E '^Acquire::(https?::|Check-)')

# Like the slim image, it goes without documents, translations and syncing, which saves time.
mmdebstrap --quiet --variant=apt --include=passwd "${options[@]}" \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  bookworm - - <<<"$sources"
