"""Takes deleted rows out of the archive's files. Readers skip them from the moment that they are deleted."""

import math
from typing import Any

import psycopg

from pingless.archive import catalogue
from pingless.archive.writing import only_writer, write
from pingless.columnar.encoding import encoded, without_devices
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.storage import lock_holders
from pingless.storage.database import Database

_Connection = psycopg.Connection[Any]


def purge(database: Database, *, wait: bool = True) -> int:
    """Rewrites the files that hold deleted rows, and returns how many. A damaged one is reported after the rest.

    Without `wait`, an old file stays while any query may be reading it.
    """
    with only_writer(database, wait=wait) as connection:
        connection.execute("DELETE FROM archive_leftovers WHERE path IN (SELECT path FROM archive_files)")
        if not connection.execute(catalogue.NEEDS_PURGING).rowcount:
            return 0
        place = catalogue.place_to_write(connection)
        stale = left = [file for file in catalogue.files(connection) if file.deleted]
        while True:
            failed, failure = [], None
            for file in left:
                # Remove old files as we go, so that the disk needs room for only one more file.
                _remove_leftovers(connection, place, wait=False)
                try:
                    _rewrite(connection, place, file)
                except PinglessError as error:
                    failed.append(file)
                    failure = failure or error
            _remove_leftovers(connection, place, wait=wait)
            if not failure:
                return len(stale)
            if len(failed) == len(left):
                raise failure
            # Try again: old files that were kept for a reader may have filled the disk, and are now gone.
            left = failed


def _rewrite(connection: _Connection, place: Place, file: catalogue.File) -> None:
    written = None
    if connection.execute("SELECT FROM archive_holdings WHERE file_id = %s LIMIT 1", [file.id]).rowcount:
        kept = without_devices(file.read(place), file.deleted)
        written = write(connection, place, file.day, encoded(kept), len(kept))
    with connection.transaction():
        catalogue.note_leftovers(connection, [file.path])
        if written is None:
            connection.execute("DELETE FROM archive_files WHERE id = %s", [file.id])
            return
        connection.execute(
            "UPDATE archive_files SET (path, rows, bytes, sha256) = (%s, %s, %s, %s) WHERE id = %s", [*written, file.id]
        )
        catalogue.forget_leftover(connection, written.path)
        connection.execute(
            "DELETE FROM archive_deletions WHERE file_id = %s AND device_id = ANY(%s)", [file.id, file.deleted]
        )


def _remove_leftovers(connection: _Connection, place: Place, *, wait: bool) -> None:
    # A transaction that may be reading the files holds a lock on their list until it is done.
    if not lock_holders.outlast(connection, "archive_files", math.inf if wait else 0):
        return
    for (path,) in connection.execute("SELECT path FROM archive_leftovers").fetchall():
        place.remove(path)
        catalogue.forget_leftover(connection, path)
