"""The findings and incidents that the operator has published. A server imports this, so it must not bring pandas."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import psycopg
from psycopg.types.json import Jsonb

from pingless.storage.pool import Connection

# Two editions could differ by one device, so a notice is rewritten only after a retraction, or to give its end.
_PUBLISH = """
    INSERT INTO notices AS known (reference, finding) VALUES (%s, %s) ON CONFLICT (reference) DO UPDATE
    SET finding = excluded.finding, updated_at = excluded.updated_at
    WHERE known.finding -> 'until' IS DISTINCT FROM excluded.finding -> 'until'
"""
_RETRACT = """
    UPDATE notices SET finding = NULL, updated_at = date_trunc('second', now())
    WHERE reference = ANY(%s) AND finding IS NOT NULL
"""
_LISTED = "SELECT id, reference, published_at, updated_at, finding FROM notices"
_STANDING = f"""
    {_LISTED} WHERE finding IS NOT NULL
        AND (%(isps)s::text[] IS NULL OR finding ->> 'isp' = ANY(%(isps)s))
        AND (%(app)s::text IS NULL OR finding ->> 'app' = %(app)s)
        AND (%(country)s::text IS NULL OR coalesce(finding ->> 'country', %(country)s) = %(country)s)
    ORDER BY published_at DESC, id LIMIT %(most)s OFFSET %(skipped)s
"""


class Notice(NamedTuple):
    id: UUID
    # "finding ID" or "incident ID". It is for the team alone.
    reference: str
    published_at: datetime
    updated_at: datetime
    # From `public_findings.public_finding`. None once it is retracted.
    finding: dict[str, Any] | None


def publish(connection: psycopg.Connection[Any], reference: str, finding: dict[str, Any]) -> tuple[Notice, bool]:
    """Returns the notice as it now stands, and whether this has changed it."""
    is_changed = bool(connection.execute(_PUBLISH, [reference, Jsonb(finding)]).rowcount)
    (stored,) = connection.execute(f"{_LISTED} WHERE reference = %s", [reference])
    return Notice(*stored), is_changed


def retract(connection: psycopg.Connection[Any], references: Sequence[str]) -> int:
    """Deletes their words and figures. Their ids stay, so that the feed can tell its readers. Returns how many."""
    return connection.execute(_RETRACT, [list(references)]).rowcount


async def standing(
    connection: Connection,
    most: int | None = None,
    skipped: int = 0,
    *,
    isps: list[str] | None = None,
    country: str | None = None,
    app: str | None = None,
) -> list[Notice]:
    """Those that are not retracted, newest first. `isps` are one ISP's names."""
    asked = {"most": most, "skipped": skipped, "isps": isps, "country": country, "app": app}
    return [Notice(*row) for row in await (await connection.execute(_STANDING, asked)).fetchall()]


async def latest_changes(connection: Connection, most: int) -> list[Notice]:
    found = await connection.execute(f"{_LISTED} ORDER BY updated_at DESC, id LIMIT %s", [most])
    return [Notice(*row) for row in await found.fetchall()]


async def find(connection: Connection, notice_id: UUID) -> Notice | None:
    row = await (await connection.execute(f"{_LISTED} WHERE id = %s", [notice_id])).fetchone()
    return Notice(*row) if row else None
