"""Writes a study's attempts as the flat table."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pingless.analysis import Filter, Study
from pingless.analysis._columns import type_of
from pingless.analysis._engine import arrow_schema
from pingless.exchange.columns import COLUMNS, UNKNOWN_RESOLVER
from pingless.exchange.writing import write_table


def export_file(study: Study, path: Path | str, where: Filter | None = None) -> int:
    """Writes the selected attempts, in no order, to a .csv or .parquet file. Returns how many there were."""
    schema = arrow_schema({name: type_of(name) for name in COLUMNS})
    with closing(study.rows(list(COLUMNS), where or Filter(kind=None))) as batches:
        return write_table(Path(path), schema, _with_resolvers(batches))


def _with_resolvers(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """An import works an empty cell out from the resolver's scope."""
    for batch in batches:
        named = pc.coalesce(batch["resolver"], pc.if_else(pc.equal(batch["kind"], "dns"), UNKNOWN_RESOLVER, None))
        yield batch.set_column(batch.schema.get_field_index("resolver"), "resolver", named)
