"""Loads a backup."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psycopg
from psycopg import sql

from pingless import archive
from pingless.backup import later_decisions
from pingless.backup.manifest import (
    BLOCK_BYTES,
    FILES,
    FORMAT,
    INCIDENT_WORK,
    LOCK_ORDER,
    PUBLISHED_PIECES,
    ROLLUPS,
    SHORT_LIVED,
    TABLES,
    Connection,
    Manifest,
    Table,
    identifiers,
    opened,
)
from pingless.deletion import erasure, ledger, tombstones
from pingless.errors import PinglessError
from pingless.storage import advisory
from pingless.storage.reading import use_exact_formats

# A device that joined after the backup enrols again, and must not lose what it has measured since.
_NOTE_LOST_ENROLMENTS = "UPDATE study_identity SET enrolments_lost_since = least(enrolments_lost_since, %s)"


class Restored(NamedTuple):
    taken_at: datetime
    devices: int
    measurements: int
    withdrawn_since: int
    # True if the ledger shows that the backup's invitation codes are out of date. No code works then.
    is_closed: bool
    # Months that were first published after the backup, whose figures are lost.
    lost_months: list[str]


def restore(
    connection: Connection,
    path: Path,
    withdrawals: ledger.Entries,
    *,
    trust_ledger: bool,
    replace: bool,
    archive_url: str | None = None,
) -> Restored:
    """Loads the whole backup, less the devices that have withdrawn since, or changes nothing.

    Unless `trust_ledger`, the ledger must show that it was kept for this study until the backup at least.
    Archived rows go to this database's archive, or a new one at `archive_url`. Purge it afterwards, whatever happened.
    """
    with opened(path) as (zipped, manifest), _holding(connection, advisory.ARCHIVE):
        _check_fit(connection, manifest)
        if not trust_ledger and manifest.study not in withdrawals.studies:
            raise PinglessError("the ledger was not kept for the study in this backup: give that study's own")
        if not replace:
            _check_empty(connection)
        _copy_files_in(connection, zipped, archive_url)
        with connection.transaction():
            # A refresh of the rollups must not store what it read before this.
            connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", advisory.ROLLUPS)
            _lock_everything(connection)
            if not replace:
                _check_empty(connection)
            deleted = _load(connection, zipped, manifest, withdrawals, trust_ledger)
            events = [event for study, event in withdrawals.events if study == manifest.study]
            later_decisions.follow_invitations(connection, events)
            is_closed, lost_months = (
                later_decisions.follow_settings(connection, events),
                later_decisions.follow_publications(connection, events),
            )
    return Restored(
        manifest.taken_at,
        manifest.tables["devices"].rows - deleted.devices,
        manifest.measurements - deleted.measurements,
        deleted.devices,
        is_closed,
        lost_months,
    )


def _load(
    connection: Connection, zipped: zipfile.ZipFile, manifest: Manifest, withdrawals: ledger.Entries, is_trusted: bool
) -> tombstones.Deleted:
    withdrawn = withdrawals.tombstones | _tombstones(connection)
    if connection.execute("SELECT FROM devices LIMIT 1").rowcount:
        # Schedule an erasure: the replaced rows may stay in the write-ahead log, where no later withdrawal looks.
        connection.execute(erasure.NOTE, [erasure.NOW, None, None])
    later_decisions.set_aside(connection, manifest.study)
    archive.note_leftovers(connection, [file.path for file in archive.files(connection)])
    connection.execute(
        sql.SQL("TRUNCATE {}").format(identifiers([*TABLES, *SHORT_LIVED, *ROLLUPS, *INCIDENT_WORK, *PUBLISHED_PIECES]))
    )
    use_exact_formats(connection)
    for name in TABLES:
        if name in manifest.tables:
            _copy_in(connection, name, manifest.tables[name], zipped)
        if name == "withdrawals" and not is_trusted and not _tombstones(connection) <= withdrawals.tombstones:
            raise PinglessError("the ledger is older than the backup, which has withdrawals that it lacks")
    for file in archive.files(connection):
        zipped.getinfo(FILES + file.path)
    connection.execute("INSERT INTO withdrawals SELECT unnest(%s::bytea[]) ON CONFLICT DO NOTHING", [list(withdrawn)])
    later_decisions.put_back(connection)
    connection.execute("CALL complete_provenance()")
    connection.execute(_NOTE_LOST_ENROLMENTS, [manifest.taken_at])
    deleted = tombstones.delete_withdrawn(connection)
    _advance_sequences(connection)
    connection.execute(sql.SQL("ANALYZE {}").format(identifiers(TABLES)))
    return deleted


def _check_empty(connection: Connection) -> None:
    if connection.execute("SELECT FROM devices LIMIT 1").rowcount:
        raise PinglessError("the database already has devices: restore into a new one, or give --replace")


@contextmanager
def _holding(connection: Connection, lock: tuple[int, int]) -> Iterator[None]:
    advisory.lock(connection, lock, wait=True)
    try:
        yield
    finally:
        with suppress(psycopg.OperationalError):
            connection.execute("SELECT pg_advisory_unlock(%s, %s)", lock)


def _copy_files_in(connection: Connection, zipped: zipfile.ZipFile, url: str | None) -> None:
    """Copies the backup's archive files into the archive. One that is there intact is skipped: paths are unique."""
    paths = [name.removeprefix(FILES) for name in zipped.namelist() if name.startswith(FILES)]
    if not paths:
        return
    if not (url or archive.url(connection)):
        raise PinglessError("the backup has archived weeks: name an empty folder or a store's URL with --archive")
    place, held = archive.place_to_write(connection, url), {file.path: file for file in archive.files(connection)}
    # This also validates the paths: the table refuses one that could lead out of the archive's folder.
    archive.note_leftovers(connection, paths)
    for path in paths:
        if path in held and held[path].is_intact(place):
            continue
        with zipped.open(FILES + path) as member:
            place.write(path, member)


def _lock_everything(connection: Connection) -> None:
    """Locks every table. Calls in progress lock them in other orders, so this tries again after a deadlock."""
    while True:
        with suppress(psycopg.errors.DeadlockDetected), connection.transaction():
            connection.execute(
                sql.SQL("LOCK {}").format(
                    identifiers([*LOCK_ORDER, *SHORT_LIVED, *ROLLUPS, *INCIDENT_WORK, *PUBLISHED_PIECES])
                )
            )
            return


def _check_fit(connection: Connection, manifest: Manifest) -> None:
    ((current,),) = connection.execute("SELECT version_num FROM pingless_version")
    if manifest.format > FORMAT or manifest.database_version > current:
        raise PinglessError(f"the backup was made by a newer Pingless ({manifest.pingless}): upgrade this one")


def _copy_in(connection: Connection, name: str, table: Table, zipped: zipfile.ZipFile) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(name), identifiers(table.columns))
    with zipped.open(f"{name}.tsv") as member, connection.cursor() as cursor:
        with cursor.copy(statement) as copy:
            while block := member.read(BLOCK_BYTES):
                copy.write(block)
        if cursor.rowcount != table.rows:
            raise zipfile.BadZipFile(f"{name} has {cursor.rowcount:,} rows of {table.rows:,}")


def _tombstones(connection: Connection) -> set[bytes]:
    return {key_hash for (key_hash,) in connection.execute("SELECT key_hash FROM withdrawals")}


def _advance_sequences(connection: Connection) -> None:
    """Moves each identity column's sequence past the loaded rows, which COPY does not do."""
    numbered = connection.execute(
        "SELECT attrelid::regclass::text, attname FROM pg_attribute "
        "WHERE attrelid = ANY(%s::regclass[]) AND attidentity <> ''",
        [list(TABLES)],
    )
    for table, column in numbered.fetchall():
        connection.execute(
            sql.SQL(
                "SELECT setval(counter, greatest(nextval(counter), (SELECT max({}) FROM {}))) "
                "FROM pg_get_serial_sequence(%s, %s) AS counter"
            ).format(sql.Identifier(column), sql.Identifier(table)),
            [table, column],
        )
