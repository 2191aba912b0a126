#!/bin/bash
# Unpacks the archive that lies beside it in a bare root, and stores and reads a job.
set -euo pipefail
cd "$(dirname "$0")"
mkdir 'any where'
tar --extract --file holler-*.tar.gz --directory 'any where' --strip-components 1
ln -s "$PWD/any where/bin/holler" "$PWD/any where/bin/hollerd" /usr/bin

exec {log}< <(exec hollerd --port 0 2>&1)
broker=$!
trap 'kill "$broker"; wait "$broker"' EXIT
while read -r -t 30 -u "$log" line; do
  echo "$line"
  [[ $line =~ frames\ on\ ([0-9.:]+) ]] && break
done
export HOLLER_URL=holler://${BASH_REMATCH[1]}
holler queue create kitchen
holler pub kitchen 'two pizzas'
[[ $(holler queue peek kitchen --lines) == 'two pizzas' ]]
[[ $(echo secret | hollerd hash-password) == ?argon2id* ]]
