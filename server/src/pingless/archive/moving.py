"""Moves whole chunks from the database to the archive, while uploads and withdrawals go on.

A chunk's copies by column become the archive's files. They are written without a lock. The chunk is then locked and
counted: what has been deleted meanwhile is noted as deleted in the files too, and what has been added takes another
round.
"""

import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import psycopg
from psycopg import sql

from pingless.archive import catalogue
from pingless.archive.purging import purge
from pingless.archive.writing import Written, only_writer, write
from pingless.columnar import weeks
from pingless.columnar.copying import copy_week, settled_serial
from pingless.columnar.encoding import decoded
from pingless.columnar.weeks import Week
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.storage.chunks import CHUNKS, DROP_CHUNK, Chunk
from pingless.storage.database import Database

# The free space needed to write one file, and still leave room for a withdrawal to rewrite one.
_ROOM_BYTES = 64 << 20
_ROUNDS = 5
_RETRY_S = 2

_Connection = psycopg.Connection[Any]


class Moved(NamedTuple):
    place: str
    chunks: int
    measurements: int
    bytes: int
    # The number of chunks left in the database for now, because rows kept arriving.
    busy: int
    # Where the archive was until now, if a copy of it is still there.
    old_copy: str | None = None


class _File(NamedTuple):
    day: date
    written: Written
    # Each device's number of rows, and its sessions.
    holdings: dict[int, tuple[int, list[int]]]

    def kept(self, week: Week) -> dict[int, tuple[int, list[int]]]:
        """The holdings of the devices that have not been deleted since the file was written."""
        deleted = set(week.changed.get(self.day, ()))
        return {device: holding for device, holding in self.holdings.items() if device not in deleted}


def move(
    database: Database, older_than_days: int, to: str | None = None, progress: Callable[[str], None] = lambda _: None
) -> Moved:
    """Archives each chunk that ended at least `older_than_days` ago.

    `to` is needed the first time, except for a private database, which keeps the archive in its own folder.
    """
    with only_writer(database) as connection:
        _check_columns(connection)
        before = None if catalogue.shared_with(connection) else catalogue.url(connection)
        place = catalogue.place_to_write(connection, to or catalogue.default_url(connection, database))
        old_copy = before if before and before != catalogue.url(connection) and catalogue.has_marker(before) else None
        closed = connection.execute(
            f"{CHUNKS} AND range_end <= now() - make_interval(days => %s) ORDER BY range_start", [older_than_days]
        )
        chunks = [Chunk(*row) for row in closed]
    moved = []
    for number, chunk in enumerate(chunks, 1):
        progress(f"week {number} of {len(chunks)}")
        with only_writer(database) as connection:
            moved.append(_move(connection, database, catalogue.place(connection), chunk))
    purge(database)
    done = [each for each in moved if each is not None]
    rows, size = sum(rows for rows, _ in done), sum(size for _, size in done)
    return Moved(place.url, len(done), rows, size, len(moved) - len(done), old_copy)


def _check_columns(connection: _Connection) -> None:
    columns = connection.execute("SELECT * FROM measurements LIMIT 0").description or []
    if others := sorted({column.name for column in columns} - {*MEASUREMENT_COLUMNS, "serial"}):
        raise PinglessError(f"the table measurements has a column of your own, {others[0]}, which archiving would lose")


def _move(connection: _Connection, database: Database, place: Place, chunk: Chunk) -> tuple[int, int] | None:
    """Archives one chunk. Returns the rows and bytes that moved, or None if its rows kept changing."""
    files: dict[int, _File] = {}
    for _ in range(_ROUNDS):
        copy_week(database, chunk, settled_serial(database), purging=True)
        for copy_id in _copy_ids(connection, chunk) - files.keys():
            found = connection.execute("SELECT day, content FROM column_copies WHERE id = %s", [copy_id], binary=True)
            if copy := found.fetchone():
                files[copy_id] = _write(connection, place, *copy)
        if moved := _swap(connection, chunk, files):
            return moved
    return None


def _copy_ids(connection: _Connection, chunk: Chunk) -> set[int]:
    return {copy_id for (copy_id,) in connection.execute("SELECT id FROM column_copies WHERE chunk = %s", [chunk.name])}


def _write(connection: _Connection, place: Place, day: date, content: bytes) -> _File:
    if not place.scheme and shutil.disk_usage(place.root).free < _ROOM_BYTES:
        raise PinglessError(f"{place} is nearly full, and its last room is kept for withdrawals: free some")
    table = decoded(content)
    totals = table.group_by("device_id").aggregate([([], "count_all"), ("session_id", "distinct")])
    holdings = {row["device_id"]: (row["count_all"], row["session_id_distinct"]) for row in totals.to_pylist()}
    return _File(day, write(connection, place, day, content, len(table)), holdings)


def _swap(connection: _Connection, chunk: Chunk, files: dict[int, _File]) -> tuple[int, int] | None:
    """Lists the files and drops the chunk atomically. Returns their rows and bytes, or None if they lack some rows."""
    while True:
        with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected), connection.transaction():
            # A long query may be reading the chunk, and other queries queue behind this one while it waits for the
            # lock.
            connection.execute("SET LOCAL lock_timeout = '1s'")
            if not weeks.week_of(connection, chunk):
                return 0, 0
            connection.execute("SELECT FROM copied_weeks WHERE chunk = %s FOR UPDATE", [chunk.name])
            connection.execute(sql.SQL("LOCK {}").format(chunk.table))
            week, copy_ids = weeks.week_of(connection, chunk), _copy_ids(connection, chunk)
            if not week or weeks.count_uncopied(connection, [week], 1) or not copy_ids <= files.keys():
                return None
            current = [files[copy_id] for copy_id in sorted(copy_ids)]
            # The copies go either way: if they are wrong, they must be made anew.
            connection.execute("DELETE FROM copied_weeks WHERE chunk = %s", [chunk.name])
            if (rows := _count(connection, week, current)) is None:
                break
            for file in current:
                _list(connection, file, week)
            connection.execute(DROP_CHUNK, [chunk.start, chunk.end])
            return rows, sum(file.written.bytes for file in current)
        time.sleep(_RETRY_S)
    raise PinglessError(f"the copy of the week from {chunk.first_day} differs from the database, where it stays")


def _count(connection: _Connection, week: Week, files: list[_File]) -> int | None:
    """Counts a week's rows. Returns None unless the files have as many as the chunk for each day and device."""
    in_files = Counter[tuple[date, int]]()
    for file in files:
        in_files.update({(file.day, device): rows for device, (rows, _) in file.kept(week).items()})
    in_chunk = connection.execute(
        sql.SQL("SELECT (time AT TIME ZONE 'UTC')::date, device_id, count(*) FROM {} GROUP BY 1, 2").format(
            week.chunk.table
        )
    )
    return in_files.total() if dict(in_files) == {(day, device): rows for day, device, rows in in_chunk} else None


def _list(connection: _Connection, file: _File, week: Week) -> None:
    ((file_id,),) = connection.execute(
        "INSERT INTO archive_files (day, path, rows, bytes, sha256) VALUES (%s, %s, %s, %s, %s) RETURNING id",
        [file.day, *file.written],
    )
    catalogue.forget_leftover(connection, file.written.path)
    kept = file.kept(week)
    with connection.cursor().copy("COPY archive_holdings (file_id, device_id, rows, session_ids) FROM STDIN") as rows:
        for device, holding in kept.items():
            rows.write_row((file_id, device, *holding))
    deleted = list(file.holdings.keys() - kept.keys())
    connection.execute("INSERT INTO archive_deletions SELECT %s, unnest(%s::integer[])", [file_id, deleted])
