"""A study in its database."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import psycopg

from pingless.analysis._engine import Columns, Engine, arrow_schema
from pingless.analysis.dimensions import DIMENSIONS
from pingless.errors import PinglessError
from pingless.storage import archive, lookup_sources
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa

_SETTINGS = {
    # A server may be set to print fewer digits than a double has, or dates in its own way.
    "extra_float_digits": "3",
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    # Fresh rows have no statistics, and names never do. A nested loop over them would take quadratic time,
    # and a merge join would sort every attempt.
    "enable_nestloop": "off",
    "enable_mergejoin": "off",
    # Otherwise the functions for parties plan their queries again at each call.
    "plan_cache_mode": "force_generic_plan",
    # Compiling a query once for each chunk takes longer than it saves.
    "jit": "off",
}
_BATCH_BYTES = 8 << 20

# MATERIALIZED and OFFSET keep each call below the joins, so that it is made once for each distinct input.
_DERIVED = {
    "party": """
        WITH pairs AS MATERIALIZED (SELECT DISTINCT app, domain FROM {rows}),
        apps AS MATERIALIZED (SELECT app, app_words(app) AS words FROM pairs GROUP BY app),
        domains AS MATERIALIZED (SELECT domain, public_suffix_labels(domain) AS suffix FROM pairs GROUP BY domain)
        SELECT app, domain, party_from_parts(app, domain, words, (suffix).listed, (suffix).registry) AS party
        FROM pairs JOIN apps USING (app) JOIN domains USING (domain) OFFSET 0
    """,
    "category": "SELECT domain, category_of(domain) AS category FROM {rows} GROUP BY domain OFFSET 0",
}


class Postgres(Engine):
    """With `is_whole`, it refuses a study that has an archive, whose rows it would leave out."""

    summary_file = "summary.postgres.sql"

    def __init__(self, database: Database, *, is_whole: bool = True) -> None:
        self.database = database
        self._is_whole = is_whole
        self._connection: psycopg.Connection[Any] | None = None
        self._streams: WeakSet[Generator[pa.RecordBatch]] = WeakSet()

    @contextmanager
    def instant(self) -> Iterator[psycopg.Connection[Any]]:
        if self._connection:
            yield self._connection
            return
        with self._reading() as self._connection:
            try:
                yield self._connection
            finally:
                self._connection = None
                self._facts.clear()
                # An unfinished one holds the connection's lock, which ending the transaction needs.
                for batches in list(self._streams):
                    batches.close()

    @contextmanager
    def _reading(self) -> Iterator[psycopg.Connection[Any]]:
        """The instant's connection, or else one of its own, so that an idle notebook holds no transaction open."""
        if self._connection:
            if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                raise PinglessError("rows are still streaming at this instant: finish or close them first")
            yield self._connection
            return
        with self.database.connect() as connection:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            connection.read_only = True
            with connection.transaction():
                connection.execute("; ".join(f"SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items()))
                # Before the snapshot, which would miss a chunk that is dropped later, or a file that is replaced.
                connection.execute("LOCK measurements, archive_files IN ACCESS SHARE MODE")
                if archive.has_files(connection) and self._is_whole:
                    raise PinglessError("part of the study has been archived since it was opened: try again")
                yield connection

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with self._reading() as connection:
            return connection.execute(query).fetchall()

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        batches = self._batches(query, columns)
        if self._connection:
            self._streams.add(batches)
        return batches

    def _batches(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        with self._reading() as connection, connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy:
            lines = io.BytesIO()
            for line in copy:
                lines.write(line)
                if lines.tell() > _BATCH_BYTES:
                    yield from _parsed(lines, columns)
                    lines = io.BytesIO()
            if lines.tell():
                yield from _parsed(lines, columns)

    def live(self) -> "Postgres":
        return self

    def expression(self, name: str) -> str:
        return "host(ip)" if name == "ip" else DIMENSIONS.get(name, name)

    def derived(self, name: str, rows: str) -> str:
        return _DERIVED[name].format(rows=rows)

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return f"percentile_cont(ARRAY{list(fractions)}::float8[]) WITHIN GROUP (ORDER BY {value})"

    def credits(self) -> list[str]:
        with self._reading() as connection:
            return lookup_sources.attributions(connection)

    def has_trackers(self) -> bool:
        return bool(self.fetch("SELECT 1 FROM tracker_domains LIMIT 1"))

    def versions(self) -> dict[str, str]:
        return dict(
            self.fetch("""
                SELECT 'postgresql', current_setting('server_version')
                UNION ALL SELECT 'timescaledb', extversion FROM pg_extension WHERE extname = 'timescaledb'
                UNION ALL SELECT 'tables', version_num FROM pingless_version
                UNION ALL SELECT 'public_suffix_list', version FROM public_suffix_version
            """)
        )

    def quoted(self, text: str) -> str:
        # This form reads the same whatever `standard_conforming_strings` is.
        return "E" + super().quoted(text.replace("\\", "\\\\"))


def _parsed(lines: io.BytesIO, columns: Columns) -> list["pa.RecordBatch"]:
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
