#!/usr/bin/env bash
# Makes a minimal Debian from this machine's mirror and proxy, so that no container registry is
# needed. Usage: make_root.sh RELEASE TARGET [MMDEBSTRAP_OPTION...]
set -euo pipefail

# shellcheck disable=SC2016  # $(FIELD) is apt's own notation.
if ! read -r mirror < <(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' \
  'Identifier: Packages' 'Component: main'); then
  echo "apt has no list of Debian's packages. This needs Debian, after apt-get update." >&2
  exit 1
fi

options=('--aptopt=Acquire::Languages "none"')
while read -r setting; do
  options+=("--aptopt=$setting")
done < <(apt-config dump --no-empty | grep -E '^Acquire::(https?::|Check-)')

# Like Debian's slim images, it goes without documents, translations and syncing, which saves time.
exec mmdebstrap --quiet --variant=apt "${options[@]}" \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  "${@:3}" "$1" "$2" - <<<"deb $mirror $1 main"
