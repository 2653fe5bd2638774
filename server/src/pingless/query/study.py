"""A study's data, as the library's functions take it."""

import atexit
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.engines import Engine
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.live import Live
from pingless.query.engines.parquet import FileEngine
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.values import checked
from pingless.record.columns import MEASUREMENT_COLUMNS, SESSION_COLUMNS, type_of
from pingless.storage.database import Database

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import SparkSession


class Study:
    """A study's data, from `open_study`. It only reads, and serves one thread at a time."""

    def __init__(self, engine: Engine, resources: ExitStack | None = None) -> None:
        self.engine = engine
        self._resources = resources or ExitStack()

    @classmethod
    def of(cls, database: Database, *, spark: "str | SparkSession | None" = None, scratch: str | None = None) -> Self:
        """The study in a database that is already open, with its archive. `open_study` explains the other two."""
        with ExitStack() as resources:
            files = resources.enter_context(file_engine(spark, scratch))
            local = files if isinstance(files, DuckDB) else resources.enter_context(closing(DuckDB()))
            return cls(resources.enter_context(closing(Live(database, files, local))), resources.pop_all())

    def instant(self) -> AbstractContextManager[object]:
        """Every figure computed inside this context sees the same data, whatever is uploaded or deleted meanwhile."""
        return self.engine.instant()

    @contextmanager
    def counting(self) -> Iterator[None]:
        """An instant in which every figure rests on the devices that count, as findings and reports always do.

        New devices and those set aside are left out. Unattested ones that share a network block are one device.
        """
        before, self.engine.is_counting = self.engine.is_counting, True
        try:
            with self.instant():
                yield
        finally:
            self.engine.is_counting = before

    def sources(self) -> dict[str, int]:
        """How many devices there are from each source: `agent`, `import`, `atlas` or `synthetic`."""
        return dict(self.engine.sources())

    @property
    def synthetic(self) -> bool:
        """Whether any of the data was simulated."""
        return "synthetic" in self.sources()

    def credits(self) -> list[str]:
        """The attributions to show wherever the names of ISPs, hosting networks or countries are shown."""
        return self.engine.credits()

    def rows(self, columns: Sequence[str], where: Filter = EVERYTHING) -> Generator["pa.RecordBatch"]:
        """Streams the selected records, transfers too, in no order. A column is a stored one or a dimension."""
        checked(name for name in columns if name not in (*MEASUREMENT_COLUMNS, *SESSION_COLUMNS))
        query = selection.records(self.engine, columns, where)
        return self.engine.stream(query, {name: type_of(name) for name in columns})

    def device_sources(self) -> dict[int, str]:
        return self.engine.remembered(
            "device sources", lambda: dict(self.engine.fetch("SELECT id, source FROM devices"))
        )

    def close(self) -> None:
        """Stops a private database that nothing else uses. This also happens when the program ends."""
        atexit.unregister(self.close)
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def file_engine(spark: "str | SparkSession | None", scratch: str | None) -> closing[FileEngine]:
    """Starts the engine that reads Parquet files: DuckDB, unless Spark is asked for."""
    if not spark:
        return closing(DuckDB())
    if not (find_spec("pyspark") and find_spec("sqlglot")):
        raise PinglessError("Spark is not installed: run `pip install pyspark sqlglot`, or in a clone `make extras`")

    from pingless.query.engines.spark import Spark

    return closing(Spark(spark, scratch))
