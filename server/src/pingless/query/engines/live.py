"""A study in its database, read by an engine for files.

The engine reads the archive's files where they are. What a query needs of the database goes to a scratch folder first:
some columns of the copies, the rows that have no copy yet, and the small tables. None of that outlasts the instant.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg

from pingless import archive
from pingless.columnar import fetching, keeping, weeks
from pingless.errors import database_failure
from pingless.query.dimensions import DERIVED
from pingless.query.engines import Engine
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.parquet import FileEngine, Part
from pingless.query.engines.postgres import Postgres
from pingless.record.columns import MEASUREMENT_COLUMNS, TABLES, Columns
from pingless.storage import reading
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa

_SMALL_TABLES = ("devices", "sessions", "coverage")
_NAMES_AT_ONCE = 100_000


class Live(Engine):
    """`files` runs the queries. `local` turns the database's rows into files, and may be the same engine."""

    def __init__(self, database: Database, files: FileEngine, local: DuckDB) -> None:
        self._database, self._files, self._local = Postgres(database), files, local
        self._numbers = count()
        self._has_caught_up = False
        # The names that stand in queries for the measurements of a period, and for parties or categories.
        self._periods: dict[str, tuple[date, date]] = {}
        self._derived: dict[str, tuple[str, str]] = {}
        # What follows is reset whenever an instant begins.
        self._entered = 0
        self._now = ExitStack()
        self._connection: psycopg.Connection[Any]
        self._folder: Path
        self._defined: dict[str, Sequence[str]] = {}
        self._fetched: dict[int, set[str]] = {}

    @contextmanager
    def instant(self) -> Iterator[None]:
        # Counted, since a stream may end before an instant that began while it was open.
        if not self._entered:
            self._begin()
        self._entered += 1
        try:
            yield
        except psycopg.Error as error:
            raise database_failure(error) from error
        finally:
            self._entered -= 1
            if not self._entered:
                self._now.close()

    def _begin(self) -> None:
        with ExitStack() as now:
            self._connection = now.enter_context(self._database.instant())
            if not self._has_caught_up:
                self._has_caught_up = True
                if keeping.lags(self._connection, keeping.LONG_LAG_ROWS):
                    now.close()
                    keeping.catch_up(self._database.database)
                    self._connection = now.enter_context(self._database.instant())
            self._folder = Path(self._local.scratch.path(str(next(self._numbers))))
            self._folder.mkdir()
            now.callback(shutil.rmtree, self._folder, ignore_errors=True)
            if self._files is not self._local:
                now.callback(self._files.scratch.remove_folder, self._folder.name)
            self._defined, self._fetched, self._now = {}, defaultdict(set), now.pop_all()

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        with self.instant():
            self._provide(query)
            yield from self._files.iterate(query)

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        with self.instant():
            self._provide(query)
            yield from self._files.stream(query, columns)

    @contextmanager
    def holding(self, query: str) -> Iterator[str]:
        with self.instant():
            self._provide(query)
            with self._files.holding(query) as table:
                yield table

    def measurements(self, since: date | None, until: date | None) -> str:
        period = since or date.min, until or date.max
        name = f"measurements_{period[0].toordinal()}_{period[1].toordinal()}"
        self._periods[name] = period
        return name

    def derived(self, name: str, rows: str) -> str:
        known = {wanted: table for table, wanted in self._derived.items()}
        table = known.get((name, rows), f"{name}_values_{next(self._numbers)}")
        self._derived[table] = name, rows
        return f"SELECT * FROM {table}"

    def _provide(self, query: str) -> None:
        """Defines each table that the query names, with the columns that it names.

        A word that only looks like a name costs time and no more, and a column that is missed is an error.
        """
        words = set(re.findall(r"\w+", query))
        # These come first, since their own queries define tables.
        for table in words & (self._derived.keys() - self._defined.keys()):
            self._define_derived(table, *self._derived[table])
        for table in words & (set(_SMALL_TABLES) - self._defined.keys()):
            whole = self._stored([f"SELECT {reading.selected(TABLES[table])} FROM {table}"], TABLES[table])
            self._define(table, TABLES[table], [whole])
        for table in words & self._periods.keys():
            wanted = {"device_id", *words, *self._defined.get(table, ())}
            columns = [name for name in MEASUREMENT_COLUMNS if name in wanted]
            if columns != self._defined.get(table):
                self._define(table, columns, self._measured(*self._periods[table], columns))

    def _define(self, table: str, columns: Sequence[str], parts: Sequence[Part]) -> None:
        self._files.define(table, columns, parts)
        self._defined[table] = columns

    def _measured(self, first: date, last: date, columns: Sequence[str]) -> list[Part]:
        """The period's attempts: those that have no copy yet, the copies, and the archive's."""
        every = self.remembered("weeks", partial(weeks.weeks, self._connection))
        some = [week for week in every if week.chunk.days[0] <= last and first <= week.chunk.days[-1]]
        with weeks.by_index(self._connection):
            uncopied = f"SELECT {reading.selected(columns)} FROM {weeks.uncopied_rows(self._connection, some)}"
            parts = [self._stored([uncopied], columns)]

        changed = {day: devices for week in some for day, devices in week.changed.items()}
        copies = fetching.copies(self._connection, first, last)
        self._fetch([copy.id for copy in copies], columns)
        listed = ((f"{self._folder.name}/{fetching.file_name(each.id)}", changed.get(each.day, ())) for each in copies)
        parts += Part.grouped(self._files.scratch, listed)

        if files := [file for file in archive.files(self._connection) if first <= file.day <= last]:
            parts += Part.grouped(archive.place(self._connection), ((file.path, file.deleted) for file in files))
        return parts

    def _fetch(self, ids: Iterable[int], columns: Sequence[str]) -> None:
        lacking = defaultdict(list)
        for copy_id in ids:
            lacking[frozenset(columns) - self._fetched[copy_id]].append(copy_id)
            self._fetched[copy_id].update(columns)
        for names, some in lacking.items():
            if names:
                with self._local.scratch.failing("write"):
                    fetching.fetch(self._connection, some, names, self._folder)
                for copy_id in some:
                    self._shared(self._folder / fetching.file_name(copy_id))

    def _define_derived(self, table: str, name: str, rows: str) -> None:
        """Defines a table of parties or categories. Their rule is in the database, so the distinct names go there."""
        inputs = DERIVED[name]
        known = " AND ".join(f"{each} IS NOT NULL" for each in inputs)
        distinct = f"SELECT DISTINCT * FROM (SELECT {', '.join(inputs)} FROM {rows}) AS named WHERE {known}"
        asked = [] if name == "category" and not self.has_trackers() else self.fetch(distinct)
        portions = (asked[at : at + _NAMES_AT_ONCE] for at in range(0, len(asked), _NAMES_AT_ONCE))
        queries = (self._database.derived(name, some) for some in portions)
        self._define(table, (*inputs, name), [self._stored(queries, (*inputs, name))])

    def _stored(self, queries: Iterable[str], columns: Sequence[str]) -> Part:
        """Writes the database's answers to a new file in the scratch folder."""
        path = self._folder / f"{next(self._numbers)}.csv"
        with self._local.scratch.failing("write"), path.open("wb") as file:
            file.write(f"{','.join(columns)}\n".encode())
            for query in queries:
                with closing(reading.csv_lines(self._connection, query)) as lines:
                    file.writelines(lines)
        return Part(self._files.scratch, [self._shared(self._local.to_parquet(path, columns))])

    def _shared(self, path: Path) -> str:
        """Puts a local file where the engine for files can read it, and returns its name in that scratch folder."""
        name = f"{self._folder.name}/{path.name}"
        if self._files is not self._local:
            with path.open("rb") as file:
                self._files.scratch.write(name, file)
        return name

    def expression(self, name: str) -> str:
        return self._files.expression(name)

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return self._files.percentiles(value, fractions)

    def live(self) -> Postgres:
        return self._database

    def credits(self) -> list[str]:
        return self._database.credits()

    def has_trackers(self) -> bool:
        return self._database.has_trackers()

    def versions(self) -> dict[str, str]:
        return self._database.versions() | self._files.versions()
