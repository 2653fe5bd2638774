"""Puts what queries need of the database, as it is at one instant, into files that an engine can read."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from datetime import date
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from pingless import archive
from pingless.columnar import fetching, weeks
from pingless.columnar.weeks import Week
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.parquet import FileEngine, Part
from pingless.query.engines.postgres import Postgres
from pingless.storage import reading
from pingless.storage.database import Database


class Staging:
    """A transaction and a scratch folder, which last until each of their users has let go.

    `files` is the engine that will read. `local` turns the database's rows into files, and may be the same engine.
    """

    def __init__(self, database: Database, files: FileEngine, local: DuckDB) -> None:
        self.database, self._files, self._local = Postgres(database), files, local
        self.users = 0
        self._fetched: dict[int, set[str]] = defaultdict(set)
        self._folder = Path(local.scratch.path(uuid4().hex))
        with ExitStack() as resources:
            self.connection = resources.enter_context(self.database.instant())
            with local.scratch.failing("write"):
                self._folder.mkdir()
            resources.callback(shutil.rmtree, self._folder, ignore_errors=True)
            if files is not local:
                resources.callback(files.scratch.remove_folder, self._folder.name)
            self.close = resources.pop_all().close

    @cached_property
    def weeks(self) -> list[Week]:
        return weeks.weeks(self.connection)

    def measured(self, first: date, last: date, columns: Sequence[str]) -> list[Part]:
        """At least the period's attempts: those that have no copy yet, the copies, and the archive's."""
        some = [week for week in self.weeks if week.chunk.first_day <= last and first <= week.chunk.last_day]
        with weeks.by_index(self.connection):
            uncopied = f"SELECT {reading.selected(columns)} FROM {weeks.uncopied_rows(self.connection, some)}"
            parts = [self.stored([uncopied], columns)]

        changed = {week.chunk.name: week.changed for week in some}
        copies = fetching.copies(self.connection, changed, first, last)
        self._fetch([copy.id for copy in copies], columns)
        listed = {self._name(fetching.file_name(each.id)): changed[each.chunk].get(each.day, ()) for each in copies}
        parts += Part.grouped(self._files.scratch, listed.items())

        if files := [file for file in archive.files(self.connection) if first <= file.day <= last]:
            parts += Part.grouped(archive.place(self.connection), ((file.path, file.deleted) for file in files))
        return parts

    def _fetch(self, ids: Iterable[int], columns: Sequence[str]) -> None:
        lacking = defaultdict(list)
        for copy_id in ids:
            if names := frozenset(columns) - self._fetched[copy_id]:
                lacking[names].append(copy_id)
        for names, some in lacking.items():
            with self._local.scratch.failing("write"):
                fetching.fetch(self.connection, some, names, self._folder)
            for copy_id in some:
                self._share(self._folder / fetching.file_name(copy_id))
                self._fetched[copy_id] |= names

    def stored(self, queries: Iterable[str], columns: Sequence[str]) -> Part:
        """Writes the database's answers to a new file."""
        path = self._folder / f"{uuid4().hex}.csv"
        with self._local.scratch.failing("write"), path.open("wb") as file:
            file.write(f"{','.join(columns)}\n".encode())
            for query in queries:
                with closing(reading.csv_lines(self.connection, query)) as lines:
                    file.writelines(lines)
        self._share(path := self._local.to_parquet(path, columns))
        return Part(self._files.scratch, [self._name(path.name)])

    def _share(self, path: Path) -> None:
        if self._files is not self._local:
            with path.open("rb") as file:
                self._files.scratch.write(self._name(path.name), file)

    def _name(self, file_name: str) -> str:
        return f"{self._folder.name}/{file_name}"
