"""The table of incidents. A server imports this, so it must not bring pandas."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import UTC, date, datetime, timedelta
from typing import Any

import psycopg
from psycopg.rows import class_row, dict_row
from psycopg.types.json import Jsonb

from pingless.disclosure import notices
from pingless.incidents.matching import midnight
from pingless.incidents.revising import Incident
from pingless.storage.pool import Connection

# An agent may hold a record for this long before it uploads it.
LATEST_UPLOAD = timedelta(35)
# The columns that are shown, beside the finding.
SHOWN = ("id", "status", "began", "ended", "data_until", "merged_into", "found_at", "revised_at", "sources")
COLUMNS = [each.name for each in fields(Incident)]
# The incidents whose status is to be told now. A message that fails is tried for a week.
IS_NEWS = "news_at BETWEEN now() - interval '7 days' AND now()"

# A trouble in imported or simulated data is history after this long, and nobody is told of it.
_STILL_NEWS = timedelta(2)
# No finding rests on fewer devices than an interval needs.
_FEWEST_DEVICES = 6
_IS_BEHIND = f"""
    SELECT FROM incident_inputs AS inputs LEFT JOIN incident_state AS state ON true
    WHERE (inputs.uploads, inputs.withdrawals, inputs.history)
            IS DISTINCT FROM (state.uploads, state.withdrawals, state.history)
        AND (state.is_only OR EXISTS (SELECT FROM incidents) OR (SELECT count(*) FROM devices) >= {_FEWEST_DEVICES})
"""
_SAVE = f"""
    INSERT INTO incidents AS stored ({", ".join(COLUMNS)}, news_at)
    VALUES ({", ".join(f"%({name})s" for name in COLUMNS)}, %(news_at)s)
    ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in COLUMNS)}, revised_at = now(),
        news_at = CASE WHEN stored.status = excluded.status THEN stored.news_at ELSE
            -- Whoever was told that it is open is owed its outcome, however late.
            CASE WHEN stored.told @? '$.* ? (@ == "open")' THEN now() ELSE excluded.news_at END
            -- Evidence on the edge comes and goes with each upload, so what was told is not taken back at once.
            + CASE WHEN stored.told <> '{{}}' AND excluded.status IN ('open', 'retracted')
                THEN interval '1 hour' ELSE interval '0' END
        END
"""
_LISTED = f"""
    SELECT {", ".join(SHOWN)}, finding FROM incidents
    WHERE status = ANY(%(statuses)s) AND (began AT TIME ZONE 'UTC')::date <= %(until)s
        AND (status = 'open' OR coalesce((ended AT TIME ZONE 'UTC' - interval '1 hour')::date, data_until) >= %(since)s)
    ORDER BY began DESC, id
"""


async def is_behind(connection: Connection) -> bool:
    """Whether the data has changed since the last refresh, in a study that is large enough to have incidents."""
    return bool((await connection.execute(_IS_BEHIND)).rowcount)


async def has_findings(connection: Connection) -> bool:
    found = await connection.execute(
        "SELECT FROM incident_weeks WHERE findings <> '[]' UNION SELECT FROM incidents WHERE finding IS NOT NULL"
    )
    return bool(found.rowcount)


async def news(connection: Connection) -> list[tuple[Any, ...]]:
    """Changes whenever there may be something to tell."""
    return await (await connection.execute(f"SELECT id, news_at FROM incidents WHERE {IS_NEWS} ORDER BY id")).fetchall()


async def refreshed_at(connection: Connection) -> datetime | None:
    row = await (await connection.execute("SELECT refreshed_at FROM incident_state")).fetchone()
    return _in_utc(row[0]) if row else None


async def listed(
    connection: Connection, statuses: Collection[str], since: date | None, until: date | None
) -> list[dict[str, Any]]:
    """The `SHOWN` columns and the finding of the incidents that touch these UTC days, newest first."""
    asked = {"statuses": list(statuses), "since": since or date.min, "until": until or date.max}
    found = await connection.cursor(row_factory=dict_row).execute(_LISTED, asked)
    return [{name: _in_utc(value) for name, value in row.items()} for row in await found.fetchall()]


def incidents(connection: psycopg.Connection[Any], condition: str = "true", **values: object) -> list[Incident]:
    query = f"SELECT {', '.join(COLUMNS)} FROM incidents WHERE {condition} ORDER BY began, id"
    connection.execute("SET TimeZone = UTC")
    return connection.cursor(row_factory=class_row(Incident)).execute(query, values).fetchall()


def save(
    connection: psycopg.Connection[Any], known: Sequence[Incident], revised: Sequence[Incident], now: datetime
) -> None:
    """Stores what has changed. A change of status becomes news in the same row, so no crash can part the two."""
    before = {each.id: each for each in known}
    for each in revised:
        if each != before.get(each.id):
            is_recent = now - each.reach <= (LATEST_UPLOAD if "agent" in each.sources else _STILL_NEWS)
            changes = {"finding": each.finding and Jsonb(each.finding), "news_at": now if is_recent else None}
            connection.execute(_SAVE, vars(each) | changes)
    # The public must not go on reading what the data no longer shows.
    notices.retract(connection, [f"incident {each.id}" for each in revised if each.status == "retracted"])


def forget_expired(connection: psycopg.Connection[Any], before: date) -> None:
    """Deletes the incidents whose volunteers' records are past retention."""
    connection.execute(
        "DELETE FROM incidents WHERE finding IS NULL AND 'agent' = ANY(sources) "
        "AND coalesce(ended, data_until + 1) <= %s",
        [midnight(before)],
    )


def _in_utc(value: Any) -> Any:
    return value.astimezone(UTC).replace(microsecond=0) if isinstance(value, datetime) else value
