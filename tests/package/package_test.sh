#!/usr/bin/env bash
# Uses Holler as a project outside the checkout would. Usage: package_test.sh CHECK BUILD_DIRECTORY
set -euo pipefail

check=$1
build=$(realpath "$2")
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap '[[ -z ${broker_pid:-} ]] || kill "$broker_pid"; rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$checkout/tests/package/outside" .

fail() {
  echo "Failed: $*" >&2
  exit 1
}

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || fail "$1 is '$2', not '$3'."; }

# start_broker HOLLERD sets $url.
start_broker() {
  local log line
  exec {log}< <(HOLLER_DATA=$scratch/data exec "$1" --port 0 2>&1)
  broker_pid=$!
  while read -r -t 30 -u "$log" line; do
    if [[ $line =~ frames\ on\ ([0-9.:]+) ]]; then
      url=holler://${BASH_REMATCH[1]}
      return
    fi
  done
  fail "$1 did not start."
}

expect_greeting_from() { expect "the answer" "$("$1" "$url")" "hello outside"; }

# Moved afterwards, to show that nothing in it names the place where it was installed.
install_to_prefix() {
  cmake --install "$build" --prefix "$scratch/first"
  mv first prefix
  if grep -rIlF -e "$checkout" -e "$build" prefix; then fail "those files name the checkout."; fi
  start_broker prefix/bin/hollerd
}

build_outside() {
  cmake -S outside -B out -G Ninja "$@"
  cmake --build out --parallel 2
}

check_FindPackage() {
  install_to_prefix
  prefix/bin/holler --url "$url" pub greet hello
  build_outside -DCMAKE_PREFIX_PATH="$scratch/prefix"
  expect_greeting_from out/outside
}

check_PkgConfig() {
  install_to_prefix
  local flags
  flags=$(PKG_CONFIG_PATH=$(dirname "$(find prefix -name holler.pc)") pkg-config --cflags --libs holler)
  # shellcheck disable=SC2086  # They are several words.
  "${CXX:-c++}" -std=c++20 outside/main.cpp $flags -o program
  expect_greeting_from ./program
}

check_FetchContent() {
  # A repository of the files as they are now, committed or not.
  git init --quiet --initial-branch main origin
  cp -r "$checkout"/{CMakeLists.txt,broker,client,proto,tests} origin
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
    commit --quiet --message snapshot

  local package hidden=()
  for package in CLI11 GTest fmt nlohmann_json spdlog; do
    hidden+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
  done
  build_outside --no-warn-unused-cli -DHOLLER_GIT="file://$scratch/origin" "${hidden[@]}"
  start_broker "$build/bin/hollerd"
  expect_greeting_from out/outside

  if grep libedit out/CMakeCache.txt; then fail "it looked for libedit."; fi
  expect "what was built" "$(find out/_deps/holler-build -type f \( -name '*.a' -o -executable \) \
    -printf '%f\n' | sort | xargs)" "libholler_client.a libholler_wire.a"
  expect "the build type" "$(grep ^CMAKE_BUILD_TYPE: out/CMakeCache.txt)" CMAKE_BUILD_TYPE:STRING=
  cmake --install out --prefix prefix
  expect "what the user installs" "$(find prefix -type f)" prefix/bin/outside
}

# expect_dependencies DEB PACKAGE...
expect_dependencies() {
  local package depends
  depends=$(dpkg-deb --field "$1" Depends)
  for package in "${@:2}"; do
    [[ ", $depends" == *", $package"* ]] || fail "$1 needs $package, but names only $depends."
  done
  dpkg-checkbuilddeps -I -d "$depends" /dev/null
}

# expect_contents PREFIX ZSH_FOLDER
expect_contents() {
  local files=(bin/holler bin/hollerd lib/systemd/system/hollerd.service
    share/bash-completion/completions/holler{,d} share/fish/vendor_completions.d/holler{,d}.fish
    share/holler/frames.proto share/man/man1/holler.1.gz share/man/man8/hollerd.8.gz
    "share/zsh/$2"/_holler{,d})
  expect "the content" "$(find "$1" -type f -size +0 -not -path '*/lib/holler/*' \
    -not -path '*/licenses/*' -printf '%P\n' | LC_ALL=C sort | xargs)" "${files[*]}"
  cmp "$1/share/holler/frames.proto" "$checkout/proto/holler/v1/frames.proto"
  grep -q max-memory < <(man -M "$1/share/man" hollerd) || fail "the man page lacks a flag."
}

check_unit() {
  local unit=root/usr/lib/systemd/system/hollerd.service setting
  for setting in DynamicUser=yes StateDirectory=holler Environment=HOLLER_DATA=%S/holler \
    LimitNOFILE=1048576; do
    grep -qx "$setting" "$unit" || fail "the unit lacks $setting."
  done
  # On a scale where 100 is a service that runs as root with no limits.
  systemd-analyze security --offline=true --threshold=15 "$unit" | tail -n 1
  # It only warns of a misspelt setting, so anything that it says is a failure.
  sed "s|^ExecStart=|&$scratch/root/usr/bin/|" "$unit" >hollerd.service
  expect "systemd's complaint" "$(systemd-analyze verify ./hollerd.service 2>&1)" ""
}

check_Debian() {
  cpack --config "$build/CPackConfig.cmake" -B "$scratch"
  dpkg-deb --extract holler_*.deb root
  expect_contents root/usr vendor-completions
  # An empty entry in one would load libraries from the current directory.
  expect "the search paths" "$(readelf --dynamic "$build"/bin/holler{,d} root/usr/bin/* | grep PATH)" ""
  expect_dependencies holler_*.deb libc6 libedit2 libevent-core libevent-openssl libprotobuf \
    libspdlog libssl3
  check_unit

  dpkg-deb --extract libholler-dev_*.deb root
  expect_dependencies libholler-dev_*.deb libevent-dev libprotobuf-dev libssl-dev
  diff -r "$checkout/client/include" root/usr/include
  start_broker root/usr/bin/hollerd
  root/usr/bin/holler --url "$url" pub greet hello
  build_outside -DCMAKE_PREFIX_PATH="$scratch/root/usr"
  expect_greeting_from out/outside
}

# On Debian's essential packages alone, of this machine's release and of each later one.
check_Archive() {
  "$checkout/client/package/archive.sh" "$build" .
  tar --extract --file holler-*.tar.gz
  expect_contents holler-*/ site-functions
  [[ -s $(echo holler-*/share/holler/licenses/libsodium*) ]] || fail "a licence is missing."
  local release releases=(trixie)
  if grep -q '^12' /etc/debian_version; then releases+=(bookworm); fi
  cp "$checkout/tests/package/use_archive.sh" .
  chmod a+rx .
  for release in "${releases[@]}"; do
    # shellcheck disable=SC2016  # A hook gets the root as $1.
    "$checkout/tests/systems/make_root.sh" "$release" /dev/null --variant=essential \
      --customize-hook="copy-in $(echo holler-*.tar.gz) use_archive.sh /root" \
      --customize-hook='chroot "$1" env -i HOME=/root PATH=/usr/bin /root/use_archive.sh'
  done
}

"check_$check"
