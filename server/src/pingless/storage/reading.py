"""Reads the database as it is at one instant, and streams a query's result as Arrow batches."""

import io
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import Buffer

from pingless.record.columns import Columns, arrow_schema
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa

# A server may be set to print fewer digits than a double has, or dates in its own way.
_EXACT_FORMATS = ("extra_float_digits = 3", "DateStyle = ISO", "IntervalStyle = postgres")
_SETTINGS = (
    "TimeZone = UTC",
    # Fresh rows have no statistics, and names never do. A nested loop over them would take quadratic time,
    # and a merge join would sort every attempt.
    "enable_nestloop = off",
    "enable_mergejoin = off",
    # Otherwise the functions for parties plan their queries again at each call.
    "plan_cache_mode = force_generic_plan",
    # Compiling a query once for each chunk takes longer than it saves.
    "jit = off",
)
_BATCH_BYTES = 8 << 20


def use_exact_formats(connection: psycopg.Connection[Any], *other_settings: str) -> None:
    """Fixes how times and numbers are written as text, and applies any other settings, until the transaction ends."""
    connection.execute("; ".join(f"SET LOCAL {setting}" for setting in (*_EXACT_FORMATS, *other_settings)))


@contextmanager
def at_one_instant(database: Database) -> Iterator[psycopg.Connection[Any]]:
    """Opens a read-only transaction, whose queries all see the same rows and the same archive files."""
    with database.connect() as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.read_only = True
        with connection.transaction():
            use_exact_formats(connection, *_SETTINGS)
            # Lock before the snapshot is taken, or it would miss a chunk that is dropped later, or a replaced file.
            connection.execute("LOCK measurements, archive_files IN ACCESS SHARE MODE")
            # The first query takes it.
            connection.execute("SELECT")
            yield connection


def selected(columns: Iterable[str]) -> str:
    """The SQL that selects these columns as the library has them, which for an address is without a prefix length."""
    return ", ".join("host(ip) AS ip" if name == "ip" else name for name in columns)


def csv_lines(connection: psycopg.Connection[Any], query: str) -> Generator[Buffer]:
    """Streams a result of any size as CSV, a row at a time. The connection comes from `at_one_instant`."""
    with connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy:
        yield from copy


def stream(connection: psycopg.Connection[Any], query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
    """The same as Arrow batches."""
    with closing(csv_lines(connection, query)) as rows:
        lines = io.BytesIO()
        for line in rows:
            lines.write(line)
            if lines.tell() > _BATCH_BYTES:
                yield from parse_csv(lines, columns)
                lines = io.BytesIO()
        if lines.tell():
            yield from parse_csv(lines, columns)


def parse_csv(lines: io.BytesIO, columns: Columns) -> list["pa.RecordBatch"]:
    """Reads what `COPY … (FORMAT csv)` has written to `lines`."""
    from pyarrow import csv

    size = lines.tell()
    lines.seek(0)
    table = csv.read_csv(
        lines,
        csv.ReadOptions(column_names=list(columns), use_threads=False, block_size=size + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=arrow_schema(columns),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    return list(table.to_batches())
