"""Tells a pooler that lends out a server's session for one transaction at a time from one that is safe."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import psycopg

from pingless.errors import PinglessError

# Whether the pooler lends out its newest idle session or each in turn, this order shows a change or a sharing.
_TURNS = (0, 0, 1, 0, 1, 1, 0, 1)


def refuse_transaction_pooler(
    connection: psycopg.Connection[Any], connect: Callable[[], AbstractContextManager[psycopg.Connection[Any]]]
) -> None:
    """Behind one, the lock of a job such as retention would stay with a session that others get, and never be freed."""
    # A pooler greets its clients with a process id of its own making.
    if _session_of(connection) == connection.info.backend_pid:
        return
    with connect() as second:
        seen = {(turn, _session_of((connection, second)[turn])) for turn in _TURNS}
    if len(seen) > 2 or len({session for _, session in seen}) < 2:
        raise PinglessError(
            "the database URL leads to a pooler in transaction mode, which cannot keep Pingless's locks: "
            "connect directly, or set pool_mode = session"
        )


def _session_of(connection: psycopg.Connection[Any]) -> int:
    ((pid,),) = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(pid)
