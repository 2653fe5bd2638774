"""Restores a backup without bringing back what has been deleted since: withdrawn devices and expired records."""

from contextlib import suppress
from pathlib import Path

from pingless import archive, backup
from pingless.deletion import finishing, ledger, retention
from pingless.errors import PinglessError
from pingless.storage import terms
from pingless.storage.database import Database


def read_ledger(backup_file: Path, path: Path | None, *, may_be_lost: bool) -> ledger.Entries:
    """Reads the ledger that the operator gave. Without one, the error lists those found on this machine.

    None of them is chosen automatically, since only the operator knows which is current.
    """
    if path and (path.exists() or not may_be_lost):
        return ledger.read(path)
    if may_be_lost:
        return ledger.NONE
    with backup.opened(backup_file) as (_, manifest):
        found = [each for each in (backup_file.with_name(ledger.NAME), *ledger.spares(manifest.study)) if each.exists()]
    raise PinglessError(
        "a backup may hold devices that have withdrawn since: give the ledger of withdrawals with --ledger FILE, "
        f"or --without-ledger if it is lost{'. This machine has ' if found else ''}{' and '.join(map(str, found))}"
    )


def restore(
    database: Database, path: Path, noted: ledger.Entries, *, trust_ledger: bool, replace: bool, archive_url: str | None
) -> tuple[backup.Restored, int]:
    """Restores a backup, then deletes its expired measurements and counts them. Call `finishing.finish` next."""
    try:
        with database.connect() as connection:
            place = archive_url or archive.default_url(connection, database)
            restored = backup.restore(
                connection, path, noted, trust_ledger=trust_ledger, replace=replace, archive_url=place
            )
    except BaseException:
        with suppress(PinglessError):
            finishing.purge_files(database)
        raise
    days = database.run(terms.current_terms).retention_days
    expired = database.run(lambda connection: retention.expire(connection, days))
    return restored, expired.measurements if expired else 0
