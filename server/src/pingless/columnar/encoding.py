"""The Parquet form of a day's attempts, which is the same for a copy in the database and a file in the archive."""

import io
from collections import defaultdict
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from pingless.errors import PinglessError
from pingless.files.tables import parquet_options

# Rows are in order of device, so a reader that wants a few devices skips most groups.
_GROUP_ROWS = 1 << 17
_MAGIC_BYTES = 4


def encoded(table: pa.Table) -> bytes:
    """The table as a file, which has been read back: it may become the only form in which the rows are kept."""
    content = io.BytesIO()
    parquet.write_table(table, content, _GROUP_ROWS, write_page_checksum=True, **parquet_options(table.schema))
    if not decoded(content.getvalue()).equals(table):
        raise PinglessError("a Parquet file does not read back as it was written, so its rows stay where they are")
    return content.getvalue()


def decoded(content: bytes) -> pa.Table:
    return parquet.ParquetFile(pa.BufferReader(content)).read()


def without_devices(content: bytes, device_ids: Collection[int]) -> pa.Table:
    table = decoded(content)
    return table.filter(pc.invert(pc.is_in(table["device_id"], pa.array(device_ids, pa.int32()))))


def spans(content: bytes) -> dict[str, list[tuple[int, int]]]:
    """The start and length of each part of the file, by column. Its head and its footer are under the empty name."""
    metadata = parquet.read_metadata(pa.BufferReader(content))
    found, end = defaultdict(list), _MAGIC_BYTES
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            start = column.dictionary_page_offset or column.data_page_offset
            found[column.path_in_schema].append((start, column.total_compressed_size))
            end = start + column.total_compressed_size
    return {"": [(0, _MAGIC_BYTES), (end, len(content) - end)], **found}
