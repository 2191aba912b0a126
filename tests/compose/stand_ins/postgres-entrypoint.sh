#!/usr/bin/env bash
# Like the official image: an empty $PGDATA gets a superuser and a database of the same name, and
# other hosts need the password.
set -euo pipefail

if [[ ! -s $PGDATA/PG_VERSION ]]; then
  initdb --no-sync --encoding UTF8 --username "$POSTGRES_USER" --pwfile <(echo "$POSTGRES_PASSWORD")
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  postgres --single -F postgres <<<"CREATE DATABASE \"$POSTGRES_USER\""
fi
exec postgres -c listen_addresses='*'
