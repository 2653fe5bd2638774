"""Opens a study for reading, wherever it is kept."""

import atexit
import os
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pingless.analysis import _selection
from pingless.analysis._columns import MEASUREMENT_COLUMNS, SESSION_COLUMNS, checked, type_of
from pingless.analysis._engine import Engine
from pingless.analysis._filter import EVERYTHING, Filter
from pingless.analysis._postgres import Postgres
from pingless.errors import PinglessError
from pingless.storage import archive
from pingless.storage.database import Database, open_database

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import SparkSession

    from pingless.analysis._files import FileEngine


class Study:
    """A study's data, from `open_study`. It only reads, and serves one thread at a time."""

    def __init__(self, engine: Engine, resources: ExitStack | None = None) -> None:
        self._engine = engine
        self._resources = resources or ExitStack()

    @classmethod
    def of(cls, database: Database, *, spark: "str | SparkSession | None" = None, scratch: str | None = None) -> Self:
        """The study in a database that is already open, with its archive. `open_study` explains the other two."""
        with database.connect() as connection:
            if not spark and not archive.has_files(connection):
                return cls(Postgres(database))

        from pingless.analysis._archived import Archived

        resources = ExitStack()
        return cls(Archived(database, resources.enter_context(_file_engine(spark, scratch))), resources)

    def instant(self) -> AbstractContextManager[object]:
        """Every figure computed inside this context sees the same data, whatever is uploaded or deleted meanwhile."""
        return self._engine.instant()

    def sources(self) -> dict[str, int]:
        """How many devices there are from each source: `agent`, `import`, `atlas` or `synthetic`."""
        return dict(self._engine.sources())

    @property
    def synthetic(self) -> bool:
        """Whether any of the data was simulated."""
        return "synthetic" in self.sources()

    def credits(self) -> list[str]:
        """The attributions to show wherever the names of ISPs, hosting networks or countries are shown."""
        return self._engine.credits()

    def rows(self, columns: Sequence[str], where: Filter = EVERYTHING) -> Generator["pa.RecordBatch"]:
        """Streams the selected attempts, in no order. A column is a stored one, a dimension, or `device`, its name."""
        checked(name for name in columns if name not in (*MEASUREMENT_COLUMNS, *SESSION_COLUMNS, "device"))
        query = _selection.rows(self._engine, columns, where, every_source=True)
        return self._engine.stream(query, {name: type_of(name) for name in columns})

    def _device_sources(self) -> dict[int, str]:
        return dict(self._engine.fetch("SELECT id, source FROM devices"))

    def close(self) -> None:
        """Stops a private database that nothing else uses. This also happens when the program ends."""
        atexit.unregister(self.close)
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_study(
    data: str | Path | None = None,
    url: str | None = None,
    snapshot: str | Path | None = None,
    *,
    spark: "str | SparkSession | None" = None,
    scratch: str | None = None,
) -> Study:
    """The private database in the folder `data`, the database at `url`, or the snapshot in the folder `snapshot`.

    With no argument, PINGLESS_DATA, PINGLESS_DATABASE_URL or PINGLESS_SNAPSHOT says which, and failing those it is
    the private database in the default folder. A snapshot's checksums are verified first.

    DuckDB reads an archive or a snapshot, unless `spark` is a Spark master's URL or a session. Spark needs a `scratch`
    folder or URL that all its machines share. These two default to PINGLESS_SPARK and PINGLESS_SCRATCH, and
    `spark=""` does without.
    """
    spark = os.environ.get("PINGLESS_SPARK") if spark is None else spark
    scratch = scratch or os.environ.get("PINGLESS_SCRATCH")
    if data is None and url is None and snapshot is None:
        data, url, snapshot = (
            os.environ.get(f"PINGLESS_{name}") or None for name in ("DATA", "DATABASE_URL", "SNAPSHOT")
        )
    given = [place for place in (data, url, snapshot) if place is not None]
    if len(given) > 1 or "" in given:
        raise PinglessError("name one place for the study: a data folder, a database URL or a snapshot")
    with ExitStack() as resources:
        if snapshot:
            from pingless.analysis._snapshot import read_snapshot

            files = resources.enter_context(_file_engine(spark, scratch))
            read_snapshot(Path(snapshot).expanduser(), files)
            study = Study(files, resources.pop_all())
        else:
            database = resources.enter_context(open_database(Path(data).expanduser() if data else None, url))
            engine = resources.enter_context(Study.of(database, spark=spark, scratch=scratch))._engine
            study = Study(engine, resources.pop_all())
    atexit.register(study.close)
    return study


def _file_engine(spark: "str | SparkSession | None", scratch: str | None) -> "closing[FileEngine]":
    if not spark:
        from pingless.analysis._duckdb import DuckDB

        return closing(DuckDB())
    if not (find_spec("pyspark") and find_spec("sqlglot")):
        raise PinglessError("Spark is not installed: run `pip install pyspark sqlglot`, or in a clone `make extras`")

    from pingless.analysis._spark import Spark

    return closing(Spark(spark, scratch))
