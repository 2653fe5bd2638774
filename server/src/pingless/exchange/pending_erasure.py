"""An import that is refused or killed leaves its rows' bytes in PostgreSQL's files, where no withdrawal would look."""

from typing import Any

import psycopg

from pingless.deletion import erasure
from pingless.exchange.stored_rows import Period


class PendingErasure:
    """Notes the erasure of rows before they are written, on a connection of its own, which no rollback reaches."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._ids: list[int] = []

    def note(self, period: Period) -> None:
        found = self._connection.execute(f"{erasure.NOTE} RETURNING id", [erasure.LATER, *period])
        self._ids += [number for (number,) in found]

    def cancel(self, importing: psycopg.Connection[Any]) -> None:
        """In the import's own transaction, so that the notes go only if the rows stay."""
        importing.execute("DELETE FROM erasures WHERE id = ANY(%s)", [self._ids])
