"""Which look-up files have named the stored rows, so that any output can give the credit their licences ask for."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from pingless.geoip import Source
from pingless.storage.pool import Connection

# The credit for every edition that was ever used, since its names stay in the rows.
ATTRIBUTIONS = "SELECT DISTINCT attribution FROM lookup_sources WHERE attribution <> '' ORDER BY 1"
_RECORD = """
INSERT INTO lookup_sources (edition, kind, built_at, attribution) VALUES (%s, %s, %s, %s)
ON CONFLICT (edition) DO UPDATE SET built_at = excluded.built_at, attribution = excluded.attribution, loaded_at = now()
"""


def record(connection: psycopg.Connection[Any], sources: Iterable[Source]) -> None:
    for source in sources:
        connection.execute(_RECORD, _values(source))


async def record_async(connection: Connection, sources: Iterable[Source]) -> None:
    for source in sources:
        await connection.execute(_RECORD, _values(source))


def attributions(connection: psycopg.Connection[Any]) -> list[str]:
    return [text for (text,) in connection.cursor(row_factory=tuple_row).execute(ATTRIBUTIONS)]


def newest(connection: psycopg.Connection[Any]) -> dict[str, tuple[str, datetime]]:
    """For each kind, the edition that was loaded last and when it was built."""
    query = "SELECT kind, edition, built_at FROM lookup_sources ORDER BY loaded_at"
    rows = connection.cursor(row_factory=tuple_row).execute(query)
    return {kind: (edition, built_at) for kind, edition, built_at in rows}


def _values(source: Source) -> tuple[object, ...]:
    return source.edition, source.kind, source.built_at, source.attribution
