#!/usr/bin/env bash
# Runs the README's first command in a fresh root, and sends a file through the broker.
# Usage: try.sh SYSTEM [COMMAND], where the shell command is then run in the root's checkout too.
#
#   debian-12       with Debian's default Boost installed, which must stay
#   debian-13
#   debian-testing
#   conda-forge     a Linux that ./dev does not know, with this machine's micromamba
#   arm64           Debian 13; on another processor, qemu-user must be registered with binfmt_misc
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

options=(--include=netcat-openbsd)
# shellcheck disable=SC2016  # A hook gets the root as $1.
case ${1:-} in
  debian-12) release=bookworm options+=(--include=libboost-dev) ;;
  debian-13) release=trixie ;;
  debian-testing) release=testing ;;
  arm64) release=trixie options+=(--architectures=arm64) ;;
  conda-forge)
    release=bookworm
    options+=(--customize-hook='rm "$1/etc/debian_version" && mkdir -p "$1/etc/ssl/certs"'
      --customize-hook="copy-in $(realpath "$(command -v micromamba)") /usr/local/bin"
      --customize-hook='copy-in /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs')
    ;;
  *)
    sed -n 's/^# \?//; 2,9p' tests/systems/try.sh >&2
    exit 2
    ;;
esac

# The files as they are now, committed or not.
sources=$(mktemp --suffix .tar)
trap 'rm "$sources"' EXIT
git grep -lz --untracked '' | tar --create --file "$sources" --null --files-from - --transform 's,^,holler/,'
chmod a+r "$sources"

export AFTERWARDS=${2:-}
# shellcheck disable=SC2016
tests/systems/make_root.sh "$release" /dev/null "${options[@]}" \
  --customize-hook='echo 127.0.0.1 localhost >"$1/etc/hosts"' \
  --customize-hook="tar-in $sources /root" \
  --customize-hook='chroot "$1" env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    /root/holler/tests/systems/first_message.sh "$AFTERWARDS"'
