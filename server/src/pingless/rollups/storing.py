"""Replaces some parts' stored figures, in one transaction."""

from collections.abc import Sequence
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from pingless.rollups.scopes import Scopes
from pingless.storage.bulk import as_binary_copy
from pingless.storage.devices import HELD

_CHOICES = pa.schema(
    {"part_id": pa.int64(), "device_id": pa.int32(), "scope": pa.int32()}
    | dict.fromkeys(("period", "country", "network", "radio"), pa.string())
)
_UPDATE_PARTS = """
    UPDATE rollup_parts AS part SET is_stale = false, rows = new.rows, first_day = new.first_day
    FROM unnest(%(ids)s::bigint[], %(rows)s::bigint[], %(days)s::date[]) AS new (id, rows, first_day)
    WHERE part.id = new.id AND part.id = ANY(%(ids)s::bigint[])
"""


def store(connection: psycopg.Connection[Any], scopes: Scopes, medians: Sequence[pa.RecordBatch]) -> None:
    """Passes over the parts of devices that have been deleted meanwhile, or are being deleted."""
    choices = pa.record_batch(list(zip(*scopes.choices, strict=True)) or [()] * len(_CHOICES), _CHOICES)
    with connection.transaction():
        # After a crash the parts are merely stale again. And the planner has no statistics of a first refresh's rows.
        connection.execute("SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
        found = connection.execute(
            f"SELECT id FROM rollup_parts WHERE id = ANY(%s::bigint[]) AND {HELD}", [scopes.part_ids.tolist()]
        )
        held = {part for (part,) in found}
        kept = [part for part in scopes.extents if part in held]
        connection.execute("DELETE FROM rollup_parts WHERE id = ANY(%s::bigint[])", [list(held - {*kept})])
        rows, days = ([scopes.extents[part][n] for part in kept] for n in (0, 1))
        connection.execute(_UPDATE_PARTS, {"ids": kept, "rows": rows, "days": days})
        for table, batches in (("rollup_choices", [choices]), ("rollup_medians", medians)):
            connection.execute(f"DELETE FROM {table} WHERE part_id = ANY(%s::bigint[])", [kept])
            if len(kept) < len(scopes.extents):
                wanted = pa.array(kept, pa.int64())
                _copy(connection, table, [batch.filter(pc.is_in(batch["part_id"], wanted)) for batch in batches])
            elif kept:
                _copy(connection, table, batches)


def _copy(connection: psycopg.Connection[Any], table: str, batches: Sequence[pa.RecordBatch]) -> None:
    if batches:
        statement = f"COPY {table} ({', '.join(batches[0].column_names)}) FROM STDIN (FORMAT binary)"
        with connection.cursor().copy(statement) as copy:
            for piece in as_binary_copy(batches[0].schema, batches):
                copy.write(piece)
