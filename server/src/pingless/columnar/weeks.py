"""Says which of a week's rows are in its copies, and which must still be read from `measurements`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, NamedTuple

import psycopg
from psycopg import sql

from pingless.storage.chunks import CHUNKS, Chunk

_IS_ORPHAN = f"chunk NOT IN (SELECT chunk_name FROM ({CHUNKS}) AS chunks)"
# Drops what is left of chunks that have been dropped.
DROP_ORPHANS = f"""
    WITH changes AS (DELETE FROM changed_days WHERE {_IS_ORPHAN}) DELETE FROM copied_weeks WHERE {_IS_ORPHAN}
"""
# Drops whatever may hold a deleted row. The lock waits for those who are writing copies from an earlier snapshot.
DROP_OUTDATED = f"""
    LOCK copied_weeks IN EXCLUSIVE MODE;
    WITH changes AS (DELETE FROM changed_days RETURNING chunk)
    DELETE FROM copied_weeks WHERE {_IS_ORPHAN} OR chunk IN (SELECT chunk FROM changes)
"""
# Clears this transaction's changes to weeks that have no copies. It fails at once if some may be about to get them.
CLEAR_NEEDLESS_CHANGES = """
    LOCK copied_weeks IN SHARE MODE NOWAIT;
    DELETE FROM changed_days WHERE change = pg_current_xact_id() AND chunk NOT IN (SELECT chunk FROM copied_weeks)
"""
# The rows of each copy that holds deleted or changed ones, and since when it has.
OUTDATED_COPIES = """
    SELECT rows, min(noted_at) FROM column_copies JOIN changed_days USING (chunk, day)
    WHERE device_id = ANY(device_ids) GROUP BY id
"""
_CHANGES = "SELECT chunk, day, array_agg(DISTINCT device_id) FROM changed_days GROUP BY chunk, day"
_WEEKS = f"SELECT chunks.*, through FROM ({CHUNKS}) AS chunks LEFT JOIN copied_weeks ON chunk = chunk_name ORDER BY 3"
NONE_COPIED = -1

_Connection = psycopg.Connection[Any]


class Week(NamedTuple):
    chunk: Chunk
    # The copies cover the rows up to this serial.
    through: int
    # For each day, the devices whose rows have changed since they were copied.
    changed: Mapping[date, Sequence[int]]

    @property
    def has_copies(self) -> bool:
        return self.through != NONE_COPIED


def weeks(connection: _Connection) -> list[Week]:
    changed: dict[str, dict[date, list[int]]] = defaultdict(dict)
    for name, day, devices in connection.execute(_CHANGES):
        changed[name][day] = devices
    chunks = {Chunk(*chunk): through for *chunk, through in connection.execute(_WEEKS)}
    return [
        Week(chunk, NONE_COPIED if through is None else through, changed[chunk.name])
        for chunk, through in chunks.items()
    ]


def week_of(connection: _Connection, chunk: Chunk) -> Week | None:
    """None if the chunk has been dropped."""
    return next((week for week in weeks(connection) if week.chunk == chunk), None)


def uncopied_rows(connection: _Connection, some: Iterable[Week]) -> str:
    """The SQL of a table of the weeks' rows that their copies lack or have in an old form. Read it `by_index`."""
    queries = []
    for week in some:
        table = week.chunk.table.as_string(connection)
        if not week.has_copies:
            queries.append(f"SELECT * FROM {table}")
            continue
        queries.append(f"SELECT * FROM {table} WHERE serial > {week.through}")
        if week.changed:
            changes = f"FROM changed_days WHERE chunk = {sql.quote(week.chunk.name, connection)}"
            queries.append(f"""
                SELECT * FROM {table}
                WHERE device_id = ANY(ARRAY(SELECT DISTINCT device_id {changes})) AND serial + 0 <= {week.through}
                  AND ((time AT TIME ZONE 'UTC')::date, device_id) IN (SELECT day, device_id {changes})
            """)
    return f"({' UNION ALL '.join(queries) or 'SELECT * FROM measurements LIMIT 0'}) AS uncopied"


@contextmanager
def by_index(connection: _Connection) -> Iterator[None]:
    """Makes PostgreSQL use an index wherever it has one. It lacks the statistics of fresh rows to choose by."""
    connection.execute("SET LOCAL enable_seqscan = off")
    yield
    connection.execute("SET LOCAL enable_seqscan = on")


def count_uncopied(connection: _Connection, some: Iterable[Week], most: int | None = None) -> int:
    """Counts the weeks' uncopied rows, up to `most`."""
    with by_index(connection):
        ((rows,),) = connection.execute(
            f"SELECT count(*) FROM (SELECT FROM {uncopied_rows(connection, some)} LIMIT {most or 'ALL'}) AS counted"
        )
    return int(rows)
