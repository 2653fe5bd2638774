"""The advisory locks that let one process at a time do a job. Two-part keys cannot clash with devices' locks."""

from typing import Any

import psycopg

_PING = 0x70696E67

MIGRATION = (_PING, 1)
RETENTION = (_PING, 5)
IMPORT = (_PING, 6)
ROLLUPS = (_PING, 11)
DASHBOARD_VIEWS = (_PING, 12)
ARCHIVE = (_PING, 13)
ERASURE = (_PING, 14)
INCIDENTS = (_PING, 20)
NOTIFICATIONS = (_PING, 21)


def lock(connection: psycopg.Connection[Any], key: tuple[int, int], *, wait: bool) -> bool:
    """Takes a lock until the connection closes. Without `wait`, it returns False if another process has it."""
    function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    return connection.execute(f"SELECT {function}(%s, %s)", key).fetchone() != (False,)


async def is_held(connection: psycopg.AsyncConnection[Any], key: tuple[int, int]) -> bool:
    """Whether another process has a lock just now."""
    found = await connection.execute("SELECT WHERE NOT pg_try_advisory_xact_lock(%s, %s)", key)
    return bool(found.rowcount)
