"""Reads the flat table from a Parquet file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pingless.exchange.cells import Rows, plain
from pingless.exchange.layout import Layout

_BATCH_ROWS = 50_000
_BUFFER_BYTES = 1 << 20


class ParquetFile:
    is_text = False
    own_device: str | None = None

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path = path
        schema = pq.read_schema(path)
        self.titles: Mapping[str, str] = {
            name: schema.names[place] for name, place in layout.require(schema.names).items()
        }
        for title in self.titles.values():
            if pa.types.is_nested(kind := schema.field(title).type) or pa.types.is_duration(kind):
                raise ValueError(f"its column {title} is of type {kind}, and must be text, a number or a time")

    def read(self) -> Iterator[Rows]:
        done = 0
        # Without these settings, Arrow holds a whole row group in memory.
        with pq.ParquetFile(self._path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=sorted({*self.titles.values()}), use_threads=False):
                # A stored dictionary has the whole row group's values, which each batch would then read again.
                columns = {name: plain(batch.column(title)) for name, title in self.titles.items()}
                yield Rows(columns, np.arange(done, done + batch.num_rows))
                done += batch.num_rows

    def place(self, position: int) -> str:
        return f"row {position + 1}"
