"""Writes batches of rows as CSV or Parquet, whichever the file's name asks for."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow.parquet import ParquetWriter

from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.spreadsheets import to_cell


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


def _write_csv(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    rows = 0
    file.write(f"{','.join(schema.names)}\n".encode())
    for batch in batches:
        cells = pa.RecordBatch.from_arrays([_cells(column) for column in batch.columns], schema.names)
        pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False))
        rows += batch.num_rows
    return rows


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring(column.cast(pa.timestamp("us")).cast(pa.string()), ".000000", "")
        return pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")
    if pa.types.is_string(column.type):
        coded = column.dictionary_encode()
        return pa.array(map(to_cell, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return column


def write_parquet(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Writes the batches as Parquet, and returns how many rows they had."""
    rows = 0
    with ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += batch.num_rows
    return rows
