"""A study in its database."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import psycopg

from pingless import archive
from pingless.errors import PinglessError
from pingless.query.dimensions import DIMENSIONS
from pingless.query.engines import Engine
from pingless.record.columns import Columns
from pingless.storage import lookup_sources, reading
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa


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
    """Queries the database. With `is_whole` it refuses a study that has an archive, whose rows it would miss."""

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
                # An unfinished stream holds the connection's lock, which ending the transaction needs.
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
        with reading.at_one_instant(self.database) as connection:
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
        with self._reading() as connection:
            yield from reading.stream(connection, query, columns)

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
