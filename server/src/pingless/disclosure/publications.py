"""The months whose public tables the operator has released."""

from datetime import datetime
from typing import Any, NamedTuple

from pingless.storage.pool import Connection


class Edition(NamedTuple):
    month: str
    published_at: datetime


class Publication(NamedTuple):
    credit: str | None
    # The rows of `public_tables`, without their month and credit.
    figures: list[dict[str, Any]]


async def editions(connection: Connection) -> list[Edition]:
    """Lists the published months, oldest first. An edition's figures never change."""
    found = await connection.execute("SELECT month, published_at FROM publications WHERE NOT retracted ORDER BY month")
    return [Edition(*row) for row in await found.fetchall()]


async def read(connection: Connection, month: str) -> Publication:
    found = await connection.execute("SELECT credit, figures FROM publications WHERE month = %s", [month])
    return Publication(*(await found.fetchone() or (None, [])))
