"""Apache Spark as the engine for files. sqlglot turns the library's SQL into Spark's."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import pyarrow as pa
import sqlglot
from py4j.protocol import Py4JError
from pyarrow import parquet
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from pingless.errors import PinglessError, first_line
from pingless.files.places import Place
from pingless.files.scratch import scratch_folder, scratch_in_store
from pingless.query.dimensions import UTC_TIME
from pingless.query.engines.parquet import FileEngine, Part
from pingless.record.columns import Columns, arrow_schema, type_of

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    # By default Spark would expand a name such as ${env:HOME}, and may skip files without saying so.
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
}


class Spark(FileEngine):
    """`cluster` is a master's URL or a session. The driver and every worker must reach `scratch` by that name."""

    def __init__(self, cluster: str | SparkSession, scratch: str | None) -> None:
        with ExitStack() as resources, _translated():
            shared = Place(scratch) if scratch else None
            if shared and shared.scheme:
                self.scratch = shared.inside(resources.enter_context(scratch_in_store(shared.url)))
            else:
                if shared:
                    shared.make()
                self.scratch = Place(resources.enter_context(scratch_folder(Path(shared.root) if shared else None)))
            if isinstance(cluster, str):
                cluster = _start(cluster, resources)
            # A new session keeps our tables and settings apart from the caller's.
            self._session = cluster.newSession()
            for setting, value in _SETTINGS.items():
                self._session.conf.set(setting, value)
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def define(self, table: str, columns: Sequence[str], parts: Sequence[Part]) -> None:
        schema = from_arrow_schema(arrow_schema({name: type_of(name) for name in columns}))

        def read(part: Part) -> DataFrame:
            # Hadoop reads a path as a pattern.
            paths = [re.sub(r"[][{}*?\\]", r"\\\g<0>", _url(part.place, name)) for name in part.names]
            return self._session.read.schema(schema).parquet(*paths).where(part.condition)

        with _translated():
            reduce(DataFrame.union, map(read, parts)).createOrReplaceTempView(table)

    def _named_frame(self, query: str) -> DataFrame:
        tree = sqlglot.parse_one(query, read="duckdb")
        for common in tree.find_all(sqlglot.exp.CTE):
            common.set("materialized", None)
        # Spark's brackets count from 0, and sqlglot allows for that only where it knows the type.
        for element in list(tree.find_all(sqlglot.exp.Bracket)):
            element.replace(sqlglot.exp.Anonymous(this="element_at", expressions=[element.this, *element.expressions]))
        return self._session.sql(tree.sql("spark"))

    def _frame(self, query: str) -> DataFrame:
        frame = self._named_frame(query)
        return frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        with _translated():
            yield from map(tuple, self._frame(query).toLocalIterator())

    def stream(self, query: str, columns: Columns) -> Generator[pa.RecordBatch]:
        """The workers write the result to the scratch folder, so that the driver never holds it whole."""
        schema, name = arrow_schema(columns), uuid4().hex
        self.scratch.make()
        try:
            with _translated():
                self._frame(query).write.parquet(_url(self.scratch, name))
            result = self.scratch.inside(name)
            for part in result.names():
                if part.endswith(".parquet"):
                    with result.failing("read"), result.filesystem.open_input_file(result.path(part)) as file:
                        for batch in parquet.ParquetFile(file).iter_batches():
                            yield batch.rename_columns(schema.names).cast(schema)
        finally:
            self.scratch.remove_folder(name)

    @contextmanager
    def holding(self, query: str) -> Iterator[str]:
        table = f"held_{uuid4().hex}"
        with _translated():
            self._named_frame(query).cache().createTempView(table)
        try:
            yield table
        finally:
            with _translated():
                self._session.catalog.dropTempView(table)

    def expression(self, name: str) -> str:
        local_time = "timestamp_micros(unix_micros(time) + utc_offset_min::bigint * 60000000)"
        if name == "local_hour":
            return f"hour({local_time})"
        if name == "local_weekday":
            return f"((dayofweek({local_time}) + 6) % 7 + 1)"
        return super().expression(name).replace(UTC_TIME, "time")

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return f"percentile({value}, [{', '.join(f'{fraction!r}::double' for fraction in fractions)}])"

    def versions(self) -> dict[str, str]:
        return {"spark": self._session.version}


def _start(master: str, resources: ExitStack) -> SparkSession:
    if running := SparkSession.getActiveSession():
        if running.conf.get("spark.master") != master:
            raise PinglessError(f"this program already has a Spark session on {running.conf.get('spark.master')}")
        return running
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise PinglessError("Spark needs Java 17 or later: install it, or set JAVA_HOME")
    # Spark's launcher finds its jars by asking this Python.
    os.environ.setdefault("PYSPARK_DRIVER_PYTHON", sys.executable)
    # No data frame of pandas' goes through Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    builder = SparkSession.builder.master(master).appName("pingless")
    # Spark's web page would show the queries, with their names, to the whole network.
    settings: dict[str, Any] = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    # What this machine shuffles is rows too. SPARK_LOCAL_DIRS, by which an operator names another disk, comes first.
    settings["spark.local.dir"] = str(resources.enter_context(scratch_folder()))
    session = builder.config(map=settings).getOrCreate()
    resources.callback(session.stop)
    # A failure comes back as an exception, and its trace in the log could quote a record.
    session.sparkContext.setLogLevel("OFF")
    PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
    return session


def _url(place: Place, name: str) -> str:
    """The file's URL, in the form that Hadoop takes."""
    if place.scheme.startswith("abfs"):
        return f"{urlsplit(place.url)._replace(query='').geturl()}/{name}"
    return f"{ {'': 'file', 's3': 's3a'}.get(place.scheme, place.scheme) }://{place.path(name)}"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        cause = getattr(error, "java_exception", None)
        raise PinglessError(f"Spark failed: {first_line(Exception(cause.toString()) if cause else error)}") from error
