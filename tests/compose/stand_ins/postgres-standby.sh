#!/usr/bin/env bash
# Usage: postgres-standby.sh CONNECTION_STRING. An empty $PGDATA becomes a standby of that server.
set -euo pipefail

if [[ ! -s $PGDATA/PG_VERSION ]]; then
  pg_basebackup --dbname "$1" --pgdata "$PGDATA" --write-recovery-conf --checkpoint fast --no-sync
fi
exec postgres -c listen_addresses='*'
