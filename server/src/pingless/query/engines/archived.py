"""A study that is partly in its database and partly in its archive, read by an engine for files.

The engine reads the archive's files where they are. What a query needs of the database is copied to its scratch folder
first, and is copied again only when it has changed.
"""

import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date
from itertools import count
from typing import Any, NamedTuple

import psycopg
import pyarrow as pa

from pingless import archive
from pingless.errors import database_failure
from pingless.files.tables import write_parquet
from pingless.query.dimensions import DERIVED
from pingless.query.engines import Engine
from pingless.query.engines.parquet import FileEngine, Part
from pingless.query.engines.postgres import Postgres
from pingless.record.columns import TABLES, Columns, arrow_schema, type_of
from pingless.storage.chunks import CHUNKS, FINGERPRINT, Chunk
from pingless.storage.database import Database

_SMALL_TABLES = ("devices", "sessions", "coverage")
_NAMES_AT_ONCE = 100_000
# A notebook stays open for weeks, and no withdrawal reaches its copies.
_COPIES_LAST_S = 600


class _Copy(NamedTuple):
    name: str
    columns: Sequence[str]
    fingerprint: object


class Archived(Engine):
    def __init__(self, database: Database, files: FileEngine) -> None:
        self._database = Postgres(database, is_whole=False)
        self._files = files
        self._numbers = count()
        # What each name that has been put into a query stands for.
        self._periods: dict[str, tuple[date, date]] = {}
        self._derived: dict[str, tuple[str, str]] = {}
        # The copies of the database's rows, by table and condition.
        self._copies: dict[tuple[str, str], _Copy] = {}
        self._in_use = threading.Lock()
        self._expiry: threading.Timer | None = None
        # What follows is reset whenever an instant begins.
        self._entered = 0
        self._now = ExitStack()
        self._connection: psycopg.Connection[Any]
        self._fresh: set[tuple[str, str]] = set()
        self._defined: dict[str, Sequence[str]] = {}

    @contextmanager
    def instant(self) -> Iterator[None]:
        # Counted, since a stream may end before an instant that began while it was open.
        if not self._entered:
            with ExitStack() as now:
                now.enter_context(self._in_use)
                self._connection = now.enter_context(self._database.instant())
                self._now = now.pop_all()
            self._fresh, self._defined = set(), {}
        self._entered += 1
        try:
            yield
        except psycopg.Error as error:
            raise database_failure(error) from error
        finally:
            self._entered -= 1
            if not self._entered:
                self._now.close()

    def _expire_copies(self) -> None:
        with self._in_use:
            copies, self._copies, self._expiry = self._copies, {}, None
            for copy in copies.values():
                self._files.scratch.remove(copy.name)

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with self.instant():
            self._provide(query)
            return self._files.fetch(query)

    def stream(self, query: str, columns: Columns) -> Generator[pa.RecordBatch]:
        with self.instant():
            self._provide(query)
            yield from self._files.stream(query, columns)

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
        """Defines each table that the query names. A word that only looks like a name costs time and no more."""
        words = set(re.findall(r"\w+", query))
        # These come first, since their own queries define tables.
        for table in words & (self._derived.keys() - self._defined.keys()):
            self._define_derived(table, *self._derived[table])
        for table in words & {*self._periods, *_SMALL_TABLES}:
            columns = TABLES.get(table, TABLES["measurements"])
            if table in self._periods:
                words_so_far = {"device_id", *words, *self._defined.get(table, ())}
                columns = tuple(name for name in columns if name in words_so_far)
            if self._defined.get(table) != columns:
                parts = self._measured(table, columns) if table in self._periods else [self._copied(table, columns)]
                self._files.define(table, columns, parts)
                self._defined[table] = columns

    def _measured(self, table: str, columns: Sequence[str]) -> list[Part]:
        first, last = self._periods[table]
        parts = [
            self._copied("measurements", columns, chunk.condition)
            for chunk in map(Chunk._make, self._connection.execute(CHUNKS).fetchall())
            if chunk.start.astimezone(UTC).date() <= last and first < chunk.end.astimezone(UTC).date()
        ]
        alike = defaultdict(list)
        for file in archive.files(self._connection):
            if first <= file.day <= last:
                alike[tuple(file.deleted)].append(file.path)
        if alike:
            place = archive.place(self._connection)
            parts += [Part(place, names, deleted) for deleted, names in alike.items()]
        return parts or [self._copied("measurements", columns, "false")]

    def _copied(self, table: str, columns: Sequence[str], condition: str = "true") -> Part:
        key, rows = (table, condition), f"FROM {table} WHERE {condition}"
        copy = self._copies.get(key)
        fingerprint = copy and copy.fingerprint
        if key not in self._fresh:
            fingerprint = self._database.fetch(f"SELECT {FINGERPRINT} {rows}")
        if not copy or copy.fingerprint != fingerprint or not {*columns} <= {*copy.columns}:
            if copy:
                self._now.callback(self._files.scratch.remove, copy.name)
                # A second request for other columns is likely to be followed by a third, so all are copied now.
                columns = copy.columns if {*columns} <= {*copy.columns} else TABLES[table]
            query = f"SELECT {', '.join(map(self._database.expression, columns))} {rows}"
            copy = self._copies[key] = _Copy(self._stored([query], columns), columns, fingerprint)
        if not self._expiry:
            self._expiry = threading.Timer(_COPIES_LAST_S, self._expire_copies)
            self._expiry.daemon = True
            self._expiry.start()
        self._fresh.add(key)
        return Part(self._files.scratch, [copy.name])

    def _define_derived(self, table: str, name: str, rows: str) -> None:
        """Defines a table of parties or categories. Their rule is in the database, so the distinct names go there."""
        inputs = DERIVED[name]
        known = " AND ".join(f"{each} IS NOT NULL" for each in inputs)
        asked = self.fetch(f"SELECT DISTINCT * FROM (SELECT {', '.join(inputs)} FROM {rows}) AS named WHERE {known}")

        def query(some: list[tuple[str, ...]]) -> str:
            arrays = [f"ARRAY[{', '.join(map(self._database.quoted, each))}]" for each in zip(*some, strict=True)]
            return self._database.derived(name, f"unnest({', '.join(arrays)}) AS asked ({', '.join(inputs)})")

        queries = (query(asked[at : at + _NAMES_AT_ONCE]) for at in range(0, len(asked), _NAMES_AT_ONCE))
        columns = self._defined[table] = (*inputs, name)
        stored = self._stored(queries, columns)
        self._now.callback(self._files.scratch.remove, stored)
        self._files.define(table, columns, [Part(self._files.scratch, [stored])])

    def _stored(self, queries: Iterable[str], names: Sequence[str]) -> str:
        """Writes the database's answers to a new file in the scratch folder, and returns its name."""
        columns = {name: type_of(name) for name in names}
        name = f"{next(self._numbers)}.parquet"
        batches = (batch for query in queries for batch in self._database.stream(query, columns))
        with self._files.scratch.failing("write"), tempfile.TemporaryFile() as file, closing(batches):
            write_parquet(file, arrow_schema(columns), batches)
            file.seek(0)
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
