"""Writes a study's attempts as the flat table."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from pingless.deletion.leavers import copy_without_leavers
from pingless.exchange.columns import COLUMNS, UNKNOWN_RESOLVER
from pingless.files.atomic import replacing
from pingless.files.tables import check_name, reporting, write_as
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.record.columns import arrow_schema, type_of


def export_file(
    study: Study, path: Path | str, where: Filter | None = None, progress: Callable[[int], None] = lambda _: None
) -> int:
    """Writes the selected attempts, in no order, to a .csv or .parquet file. Returns how many there were.

    A device that withdraws before the file is there is not in it.
    """
    target, schema = Path(path), arrow_schema({name: type_of(name) for name in COLUMNS})
    check_name(target)

    def write(file: BinaryIO) -> int:
        with closing(study.rows(list(COLUMNS), where or Filter(kind=None))) as batches:
            return write_as(target, file, schema, reporting(_with_resolvers(batches), progress))

    return copy_without_leavers(target, replacing, write, instant=study.instant, fetch=study.engine.fetch)


def _with_resolvers(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Writes an unknown DNS resolver explicitly, or an import would derive one from the resolver's scope."""
    for batch in batches:
        named = pc.coalesce(batch["resolver"], pc.if_else(pc.equal(batch["kind"], "dns"), UNKNOWN_RESOLVER, None))
        yield batch.set_column(batch.schema.get_field_index("resolver"), "resolver", named)
