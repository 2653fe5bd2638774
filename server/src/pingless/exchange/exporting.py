"""Writes a study's attempts as the flat table."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from pingless.analysis import Filter, Study
from pingless.analysis._columns import type_of
from pingless.analysis._engine import arrow_schema
from pingless.exchange.columns import COLUMNS, UNKNOWN_RESOLVER
from pingless.exchange.writing import check_name, write_as
from pingless.files import replacing
from pingless.storage.leavers import copy_without_leavers


def export_file(study: Study, path: Path | str, where: Filter | None = None) -> int:
    """Writes the selected attempts, in no order, to a .csv or .parquet file. Returns how many there were.

    A device that withdraws before the file is there is not in it.
    """
    target, schema = Path(path), arrow_schema({name: type_of(name) for name in COLUMNS})
    check_name(target)

    def write(file: BinaryIO) -> int:
        with closing(study.rows(list(COLUMNS), where or Filter(kind=None))) as batches:
            return write_as(target, file, schema, _with_resolvers(batches))

    return copy_without_leavers(target, replacing, write, instant=study.instant, fetch=study._engine.fetch)


def _with_resolvers(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """An import works an empty cell out from the resolver's scope."""
    for batch in batches:
        named = pc.coalesce(batch["resolver"], pc.if_else(pc.equal(batch["kind"], "dns"), UNKNOWN_RESOLVER, None))
        yield batch.set_column(batch.schema.get_field_index("resolver"), "resolver", named)
