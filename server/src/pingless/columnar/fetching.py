"""Fetches some columns of the copies into local files."""

from collections.abc import Collection
from datetime import date
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

_COPIES = "SELECT id, chunk, day FROM column_copies WHERE chunk = ANY(%s) AND day BETWEEN %s AND %s ORDER BY day, id"
_PIECES = """
    SELECT id, start, substring(content FROM start + 1 FOR length)
    FROM column_copies, unnest(%s::text[]) AS name,
        LATERAL (SELECT span[0]::integer, span[1]::integer FROM jsonb_array_elements(spans -> name) AS span)
            AS piece (start, length)
    WHERE id = ANY(%s::bigint[])
"""

_Connection = psycopg.Connection[Any]


class Copy(NamedTuple):
    id: int
    chunk: str
    day: date


def copies(connection: _Connection, chunks: Collection[str], first: date, last: date) -> list[Copy]:
    return [Copy(*row) for row in connection.execute(_COPIES, [list(chunks), first, last])]


def file_name(copy_id: int) -> str:
    return f"copy-{copy_id}.parquet"


def fetch(connection: _Connection, ids: Collection[int], columns: Collection[str], folder: Path) -> None:
    """Writes those columns of the copies into files in the folder, or adds them to the files that are there.

    The other columns are left as holes. A Parquet reader goes by the footer, and reads only the columns that it needs.
    """
    with connection.cursor(binary=True) as cursor:
        for copy_id, pieces in groupby(cursor.stream(_PIECES, [["", *columns], list(ids)]), itemgetter(0)):
            path = folder / file_name(copy_id)
            with path.open("r+b" if path.exists() else "wb") as file:
                for _, start, content in pieces:
                    file.seek(start)
                    file.write(content)
