"""Takes what has been deleted from a study's tables out of every file that the study keeps.

The database lists what is left to do, in the transaction that deletes. So each step can be interrupted, and run again
by any process. A server runs the same steps in its upkeep.
"""

import errno
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pingless import archive
from pingless.columnar import keeping
from pingless.columnar.weeks import OUTDATED_COPIES
from pingless.deletion import erasure, ledger, withdrawal
from pingless.deletion.tombstones import Deleted
from pingless.errors import PinglessError
from pingless.files import scratch
from pingless.storage import ballast
from pingless.storage.database import Database

_TIMEOUT_S = 10
_QUIET_TIMEOUT_S = 1
# Whether a purge has waited long enough for other deletions to share it: a second for each 1,000 rows that it would
# write. It never waits longer than the erasure of PostgreSQL's files does.
IS_PURGE_DUE = f"""
    SELECT FROM (
        SELECT rows, min(noted_at) FROM archive_files JOIN archive_deletions ON file_id = id GROUP BY id
        UNION ALL {OUTDATED_COPIES}
    ) AS files (rows, noted_at)
    HAVING now() - min(noted_at) >= least(sum(rows) * interval '1 ms', interval '{erasure.LATER}')
        OR EXISTS (SELECT FROM archive_leftovers)
"""
_LEFT_TO_DO = f"""
    SELECT EXISTS ({IS_PURGE_DUE}), EXISTS ({erasure.IS_DUE})
    WHERE has_table_privilege('erasures', 'DELETE') AND current_setting('transaction_read_only') = 'off'
"""


def delete(database: Database, tombstones: Collection[bytes], given_ledger: Path | None) -> Deleted:
    """Deletes the devices that have these tombstones. Call `finish` afterwards."""
    path = ledger.locate(database, given_ledger)
    return database.run(lambda connection: withdrawal.delete_devices(connection, tombstones, path, erasure.NOW))


def delete_by_code(database: Database, code_hash: bytes, given_ledger: Path | None) -> Deleted:
    """Deletes the device that has this withdrawal code. Call `finish` afterwards."""
    path = ledger.locate(database, given_ledger)
    try:
        return database.run(lambda connection: withdrawal.withdraw(connection, code_hash, path, erasure.NOW))
    except withdrawal.UnknownCodeError:
        finish_quietly(database)
        raise


def finish(database: Database, given_ledger: Path | None) -> str | None:
    """Syncs the ledgers, purges the archive and erases PostgreSQL's files. A failed step does not stop the others.

    Returns the reason if the erasure had to be postponed.
    """
    scratch.sweep(stores=True)
    failures = []
    obstacle = None
    for step in (
        lambda: sync_ledgers(database, given_ledger),
        lambda: purge_files(database),
        lambda: database.run(lambda connection: erasure.erase(connection, _TIMEOUT_S)),
    ):
        try:
            step()
        except erasure.PostponedError as error:
            obstacle = str(error)
        except PinglessError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return obstacle


def finish_quietly(database: Database) -> None:
    """Silently finishes the deletions that are due, unless something is in the way or this user may only read."""
    scratch.sweep()
    with suppress(PinglessError):
        with database.connect() as connection:
            needs_purging, is_due = connection.execute(_LEFT_TO_DO).fetchone() or (False, False)
        if needs_purging or is_due:
            with suppress(PinglessError):
                purge_files(database, wait=False)
        if is_due:
            with suppress(PinglessError):
                sync_ledgers(database, None)
            database.run(lambda connection: erasure.erase(connection, _QUIET_TIMEOUT_S))


def sync_ledgers(database: Database, given: Path | None) -> Path | None:
    """Gives the database, its ledger and the spare one the same tombstones. Returns that ledger, if there is one."""
    path = ledger.locate(database, given)
    with ballast.released(database.folder):
        with suppress(PinglessError, OSError):
            database.run(lambda connection: withdrawal.reconcile(connection, None, erasure.NOW))
        try:
            if path:
                database.run(lambda connection: withdrawal.reconcile(connection, path, erasure.NOW))
        except OSError as error:
            raise PinglessError(
                f"the ledger {path} may lack withdrawals, as it cannot be kept: {error.strerror}"
            ) from error
    return path


def purge_files(database: Database, *, wait: bool = True) -> int:
    """Purges the copies by column and the archive. Returns how many of the archive's files held deleted rows."""
    keeping.purge(database)
    with database.connect() as connection:
        if not connection.execute(archive.NEEDS_PURGING).rowcount:
            return 0

    from pingless.archive.purging import purge

    try:
        with ballast.released(database.run(ballast.private_folder)):
            try:
                return purge(database, wait=wait)
            except PinglessError as error:
                if getattr(error.__cause__, "errno", None) != errno.ENOSPC:
                    raise
            # The archive may be on the database's disk.
            database.run(ballast.release_table)
            return purge(database, wait=wait)
    except PinglessError as error:
        raise PinglessError(f"deleted rows remain in the archive's files until `archive --purge`: {error}") from error
