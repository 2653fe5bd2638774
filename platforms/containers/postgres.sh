#!/bin/sh
# Stands for the entry point of TimescaleDB's image, and does what that is documented to do.
set -eu

export PGDATA=/var/lib/postgresql/data
if [ ! -e $PGDATA/PG_VERSION ]; then
  # shellcheck disable=SC2086 # It holds several arguments.
  initdb --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE" $POSTGRES_INITDB_ARGS
  echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf
  printf '%s\n' "listen_addresses = '*'" "shared_preload_libraries = timescaledb" "timescaledb.license = apache" \
    >>$PGDATA/postgresql.conf
  pg_ctl start --options=--listen_addresses=
  psql --username="$POSTGRES_USER" template1 -c "CREATE EXTENSION timescaledb" -c "CREATE DATABASE $POSTGRES_USER"
  pg_ctl stop
fi
exec "$@"
