"""Waits for the transactions that are using a table or a sequence, without holding up any other."""

import math
import time
from typing import Any

import psycopg

_POLL_S = 0.05
_HOLDERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = %s::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def outlast(connection: psycopg.Connection[Any], relation: str, wait_s: float = math.inf) -> bool:
    """Waits until each transaction that has a lock on the relation now has ended. False if that takes over `wait_s`."""
    deadline = time.monotonic() + wait_s
    holders = set(connection.execute(_HOLDERS, [relation]))
    while holders:
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_S)
        holders &= set(connection.execute(_HOLDERS, [relation]))
    return True
