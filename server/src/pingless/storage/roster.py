"""Lists the study's devices for its operator, and finds them by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psycopg

from pingless.errors import PinglessError

FACTS = ("device", "source", "platform", "model", "invitation", "enrolled", "last_record")
FIGURES = ("measurements", "grade", "counts")

_SOURCES = ("agent", "import", "atlas", "synthetic")
_DELETED = "SELECT key_hash FROM unnest(%s::text[]) AS source JOIN withdrawals ON key_hash = tombstone_of(source, %s)"


def list_devices(connection: psycopg.Connection[Any]) -> list[tuple[object, ...]]:
    """A row of `FACTS` and `FIGURES` for each device."""
    return connection.execute(Path(__file__).with_suffix(".sql").read_text()).fetchall()


def find(connection: psycopg.Connection[Any], names: Sequence[str], source: str | None) -> set[bytes]:
    """Finds the tombstone of each named device, deleted or not. Raises if a name is unknown or ambiguous."""
    found = connection.execute(
        "SELECT name, array_agg(DISTINCT tombstone_of(source, name)), string_agg(source, ' and ' ORDER BY source) "
        "FROM devices WHERE name = ANY(%s) AND source = coalesce(%s, source) GROUP BY name",
        [list(names), source],
    )
    by_name = {name: (tombstones, sources) for name, tombstones, sources in found}
    for name in names:
        if name not in by_name:
            earlier = connection.execute(_DELETED, [[source] if source else list(_SOURCES), name]).fetchone()
            if not earlier:
                raise PinglessError(f"no device is named {name}, so nothing was changed: see `pingless devices`")
            by_name[name] = list(earlier), source
        if len(by_name[name][0]) > 1:
            raise PinglessError(f"the sources {by_name[name][1]} each have a device named {name}: give --source")
    return {tombstone for (tombstone,), _ in by_name.values()}
