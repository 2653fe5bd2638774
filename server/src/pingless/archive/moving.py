"""Moves whole chunks from the database to the archive, while uploads and withdrawals go on.

A chunk is copied without a lock. It is then locked and counted again: what has been deleted meanwhile is noted as
deleted in the copy too, and what has been added is copied in another round.
"""

import shutil
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from datetime import date, timedelta
from typing import Any, NamedTuple

import psycopg
import pyarrow as pa
from psycopg import sql

from pingless.archive import catalogue
from pingless.archive.purging import purge
from pingless.archive.writing import Written, only_writer, write
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.record.columns import MEASUREMENT_COLUMNS, type_of
from pingless.storage.chunks import CHUNKS, DROP_CHUNK, FINGERPRINT, Chunk
from pingless.storage.database import Database
from pingless.storage.reading import at_one_instant, stream

# The most rows in a file. It is small because a withdrawal rewrites a whole file in memory.
_FILE_ROWS = 500_000
# The free space needed to write one file, and still leave room for a withdrawal to rewrite one.
_ROOM_BYTES = 64 << 20
_ROUNDS = 5
_RETRY_S = 2
_COLUMNS = {name: type_of(name) for name in MEASUREMENT_COLUMNS}

_Connection = psycopg.Connection[Any]
# For each day and device, the fingerprint of its rows: their number, and a sum that changes when they do.
_Tallies = dict[tuple[date, int], tuple[int, object]]


class Moved(NamedTuple):
    place: str
    chunks: int
    measurements: int
    bytes: int
    # The number of chunks left in the database for now, because rows kept arriving.
    busy: int
    # Where the archive was until now, if a copy of it is still there.
    old_copy: str | None = None


class _Copy(NamedTuple):
    day: date
    file: Written
    # Each device's number of rows, and its sessions.
    holdings: dict[int, tuple[int, list[int]]]
    tallies: _Tallies


def move(database: Database, older_than_days: int, to: str | None = None) -> Moved:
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
    for chunk in chunks:
        with only_writer(database) as connection:
            moved.append(_move(connection, database, catalogue.place(connection), chunk))
    purge(database)
    done = [each for each in moved if each is not None]
    rows, size = sum(rows for rows, _ in done), sum(size for _, size in done)
    return Moved(place.url, len(done), rows, size, len(moved) - len(done), old_copy)


def _check_columns(connection: _Connection) -> None:
    columns = connection.execute("SELECT * FROM measurements LIMIT 0").description or []
    if others := sorted({column.name for column in columns} - _COLUMNS.keys()):
        raise PinglessError(f"the table measurements has a column of your own, {others[0]}, which archiving would lose")


def _move(connection: _Connection, database: Database, place: Place, chunk: Chunk) -> tuple[int, int] | None:
    """Archives one chunk. Returns the rows and bytes that moved, or None if its rows kept changing."""
    copies: list[_Copy] = []
    copied: _Tallies = {}
    for _ in range(_ROUNDS):
        with at_one_instant(database) as reading:
            tallies = _tallies(reading, chunk)
            changed = {key: tally for key, tally in tallies.items() if copied.get(key) != tally}
            for day in sorted({day for day, _ in changed}):
                wanted = {key: tally for key, tally in changed.items() if key[0] == day}
                copies += _copy_day(connection, reading, place, day, wanted, is_all=not copied)
        copied = tallies
        if (rows := _swap(connection, chunk, copies, copied)) is not None:
            return rows, sum(copy.file.bytes for copy in copies)
    return None


def _tallies(connection: _Connection, chunk: Chunk) -> _Tallies:
    found = connection.execute(f"""
        SELECT (time AT TIME ZONE 'UTC')::date, device_id, {FINGERPRINT}
        FROM measurements WHERE {chunk.condition} GROUP BY 1, 2
    """)
    return {(day, device): (rows, writers) for day, device, rows, writers in found}


def _copy_day(
    connection: _Connection, reading: _Connection, place: Place, day: date, wanted: _Tallies, *, is_all: bool
) -> list[_Copy]:
    expected = {device: rows for (_, device), (rows, _) in wanted.items()}
    copies, found = [], Counter[int]()
    with closing(stream(reading, _rows_of(day, None if is_all else expected), _COLUMNS)) as batches:
        for table in _in_files(batches):
            _check_room(place)
            totals = table.group_by("device_id").aggregate([([], "count_all"), ("session_id", "distinct")])
            holdings = {row["device_id"]: (row["count_all"], row["session_id_distinct"]) for row in totals.to_pylist()}
            found.update({device: rows for device, (rows, _) in holdings.items()})
            copies.append(_Copy(day, write(connection, place, day, table), holdings, wanted))
    if found != expected:
        raise PinglessError(f"the copy of {day} has other rows than the database counts, so nothing of it was dropped")
    return copies


def _check_room(place: Place) -> None:
    if not place.scheme and shutil.disk_usage(place.root).free < _ROOM_BYTES:
        raise PinglessError(f"{place} is nearly full, and its last room is kept for withdrawals: free some")


def _rows_of(day: date, devices: Collection[int] | None) -> str:
    conditions = [f"time >= '{day} 00:00Z'", f"time < '{day + timedelta(1)} 00:00Z'"]
    if devices is not None:
        conditions.append(f"device_id IN ({', '.join(map(str, devices))})")
    columns = ", ".join("host(ip)" if name == "ip" else name for name in _COLUMNS)
    return f"SELECT {columns} FROM measurements WHERE {' AND '.join(conditions)} ORDER BY device_id, time"


def _in_files(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        while sum(map(len, held)) >= _FILE_ROWS:
            table = pa.Table.from_batches(held)
            yield table[:_FILE_ROWS]
            held = table[_FILE_ROWS:].to_batches()
    if sum(map(len, held)):
        yield pa.Table.from_batches(held)


def _swap(connection: _Connection, chunk: Chunk, copies: list[_Copy], copied: _Tallies) -> int | None:
    """Lists the copies and drops the chunk atomically. Returns its row count, or None if some rows are not copied."""
    while True:
        with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected), connection.transaction():
            # A long query may be reading the chunk, and other queries queue behind this one while it waits for the
            # lock.
            connection.execute("SET LOCAL lock_timeout = '1s'")
            if not connection.execute(f"{CHUNKS} AND chunk_name = %s", [chunk.name]).rowcount:
                return 0
            connection.execute(sql.SQL("LOCK {}").format(chunk.table))
            tallies = _tallies(connection, chunk)
            if not tallies.items() <= copied.items():
                return None
            for copy in copies:
                _list(connection, copy, tallies)
            connection.execute(DROP_CHUNK, [chunk.start, chunk.end])
            return sum(rows for rows, _ in tallies.values())
        time.sleep(_RETRY_S)


def _list(connection: _Connection, copy: _Copy, tallies: _Tallies) -> None:
    ((file_id,),) = connection.execute(
        "INSERT INTO archive_files (day, path, rows, bytes, sha256) VALUES (%s, %s, %s, %s, %s) RETURNING id",
        [copy.day, *copy.file],
    )
    catalogue.forget_leftover(connection, copy.file.path)
    stale = {device for device in copy.holdings if tallies.get((copy.day, device)) != copy.tallies[copy.day, device]}
    with connection.cursor().copy("COPY archive_holdings (file_id, device_id, rows, session_ids) FROM STDIN") as rows:
        for device in copy.holdings.keys() - stale:
            rows.write_row((file_id, device, *copy.holdings[device]))
    connection.execute("INSERT INTO archive_deletions SELECT %s, unnest(%s::integer[])", [file_id, list(stale)])
