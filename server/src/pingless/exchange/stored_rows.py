"""Reads and removes some devices' rows of some days, in the database or the archive, in the caller's transaction."""

import io
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from ipaddress import ip_address
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pingless import archive
from pingless.columnar.encoding import decoded
from pingless.deletion import erasure
from pingless.errors import PinglessError
from pingless.exchange.cells import Columns, coded
from pingless.record.columns import MEASUREMENT_COLUMNS, arrow_schema, type_of
from pingless.storage.bulk import write_measurements
from pingless.storage.reading import parse_csv

# Keys for one UTC day of one device: the days since 1970 in the upper 32 bits, and the device's id in the lower.
DeviceDays = NDArray[np.int64]
Period = tuple[datetime, datetime]

EPOCH = date(1970, 1, 1)
# A chunk is a week, counted from `EPOCH`.
CHUNK_DAYS = 7
_DAY_US = 86_400_000_000
# The extra columns locate a row: its chunk and `place` (ctid) in the database, or its file in the archive.
_COLUMNS = {name: type_of(name) for name in MEASUREMENT_COLUMNS} | {
    "chunk": "int64",
    "place": "string",
    "file": "int64",
}
_SCHEMA = arrow_schema(_COLUMNS)
_EXPRESSIONS = {"ip": "host(ip)", "chunk": "tableoid", "place": "ctid", "file": "NULL"}
_IN_DATABASE = f"""
    COPY (
        SELECT {", ".join(_EXPRESSIONS.get(name, name) for name in _COLUMNS)} FROM measurements
        WHERE device_id = ANY(%s::integer[]) AND time BETWEEN %s AND %s AND (xmin = pg_current_xact_id()::xid) = %s
          AND (((time AT TIME ZONE 'UTC')::date - '{EPOCH}')::bigint << 32) + device_id = ANY(%s::bigint[])
    ) TO STDOUT (FORMAT csv)
"""
_HOLDINGS = """
    SELECT id, day, path, f.rows, sha256, array_agg(device_id)
    FROM archive_files AS f JOIN archive_holdings ON file_id = id
    WHERE (device_id, day) IN (SELECT * FROM unnest(%s::integer[], %s::date[])) AND day BETWEEN %s AND %s
    GROUP BY id ORDER BY id
"""

_Connection = psycopg.Connection[Any]


def days_of(times: pa.Array) -> NDArray[np.int64]:
    days: NDArray[np.int64] = times.cast(pa.int64()).to_numpy() // _DAY_US
    return days


def device_days(device_ids: pa.Array, times: pa.Array) -> DeviceDays:
    keys: DeviceDays = (days_of(times) << 32) + device_ids.to_numpy()
    return keys


def split(keys: DeviceDays) -> tuple[list[int], list[date]]:
    return (keys & 0xFFFFFFFF).tolist(), (keys >> 32).astype("datetime64[D]").tolist()


def in_database(connection: _Connection, keys: DeviceDays, period: Period | None, *, are_new: bool) -> pa.Table:
    """Reads the days' rows from the database: with `are_new` those that this transaction wrote, else the others."""
    devices, days = split(keys)
    first, last = (datetime.combine(day, datetime.min.time(), UTC) for day in (min(days), max(days) + timedelta(1)))
    if period:
        first, last = max(first, period[0]), min(last, period[1])
    lines = io.BytesIO()
    with connection.cursor().copy(_IN_DATABASE, [sorted(set(devices)), first, last, are_new, keys.tolist()]) as copy:
        lines.writelines(copy)
    return pa.Table.from_batches(parse_csv(lines, _COLUMNS) if lines.tell() else [], _SCHEMA)


def in_archive(connection: _Connection, keys: DeviceDays) -> pa.Table:
    """Reads the days' archived rows. Call it after `in_database`, whose lock keeps chunks from moving meanwhile."""
    devices, days = split(keys)
    held = connection.execute(_HOLDINGS, [devices, days, min(days), max(days)]).fetchall()
    tables = [_SCHEMA.empty_table()]
    for file_id, day, path, rows, sha256, ids in held:
        table = decoded(archive.File(file_id, day, path, rows, sha256, []).read(archive.place(connection)))
        table = table.filter(pc.is_in(table["device_id"], pa.array(ids, pa.int32())))
        tables.append(table.append_column("file", pa.repeat(file_id, len(table))))
    return pa.concat_tables(tables, promote_options="default")


def as_checked(rows: pa.Table) -> Columns:
    """Converts stored rows to the form of a file's checked rows, so that they hash alike."""
    columns = {name: rows[name].combine_chunks() for name in MEASUREMENT_COLUMNS}
    for name, cells in columns.items():
        if name != "time" and not pa.types.is_floating(cells.type):
            columns[name] = coded(cells)
    packed = [text and ip_address(text).packed for text in columns["ip"].dictionary.to_pylist()]
    return columns | {"ip": pa.DictionaryArray.from_arrays(columns["ip"].indices, pa.array(packed, pa.binary()))}


def remove(connection: _Connection, rows: pa.Table, is_removed: NDArray[np.bool_]) -> None:
    """Deletes the marked rows. `rows` must include every row that their devices have in the archive files concerned."""
    removed = rows.select(["chunk", "place", "file", "device_id", "time"]).filter(is_removed)
    if len(removed):
        # Schedule their erasure now: a later withdrawal erases only the chunks in which its device still has rows.
        connection.execute(erasure.NOTE, [erasure.LATER, *pc.min_max(removed["time"]).as_py().values()])
    stored = removed.filter(removed["chunk"].is_valid())
    for group in stored.group_by("chunk").aggregate([("place", "list"), ("device_id", "distinct")]).to_pylist():
        _delete(connection, group["chunk"], group["place_list"], group["device_id_distinct"])

    # The archive can only forget all that a device has in a file. What should stay comes back to the database, and
    # moves again with the next run of `archive`.
    holdings = removed.filter(removed["file"].is_valid()).group_by(["file", "device_id"]).aggregate([])
    if len(holdings):
        staying = rows.filter(~is_removed).join(holdings, ["file", "device_id"], join_type="left semi")
        write_measurements(connection, staying.select(MEASUREMENT_COLUMNS))
        deleted = connection.execute(
            "DELETE FROM archive_holdings "
            "WHERE (file_id, device_id) IN (SELECT * FROM unnest(%s::bigint[], %s::integer[]))",
            [holdings["file"].to_pylist(), holdings["device_id"].to_pylist()],
        )
        _expect(deleted.rowcount, len(holdings))


def _delete(connection: _Connection, chunk: int, places: list[str], devices: Iterable[int]) -> None:
    ((table,),) = connection.execute("SELECT %s::oid::regclass::text", [chunk])
    # The + 0 makes PostgreSQL fetch the rows by ctid, and not through the index of devices.
    deleted = connection.execute(
        f"DELETE FROM {table} WHERE ctid = ANY(%s::tid[]) AND device_id + 0 = ANY(%s::integer[])",
        ['{"' + '","'.join(places) + '"}', list(devices)],
    )
    _expect(deleted.rowcount, len(places))


def _expect(deleted: int, wanted: int) -> None:
    if deleted != wanted:
        raise PinglessError("another command changed the same rows meanwhile, so this one changed nothing: try again")
