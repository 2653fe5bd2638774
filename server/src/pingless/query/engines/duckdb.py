"""DuckDB as the engine for files."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import duckdb

from pingless.errors import PinglessError, first_line
from pingless.files.places import Place
from pingless.files.scratch import scratch_folder
from pingless.query.engines.parquet import FileEngine, Part
from pingless.record.columns import Columns, arrow_schema, type_of

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_ROWS = 1 << 16
_TUPLES_AT_ONCE = 2048
# Past this, sorts and groups go to a temporary folder.
_MEMORY_LIMIT = "1400MB"
_POSTGRES_CSV = r"""
    auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', new_line = '\n',
    allow_quoted_nulls = false
"""

_T = TypeVar("_T")


class DuckDB(FileEngine):
    def __init__(self) -> None:
        self._resources = ExitStack()
        folder = self._resources.enter_context(scratch_folder())
        self.scratch = Place(folder)
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(folder),
                "preserve_insertion_order": False,
                # A file may gain columns between two queries, and the system has a cache of its own.
                "enable_external_file_cache": False,
            }
        )
        self._resources.callback(self._connection.close)
        with _translated():
            ((self._own_limit,),) = self._connection.execute("SELECT current_setting('memory_limit')").fetchall()
            self._connection.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")

    def define(self, table: str, columns: Sequence[str], parts: Sequence[Part]) -> None:
        with _translated():
            selected = [f"SELECT * FROM {self._read(part, columns)} WHERE {part.condition}" for part in parts]
            self._connection.execute(f"CREATE OR REPLACE VIEW {table} AS {' UNION ALL '.join(selected)}")

    def _read(self, part: Part, columns: Sequence[str]) -> str:
        paths = list(map(part.place.path, part.names))
        if part.place.scheme:
            # DuckDB's own client for object stores is an extension, which it would have to download.
            from pingless.query.engines.stores import Store

            if not self._connection.filesystem_is_registered(Store.protocol):
                self._connection.register_filesystem(Store(part.place.filesystem))
            paths = [f"{Store.protocol}://{path}" for path in paths]
        # With a schema, a column that a file lacks is null. `union_by_name` would open every file for every query.
        schema = ", ".join(map(_schema_entry, columns))
        return f"read_parquet({self._files(paths)}, schema = MAP {{{schema}}})"

    def _files(self, paths: Sequence[str]) -> str:
        """The arguments that name files. DuckDB reads a path as a pattern, and a folder like `day=1` as a column."""
        patterns = [self.quoted(re.sub(r"[*?[]", r"[\g<0>]", path)) for path in paths]
        return f"[{', '.join(patterns)}], hive_partitioning = false"

    def to_parquet(self, path: Path, columns: Sequence[str]) -> Path:
        """Replaces a CSV file from PostgreSQL, which has a header, with a Parquet file. Returns its path."""
        types, parquet = {name: _sql_type(name) for name in columns}, path.with_suffix(".parquet")
        rows = f"read_csv({self._files([path.as_posix()])}, columns = {types}, {_POSTGRES_CSV})"
        self.fetch(f"COPY (FROM {rows}) TO {self.quoted(parquet.as_posix())}")
        path.unlink()
        return parquet

    def close(self) -> None:
        self._resources.close()

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        return self._connection.cursor().execute("SET enable_progress_bar = false")

    def _within_memory(self, run: Callable[[], _T]) -> _T:
        """Runs a query, and again with DuckDB's default limit if ours is too low: exact quantiles cannot spill."""
        try:
            return run()
        except duckdb.OutOfMemoryException:
            self._connection.execute(f"SET memory_limit = '{self._own_limit}'")
            return run()

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        with _translated(), self._cursor() as cursor:
            rows = self._within_memory(lambda: cursor.execute(query).fetchmany(_TUPLES_AT_ONCE))
            while rows:
                yield from rows
                rows = cursor.fetchmany(_TUPLES_AT_ONCE)

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        schema = arrow_schema(columns)
        with _translated(), self._cursor() as cursor:
            reader: pa.RecordBatchReader = self._within_memory(lambda: cursor.sql(query).to_arrow_reader(_BATCH_ROWS))
            for batch in reader:
                yield batch.rename_columns(schema.names).cast(schema)

    @contextmanager
    def holding(self, query: str) -> Iterator[str]:
        path = Path(self.scratch.path(uuid4().hex))
        try:
            # A file is as quick to query as a table in memory, and is a sixth of the size.
            self.fetch(f"COPY ({query}) TO {self.quoted(path.as_posix())} (FORMAT parquet, COMPRESSION uncompressed)")
            yield f"read_parquet({self._files([path.as_posix()])})"
        finally:
            path.unlink(missing_ok=True)

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return f"quantile_cont({value}, {list(fractions)}::double[])"


def _sql_type(column: str) -> str:
    return "timestamptz" if type_of(column) == "timestamp" else type_of(column)


def _schema_entry(column: str) -> str:
    return f"'{column}': {{name: '{column}', type: '{_sql_type(column)}', default_value: NULL}}"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise PinglessError(f"DuckDB failed: {first_line(error)}") from error
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise
