"""Writes a backup."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from psycopg import sql

from pingless import archive
from pingless.backup.manifest import (
    FILES,
    FORMAT,
    LOCK_ORDER,
    MANIFEST,
    TABLES,
    Connection,
    Manifest,
    Table,
    identifiers,
    new_zip,
    write_table,
)
from pingless.deletion.leavers import OutdatedError, copy_without_leavers
from pingless.files.atomic import replacing
from pingless.storage.reading import use_exact_formats


def write(connection: Connection, path: Path, purge: Callable[[], object] = lambda: None) -> Manifest:
    """Backs up one consistent state while uploads go on, leaving out any device that withdraws before it is done.

    An existing file stays until the new one is complete. `purge` takes deleted rows out of the archive's files.
    """

    def purged_instant() -> AbstractContextManager[None]:
        purge()
        return instant(connection)

    def write_purged(file: BinaryIO) -> Manifest:
        if connection.execute("SELECT FROM archive_deletions LIMIT 1").rowcount:
            raise OutdatedError
        return write_zip(connection, file)

    return copy_without_leavers(path, replacing, write_purged, instant=purged_instant, fetch=connection.execute)


@contextmanager
def instant(connection: Connection) -> Iterator[None]:
    """Opens a read-only transaction in which every table is read in the same state."""
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # Lock before the snapshot is taken, or a table that a restore truncates and refills would appear empty.
        connection.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(identifiers(LOCK_ORDER)))
        use_exact_formats(connection)
        yield


def write_zip(connection: Connection, file: BinaryIO) -> Manifest:
    """Writes every table and archive file as a ZIP. Call it within an `instant`."""
    ((study, database_version, now),) = connection.execute(
        "SELECT id, version_num, now() FROM study_identity, pingless_version"
    )
    ((archived_rows,),) = connection.execute(archive.COUNT_ROWS)
    with new_zip(file) as zipped:
        manifest = Manifest(
            format=FORMAT,
            pingless=version("pingless"),
            database_version=database_version,
            study=study,
            taken_at=now,
            tables={name: _copy_out(connection, name, zipped) for name in TABLES},
            archived_rows=archived_rows,
        )
        _copy_files_out(connection, zipped)
        zipped.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _copy_files_out(connection: Connection, zipped: zipfile.ZipFile) -> None:
    if files := archive.files(connection):
        place = archive.place(connection)
        for file in files:
            zipped.writestr(FILES + file.path, file.read(place), zipfile.ZIP_STORED)


def _copy_out(connection: Connection, name: str, zipped: zipfile.ZipFile) -> Table:
    found = connection.execute(
        "SELECT attname FROM pg_attribute "
        "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
        [name],
    )
    # A restored row gets a new serial, or the copies in its new database could be taken to cover it.
    columns = [column for (column,) in found if column != "serial"]
    statement = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT").format(identifiers(columns), sql.Identifier(name))
    with connection.cursor().copy(statement) as copy:
        return Table(columns=columns, rows=write_table(zipped, name, copy))
