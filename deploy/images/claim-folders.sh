#!/bin/sh
# Gives the server's user the host's folders for the ledger and the backups, which Docker makes as root's.
set -eu

# Up to release 0.2, the ledger was in a volume. Ledgers can be joined end to end.
earlier=/srv/files/withdrawals.ledger
if [ -f $earlier ]; then
  { echo && cat $earlier; } >>/srv/ledger/withdrawals.ledger
  sync /srv/ledger/withdrawals.ledger /srv/ledger
  rm $earlier
fi

chown -R 10001:10001 /srv/ledger /srv/backups
chmod 700 /srv/ledger /srv/backups
