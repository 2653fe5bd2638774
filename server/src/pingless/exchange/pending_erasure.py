"""Schedules the erasure of an import's rows in case it fails, since PostgreSQL's files keep rolled-back bytes."""

from typing import Any

import psycopg

from pingless.deletion import erasure
from pingless.exchange.stored_rows import Period


class PendingErasure:
    """Schedules an erasure before rows are written, on a separate connection so that no rollback undoes it."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._ids: list[int] = []

    def note(self, period: Period) -> None:
        found = self._connection.execute(f"{erasure.NOTE} RETURNING id", [erasure.LATER, *period])
        self._ids += [number for (number,) in found]

    def cancel(self, importing: psycopg.Connection[Any]) -> None:
        """Cancels the erasures in the import's own transaction, so that they go only if its rows are committed."""
        importing.execute("DELETE FROM erasures WHERE id = ANY(%s)", [self._ids])
