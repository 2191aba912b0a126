#!/usr/bin/env bash
# What a newcomer does on a bare machine: `./dev run`, and then the README's two lines with nc.
# try.sh runs it. Usage: first_message.sh [COMMAND], where the shell command is run at the end.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
scratch=$(mktemp -d)

fail() {
  tail -n 60 "$scratch/log" >&2
  echo "Failed: $*" >&2
  exit 1
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    kill -0 "$broker" 2>/dev/null || fail "./dev run has ended."
    ((SECONDS < deadline)) || fail "timed out waiting for: ${*:2}"
    sleep 1
  done
}

installed() { dpkg-query --show --showformat="\${db:Status-Status} \${Package}\n" | grep ^installed | sort; }

installed >"$scratch/before"
# The root shares this machine's ports.
HOLLER_PORT=0 ./dev run >"$scratch/log" 2>&1 &
broker=$!
trap 'kill "$broker" 2>/dev/null || true' EXIT
wait_until 7200 grep -qs '^\[1/' "$scratch/log"
installing=$SECONDS
wait_until 7200 grep -q 'connect with: telnet' "$scratch/log"
port=$(sed -n 's/.*connect with: telnet .* //p' "$scratch/log")

printf 'MODE raw quiet\nSUBSCRIBE logs.#\n' | nc 127.0.0.1 "$port" >"$scratch/received" &
subscriber=$!
wait_until 60 grep -qs '^+OK subscribed' "$scratch/received"
echo 'PUBLISH logs.first hello' | nc -N 127.0.0.1 "$port" >/dev/null
wait_until 60 grep -qx 'MESSAGE logs.first hello' "$scratch/received"
echo "The first message came after $SECONDS s, of which $installing s went to installing."

if grep 'warning:' "$scratch/log" | grep -v '^[a-z-]*: warning:'; then fail "the compiler warned."; fi
removed=$(installed | comm -23 "$scratch/before" -)
[[ -z $removed ]] || fail "these were removed: $removed"

# Real text, with its tabs, backslashes, empty lines and other alphabets. A CR would end a line.
find /usr/include build -name '*.hpp' -type f -print0 | sort -z | xargs -0 cat | tr -d '\r' >"$scratch/text"
size=100000000
(($(stat --format %s "$scratch/text") >= size)) || fail "there is too little text to send."
truncate --size $((size - 1)) "$scratch/text"
echo >>"$scratch/text"
{
  echo 'MODE raw quiet'
  sed 's/^/PUBLISH logs.text /' "$scratch/text"
  echo 'PUBLISH logs.end end'
} | nc -N 127.0.0.1 "$port" >/dev/null
has_ended() { [[ $(tail -n 1 "$scratch/received") == 'MESSAGE logs.end end' ]]; }
wait_until 600 has_ended
sed -nE 's/^MESSAGE logs\.text ?//p' "$scratch/received" | cmp - "$scratch/text" || fail "the text has changed."
echo "A text of $size bytes and $(wc -l <"$scratch/text") lines came through intact."

kill "$broker" "$subscriber"
wait "$broker" || fail "the broker stopped with status $?."
bash -c "${1:-}"
