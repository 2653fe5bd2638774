"""DuckDB as the engine for files."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
from fsspec.implementations.arrow import ArrowFSWrapper

from pingless.errors import PinglessError, first_line
from pingless.files.places import Place
from pingless.files.scratch import scratch_folder
from pingless.query.dimensions import UTC_TIME
from pingless.query.engines.parquet import FileEngine, Part
from pingless.record.columns import Columns, arrow_schema, type_of

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_ROWS = 1 << 16
# Past this, sorts and groups go to a temporary folder.
_MEMORY_LIMIT = "1400MB"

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
            if not self._connection.filesystem_is_registered(_Store.protocol):
                self._connection.register_filesystem(_Store(part.place.filesystem))
            paths = [f"{_Store.protocol}://{path}" for path in paths]
        # DuckDB reads a path as a pattern, and a folder such as `day=1` as a column.
        patterns = [self.quoted(re.sub(r"[*?[]", r"[\g<0>]", path)) for path in paths]
        # With a schema, a column that a file lacks is null. `union_by_name` would open every file for every query.
        schema = ", ".join(map(_schema_entry, columns))
        return f"read_parquet([{', '.join(patterns)}], hive_partitioning = false, schema = MAP {{{schema}}})"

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

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with _translated(), self._cursor() as cursor:
            return self._within_memory(lambda: cursor.execute(query).fetchall())

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        schema = arrow_schema(columns)
        with _translated(), self._cursor() as cursor:
            reader: pa.RecordBatchReader = self._within_memory(lambda: cursor.sql(query).to_arrow_reader(_BATCH_ROWS))
            for batch in reader:
                yield batch.rename_columns(schema.names).cast(schema)

    def expression(self, name: str) -> str:
        # Unlike AT TIME ZONE, this needs no calendar look-up for each row.
        return super().expression(name).replace(UTC_TIME, "make_timestamp(epoch_us(time))")

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return f"quantile_cont({value}, {list(fractions)}::double[])"


def _schema_entry(column: str) -> str:
    sql_type = "timestamptz" if type_of(column) == "timestamp" else type_of(column)
    return f"'{column}': {{name: '{column}', type: '{sql_type}', default_value: NULL}}"


class _Store(ArrowFSWrapper):  # type: ignore[misc]
    protocol = "store"

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.removeprefix(f"{cls.protocol}://")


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
