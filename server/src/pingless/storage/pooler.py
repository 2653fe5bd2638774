"""Detects a connection pooler in transaction mode, such as PgBouncer's, which breaks advisory locks."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import psycopg

from pingless.errors import PinglessError

# The order in which two connections are probed. It reveals a pooler whether that reuses sessions LIFO or FIFO.
_PROBE_ORDER = (0, 0, 1, 0, 1, 1, 0, 1)


def refuse_transaction_pooler(
    connection: psycopg.Connection[Any], connect: Callable[[], AbstractContextManager[psycopg.Connection[Any]]]
) -> None:
    """Raises if the pooler is in transaction mode, where a job's lock would stay with a session that others get."""
    # A pooler reports a made-up process id, so a true one means that the connection is direct.
    if _session_of(connection) == connection.info.backend_pid:
        return
    with connect() as second:
        seen = {(turn, _session_of((connection, second)[turn])) for turn in _PROBE_ORDER}
    if len(seen) > 2 or len({session for _, session in seen}) < 2:
        raise PinglessError(
            "the database URL leads to a pooler in transaction mode, which cannot keep Pingless's locks: "
            "connect directly, or set pool_mode = session"
        )


def _session_of(connection: psycopg.Connection[Any]) -> int:
    ((pid,),) = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(pid)
