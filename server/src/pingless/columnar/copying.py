"""Brings the copies up to date, a week at a time, while uploads and withdrawals go on."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from functools import partial
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.types.json import Jsonb

from pingless.columnar import weeks
from pingless.columnar.encoding import decoded, encoded, spans, without_devices
from pingless.columnar.weeks import Week
from pingless.errors import PinglessError
from pingless.record.columns import MEASUREMENT_COLUMNS, type_of
from pingless.storage import ballast, lock_holders, reading
from pingless.storage.chunks import Chunk
from pingless.storage.database import Database

# The rows that are held in memory at once, by each of the threads.
_SLAB_ROWS = 250_000
_THREADS = 2
# A day's copy with fewer rows than this is written again together with the day's new rows.
_SMALL_ROWS = 100_000
_BYTES_A_ROW = 40
# Far less than the reserve that uploads leave on the disk.
_NEGLIGIBLE_BYTES = 8 << 20
_WAIT_S = 2
_COLUMNS = {name: type_of(name) for name in MEASUREMENT_COLUMNS}
_SERIALS = "measurements_serial_seq"
# Also takes the week's lock, so that two processes never copy the same rows.
_CLAIM = """
    INSERT INTO copied_weeks VALUES (%s, %s) ON CONFLICT (chunk) DO UPDATE SET through = copied_weeks.through
"""
_TAKE = "DELETE FROM column_copies WHERE id = ({}) RETURNING content"
_SMALL_COPY = "SELECT min(id) FROM column_copies WHERE (chunk, day) = (%s, %s) AND rows < %s"
# PostgreSQL reads all the pages that the index has no summary of, and makes summaries only when it vacuums.
_SUMMARISE = """
    SELECT brin_summarize_new_values(indexrelid) FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indrelid = %s::regclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'brin')
      AND pg_has_role(relowner, 'usage')
"""

_Connection = psycopg.Connection[Any]


def refresh(database: Database, progress: Callable[[str], None] = lambda _: None, *, purging: bool = False) -> None:
    """Copies the rows that have no copy yet. With `purging`, it only writes again the copies that hold deleted rows."""
    with database.connect() as connection:
        connection.execute(weeks.DROP_ORPHANS)
        ((outdated,),) = connection.execute(f"SELECT coalesce(sum(rows), 0) FROM ({weeks.OUTDATED_COPIES}) AS copies")
    with reading.at_one_instant(database) as connection:
        found = [week for week in weeks.weeks(connection) if not purging or (week.changed and week.has_copies)]
        counts = [(week, weeks.count_uncopied(connection, [week])) for week in found]
    if not (behind := [week.chunk for week, rows in counts if rows or purging]):
        return
    _check_room(database, _BYTES_A_ROW * (outdated if purging else sum(rows for _, rows in counts)))
    through = weeks.NONE_COPIED if purging else settled_serial(database, _WAIT_S)
    copy = partial(copy_week, database, through=through, purging=purging)
    threads = ThreadPoolExecutor(_THREADS)
    try:
        for done, _ in enumerate(threads.map(copy, behind), 1):
            progress(f"{done} of {len(behind)} weeks")
    finally:
        threads.shutdown(cancel_futures=True)


def _check_room(database: Database, size: int) -> None:
    async def has_room(connection: psycopg.AsyncConnection[Any]) -> bool:
        return await ballast.has_room(connection, await ballast.private_folder(connection), size)

    if size > _NEGLIGIBLE_BYTES and not database.run(has_room):
        raise PinglessError("the database's disk has no room for the copies that make queries fast")


def settled_serial(database: Database, wait_s: float = math.inf) -> int:
    """A serial up to which every row is stored or rolled back, so that no later row can have it or a lower one."""
    with database.connect() as connection:
        ((last,),) = connection.execute("SELECT coalesce(pg_sequence_last_value(%s::regclass), 0)", [_SERIALS])
        # A transaction that has taken a serial holds a lock on the sequence until it ends.
        if not lock_holders.outlast(connection, _SERIALS, wait_s):
            raise PinglessError("a long transaction, such as an import, is still adding rows")
    return int(last)


def copy_week(database: Database, chunk: Chunk, through: int, *, purging: bool) -> None:
    """Copies a week's rows up to the serial `through`, if it has not got that far, in one transaction.

    Changed rows are taken out of the copies of the days that get new rows, or with `purging`, out of all.
    """
    with database.connect() as writer, writer.transaction():
        writer.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        writer.execute(_CLAIM, [chunk.name, weeks.NONE_COPIED])
        with reading.at_one_instant(database) as reader:
            if not (week := weeks.week_of(reader, chunk)):
                raise psycopg.Rollback
            through = max(through, week.through)
            _write(reader, writer, week, through, purging)
            reader.execute(_SUMMARISE, [chunk.table.as_string(reader)])
        writer.execute("UPDATE copied_weeks SET through = %s WHERE chunk = %s", [through, chunk.name])


def _write(reader: _Connection, writer: _Connection, week: Week, through: int, purging: bool) -> None:
    changes = reader.execute(
        "SELECT day, array_agg(device_id), array_agg(change::text) FROM changed_days WHERE chunk = %s GROUP BY day",
        [week.chunk.name],
    )
    outdated = {day: (devices, transactions) for day, devices, transactions in changes}
    query = f"SELECT {reading.selected(_COLUMNS)} FROM {weeks.uncopied_rows(reader, [week])} WHERE serial <= {through}"
    with weeks.by_index(reader), closing(reading.stream(reader, query, _COLUMNS)) as batches:
        for day, rows in _by_day(batches):
            if day in outdated:
                _take_out(writer, week, day, *outdated.pop(day))
            _add(writer, week, day, rows)
    for day in outdated if purging else ():
        _take_out(writer, week, day, *outdated[day])


def _by_day(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[date, pa.Table]]:
    for slab in _slabs(batches):
        days = slab["time"].cast(pa.timestamp("us")).cast(pa.date32())
        for day in pc.unique(days):
            yield day.as_py(), slab.filter(pc.equal(days, day))


def _slabs(batches: Iterable[pa.RecordBatch]) -> Generator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= _SLAB_ROWS:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def _add(writer: _Connection, week: Week, day: date, rows: pa.Table) -> None:
    small = writer.execute(_TAKE.format(_SMALL_COPY), [week.chunk.name, day, _SMALL_ROWS], binary=True)
    together = pa.concat_tables([rows, *(decoded(content) for (content,) in small)], promote_options="default")
    _store(writer, week, day, together.sort_by([("device_id", "ascending"), ("time", "ascending")]))


def _take_out(writer: _Connection, week: Week, day: date, devices: Sequence[int], transactions: Sequence[str]) -> None:
    """Writes a day's copies again without these devices, and clears the changes that named them."""
    holding = writer.execute(
        "SELECT id FROM column_copies WHERE (chunk, day) = (%s, %s) AND device_ids && %s::integer[]",
        [week.chunk.name, day, devices],
    )
    for (copy_id,) in holding.fetchall():
        ((content,),) = writer.execute(_TAKE.format("%s"), [copy_id], binary=True)
        if kept := without_devices(content, devices):
            _store(writer, week, day, kept)
    writer.execute(
        "DELETE FROM changed_days "
        "WHERE (chunk, day) = (%s, %s) AND (device_id, change) IN (SELECT * FROM unnest(%s::integer[], %s::xid8[]))",
        [week.chunk.name, day, devices, transactions],
    )


def _store(writer: _Connection, week: Week, day: date, rows: pa.Table) -> None:
    content, devices = encoded(rows), pc.unique(rows["device_id"]).to_pylist()
    writer.execute(
        "INSERT INTO column_copies (chunk, day, rows, device_ids, spans, content) VALUES (%s, %s, %s, %s, %s, %s)",
        [week.chunk.name, day, len(rows), devices, Jsonb(spans(content)), content],
    )
