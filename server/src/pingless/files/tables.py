"""Writes batches of rows as CSV or Parquet, whichever the file's name asks for."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow.parquet import ParquetWriter

from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.spreadsheets import to_cell

_T = TypeVar("_T")
_remembered_cell = lru_cache(1 << 18)(to_cell)


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise PinglessError(f"the name {path} must end in .csv or .parquet")


def write_table(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Writes the batches to `path` atomically, and returns how many rows they had."""
    check_name(path)
    with replacing(path) as file:
        return write_as(path, file, schema, batches)


def write_as(path: Path, file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Writes the batches to `file`, in the format that the name `path` asks for."""
    return (_write_csv if path.suffix.lower() == ".csv" else write_parquet)(file, schema, batches)


def reporting(batches: Iterable[pa.RecordBatch], progress: Callable[[int], None]) -> Iterator[pa.RecordBatch]:
    """Passes the batches on, and tells `progress` their rows so far."""
    rows = 0
    for batch in batches:
        yield batch
        progress(rows := rows + batch.num_rows)


def _write_csv(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    rows = 0
    file.write(f"{','.join(schema.names)}\n".encode())
    for batch, lines in _in_threads(_as_csv, batches, threads=2):
        file.write(lines)
        rows += batch.num_rows
    return rows


def _as_csv(batch: pa.RecordBatch) -> pa.Buffer:
    cells = pa.RecordBatch.from_arrays([*map(_cells, batch.columns)], batch.schema.names)
    lines = pa.BufferOutputStream()
    pyarrow.csv.write_csv(cells, lines, pyarrow.csv.WriteOptions(include_header=False))
    return lines.getvalue()


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring(column.cast(pa.timestamp("us")).cast(pa.string()), ".000000", "")
        return pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")
    if pa.types.is_string(column.type):
        coded = column.dictionary_encode()
        names = coded.dictionary.to_pylist()
        if (cells := [*map(_remembered_cell, names)]) != names:
            return pa.array(cells, pa.string()).take(coded.indices)
    return column


def write_parquet(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Writes the batches as Parquet, and returns how many rows they had."""
    with ParquetWriter(file, schema, **parquet_options(schema)) as writer:
        return sum(batch.num_rows for batch, _ in _in_threads(writer.write_batch, batches, threads=1))


def parquet_options(schema: pa.Schema) -> dict[str, Any]:
    """Times seldom repeat, so they get no dictionary. Only they and the devices are in an order worth noting."""
    varied = {field.name for field in schema if pa.types.is_timestamp(field.type) or pa.types.is_floating(field.type)}
    return {
        "compression": "zstd",
        "use_dictionary": [name for name in schema.names if name not in varied],
        "write_statistics": [name for name in schema.names if name in ("time", "device_id")],
    }


def _in_threads(
    work: Callable[[pa.RecordBatch], _T], batches: Iterable[pa.RecordBatch], threads: int
) -> Generator[tuple[pa.RecordBatch, _T]]:
    """Works on each batch while the next ones are read, with only a few in memory. The results keep their order."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[tuple[pa.RecordBatch, Future[_T]]] = deque()
        for batch in batches:
            started.append((batch, pool.submit(work, batch)))
            if len(started) > threads:
                done, result = started.popleft()
                yield done, result.result()
        for done, result in started:
            yield done, result.result()
