"""Writes columns into `measurements` with one binary COPY, and never makes a Python object for a row."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder
from psycopg import sql

from pingless.errors import PinglessError
from pingless.record.fields import FIELDS
from pingless.storage.copy_format import inet

# The Arrow type whose binary form PostgreSQL takes for each type of field. An enum goes as text.
_BINARY_TYPES = {
    "time": pa.timestamp("us"),
    "duration": pa.float64(),
    "address": pa.binary(),
    "flags": pa.int32(),
    "boolean": pa.bool_(),
    **{name: pa.type_for_alias(name) for name in ("int16", "int32", "int64")},
}
_TEXT = pa.string()
_AS_THEY_ARE = (_TEXT, pa.int32(), pa.int64(), pa.bool_())
_SLICE_ROWS = 20_000


def write_measurements(connection: psycopg.Connection[Any], table: pa.Table) -> int:
    """Appends the table's rows to `measurements`, and returns how many there were.

    Null and NaN become NULL, a time without a zone is UTC, an enum is given by its label, and `ip` is text or packed
    bytes. Only types are checked.
    """
    statement, schema = _layout(*table.column_names)
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for piece in _encoded(table, schema):
            copy.write(piece)
    return int(table.num_rows)


@lru_cache
def _layout(*names: str) -> tuple[bytes, pa.Schema]:
    columns = sql.SQL(", ").join(map(sql.Identifier, names))
    statement = sql.SQL("COPY measurements ({}) FROM STDIN (FORMAT binary)").format(columns)
    return statement.as_bytes(), pa.schema([(name, _BINARY_TYPES.get(FIELDS[name].type, _TEXT)) for name in names])


def as_binary_copy(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    encoder = ArrowToPostgresBinaryEncoder(schema)
    yield encoder.write_header()
    yield from map(encoder.write_batch, batches)
    yield encoder.finish()


def _encoded(table: pa.Table, schema: pa.Schema) -> Iterator[bytes]:
    def converted(rows: pa.RecordBatch) -> pa.RecordBatch:
        columns = [_on_the_wire(field, column) for field, column in zip(schema, rows.columns, strict=True)]
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    return as_binary_copy(schema, map(converted, table.to_batches(_SLICE_ROWS)))


def _on_the_wire(field: pa.Field, column: pa.Array) -> pa.Array:
    try:
        # Arrow makes a new object each time that it is asked for a type.
        given, wanted = column.type, field.type
        if given == wanted and given in _AS_THEY_ARE:
            return column
        if column.null_count == len(column):
            return pa.nulls(len(column), field.type)
        if field.name == "ip":
            coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
            # A slice of a long column may use few of its dictionary's entries.
            if len(coded.dictionary) > len(coded):
                coded = coded.dictionary_decode().dictionary_encode()
            return _inets(coded.dictionary.to_pylist()).take(coded.indices)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_floating(column.type) and (is_nan := pc.is_nan(column)).true_count:
            column = pc.if_else(is_nan, None, column)
        if column.type == field.type:
            return column
        return column.cast(options=pc.CastOptions(field.type, allow_time_truncate=True))
    except (pa.ArrowException, ValueError) as error:
        raise PinglessError(f"the column {field.name} cannot be stored: {error}") from error


def _inets(addresses: Iterable[Any]) -> pa.Array:
    def packed(address: Any) -> bytes:
        return address if isinstance(address, bytes) and len(address) in (4, 16) else ip_address(address).packed

    return pa.array([None if address is None else inet(packed(address)) for address in addresses], pa.binary())
