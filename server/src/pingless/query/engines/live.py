"""A study in its database, read by an engine for files.

The engine reads the archive's files where they are. What a query needs of the database is staged in a scratch folder
first: some columns of the copies, the rows that have no copy yet, and the small tables.
"""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from itertools import count, islice
from typing import TYPE_CHECKING, Any, TypeVar

import psycopg

from pingless.columnar import keeping
from pingless.errors import database_failure
from pingless.query.dimensions import DERIVED
from pingless.query.engines import Engine
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.parquet import FileEngine, Part
from pingless.query.engines.postgres import Postgres
from pingless.query.engines.staging import Staging
from pingless.record.columns import MEASUREMENT_COLUMNS, TABLES, Columns
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa

_SMALL_TABLES = TABLES.keys() - {"measurements"}
_KEYS_AT_ONCE = 100_000
# So many are fetched in less time than it takes to find out which of them a period needs.
_FEW_SESSIONS = 30_000

_T = TypeVar("_T")


class Live(Engine):
    def __init__(self, database: Database, files: FileEngine, local: DuckDB) -> None:
        self._database, self._files, self._local = database, files, local
        self._has_caught_up = False
        # What the names that have been put into queries stand for: a period's measurements, the sessions of such a
        # table, and the parties or categories of some rows.
        self._periods: dict[str, tuple[date, date]] = {}
        self._sessions: dict[str, str] = {}
        self._derived: dict[str, tuple[str, str]] = {}
        self._numbers = count()
        # The current instant's staging, and the columns of the tables that have been defined from it.
        self._now: Staging | None = None
        self._defined: dict[str, Sequence[str]] = {}
        # A result that is still being read keeps its instant's staging open.
        self._open: set[Staging] = set()

    @contextmanager
    def instant(self) -> Iterator[Staging]:
        outer = self._now
        try:
            with self._using(outer or self._begin()) as self._now:
                yield self._now
        except psycopg.Error as error:
            raise database_failure(error) from error
        finally:
            self._now = outer

    def _begin(self) -> Staging:
        self._defined = {}
        with ExitStack() as unused:
            staging = unused.enter_context(closing(Staging(self._database, self._files, self._local)))
            is_first, self._has_caught_up = not self._has_caught_up, True
            if not (is_first and keeping.lags(staging.connection, staging.weeks, keeping.LONG_LAG_ROWS)):
                unused.pop_all()
                return staging
        keeping.catch_up(self._database)
        return self._begin()

    @contextmanager
    def _using(self, staging: Staging) -> Iterator[Staging]:
        self._open.add(staging)
        staging.users += 1
        try:
            yield staging
        finally:
            staging.users -= 1
            if not staging.users:
                self._open.discard(staging)
                staging.close()

    def close(self) -> None:
        for staging in self._open:
            staging.close()

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        return self._results(query, self._files.iterate)

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        return self._results(query, lambda query: self._files.stream(query, columns))

    def _results(self, query: str, run: Callable[[str], Generator[_T]]) -> Generator[_T]:
        """Starts a query within an instant. Later queries need not share that, however long the results stay unread."""
        with ExitStack() as reading:
            with self.instant() as staging:
                reading.enter_context(self._using(staging))
                self._provide(staging, query)
                results = reading.enter_context(closing(run(query)))
                first = list(islice(results, 1))
            yield from first
            yield from results

    @contextmanager
    def holding(self, query: str) -> Iterator[str]:
        with self.instant() as staging:
            self._provide(staging, query)
            with self._files.holding(query) as table:
                yield table

    def measurements(self, since: date | None, until: date | None) -> str:
        period = since or date.min, until or date.max
        name = f"measurements_{period[0].toordinal()}_{period[1].toordinal()}"
        self._periods[name] = period
        return name

    def sessions(self, since: date | None, until: date | None) -> str:
        is_large = f"SELECT FROM sessions OFFSET {_FEW_SESSIONS} LIMIT 1"
        if not (since or until) or not self.remembered("many sessions", lambda: self.live().fetch(is_large)):
            return "sessions"
        measurements = self.measurements(since, until)
        self._sessions[f"sessions_of_{measurements}"] = measurements
        return f"sessions_of_{measurements}"

    def derived(self, name: str, rows: str) -> str:
        known = {wanted: table for table, wanted in self._derived.items()}
        table = known.get((name, rows), f"{name}_values_{next(self._numbers)}")
        self._derived[table] = name, rows
        return f"SELECT * FROM {table}"

    def _provide(self, staging: Staging, query: str) -> None:
        """Defines each table that the query names, and the measurements with only the columns that it names.

        A word that only looks like a name costs time and no more, and a column that is missed is an error.
        """
        words = set(re.findall(r"\w+", query))
        for table in words & self._periods.keys():
            wanted = {"device_id", *words, *self._defined.get(table, ())}
            columns = [name for name in MEASUREMENT_COLUMNS if name in wanted]
            if columns != self._defined.get(table):
                self._define(table, columns, staging.measured(*self._periods[table], columns))
        for table in (words & _SMALL_TABLES) - self._defined.keys():
            whole = staging.stored([f"SELECT {', '.join(TABLES[table])} FROM {table}"], TABLES[table])
            self._define(table, TABLES[table], [whole])
        for table in (words & self._sessions.keys()) - self._defined.keys():
            self._look_up(staging, table, "sessions", self._sessions[table])
        for table in (words & self._derived.keys()) - self._defined.keys():
            self._look_up(staging, table, *self._derived[table])

    def _look_up(self, staging: Staging, table: str, name: str, rows: str) -> None:
        """Defines a table of the rows' sessions, parties or categories, from the database's answer for each key."""
        keys = DERIVED.get(name, ("device_id", "session_id"))
        known = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        distinct = f"SELECT DISTINCT * FROM (SELECT {', '.join(keys)} FROM {rows}) AS named WHERE {known}"
        asked = [] if name == "category" and not self.has_trackers() else self.fetch(distinct)
        portions = (asked[at : at + _KEYS_AT_ONCE] for at in range(0, len(asked), _KEYS_AT_ONCE))
        columns = TABLES.get(name, (*keys, name))
        queries = (staging.database.look_up(name, keys, some) for some in portions)
        self._define(table, columns, [staging.stored(queries, columns)])

    def _define(self, table: str, columns: Sequence[str], parts: Sequence[Part]) -> None:
        self._files.define(table, columns, parts)
        self._defined[table] = columns

    def expression(self, name: str) -> str:
        return self._files.expression(name)

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return self._files.percentiles(value, fractions)

    def live(self) -> Postgres:
        return self._now.database if self._now else Postgres(self._database)

    def credits(self) -> list[str]:
        return self.live().credits()

    def has_trackers(self) -> bool:
        return self.live().has_trackers()

    def versions(self) -> dict[str, str]:
        return self.live().versions() | self._files.versions()
