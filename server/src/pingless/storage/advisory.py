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


def lock(connection: psycopg.Connection[Any], key: tuple[int, int], *, wait: bool) -> bool:
    """Takes a lock until the connection closes. Without `wait`, it returns False if another process has it."""
    function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    return connection.execute(f"SELECT {function}(%s, %s)", key).fetchone() != (False,)
