"""Decides what a refresh does now, and what it leaves for the night.

A period that grows with the study would make each refresh slower than the last. So work on many rows waits for the
first refresh after midnight UTC, unless something other than an upload has asked for it.
"""

from datetime import datetime
from typing import Any, NamedTuple

import psycopg

from pingless.rollups.periods import ALL_TIME, LAST_WEEK

# Their medians take about two seconds, and their diagnosis one.
MOST_ROWS = 1_000_000
# All time grows without end, so it follows at once only in a study as small as a trial or the demo.
MOST_ROWS_OF_ALL_TIME = 400_000

_IS_SMALL = f"rows <= CASE period WHEN '{ALL_TIME}' THEN least(%(most)s, {MOST_ROWS_OF_ALL_TIME}) ELSE %(most)s END"
_MAY_NOT_WAIT = "%(everything)s OR is_urgent OR ({0} >= date_trunc('day', %(now)s, 'UTC')) IS NOT TRUE"
# All time takes its days from the months, so none may wait when it does not. Their rows are read for it anyway.
_STALE_PARTS = f"""
    WITH due AS (
        SELECT period FROM rollup_periods
        JOIN (
            -- To read one device's whole history, the engine fetches that of every device.
            SELECT period, sum(rows) FILTER (WHERE is_stale OR period = '{ALL_TIME}') AS rows FROM rollup_parts
            GROUP BY period HAVING bool_or(is_stale)
        ) AS stale USING (period)
        WHERE {_IS_SMALL} OR period = '{LAST_WEEK}' OR {_MAY_NOT_WAIT.format("refreshed_at")}
    )
    SELECT id, device_id, period FROM rollup_parts
    WHERE is_stale AND (period IN (TABLE due) OR '{ALL_TIME}' IN (TABLE due))
    ORDER BY device_id, id
"""
_CHANGED_PERIODS = f"""
    SELECT period, p.parts, p.last_part, rows > %(most)s FROM rollup_periods
    JOIN (
        SELECT period, count(*) AS parts, max(id) AS last_part, sum(rows) AS rows FROM rollup_parts GROUP BY period
    ) AS p USING (period)
    WHERE has_changed AND ({_IS_SMALL} OR {_MAY_NOT_WAIT.format("diagnosed_at")})
        OR period NOT IN (SELECT period FROM rollup_diagnoses)
    ORDER BY rows
"""
_NOTE_CURRENT_FIGURES = """
    UPDATE rollup_periods SET refreshed_at = %s WHERE period NOT IN (SELECT period FROM rollup_parts WHERE is_stale)
"""
_NOTE_CURRENT_FINDINGS = """
    UPDATE rollup_periods SET diagnosed_at = %(now)s, is_urgent = is_urgent AND refreshed_at IS DISTINCT FROM %(now)s
    WHERE NOT has_changed
"""


class Part(NamedTuple):
    id: int
    device_id: int
    period: str


class Period(NamedTuple):
    name: str
    parts: int
    last_part: int
    is_large: bool


class Schedule:
    """The work that is due at `now`. With `everything`, nothing is left for the night."""

    def __init__(self, connection: psycopg.Connection[Any], now: datetime, *, everything: bool) -> None:
        self._connection, self._now = connection, now
        self._values = {"now": now, "everything": everything, "most": MOST_ROWS}

    def parts(self) -> list[Part]:
        """The parts to compute, in order of device. A period's stale parts are all due, or none is."""
        return list(map(Part._make, self._connection.execute(_STALE_PARTS, self._values)))

    def finish_parts(self) -> None:
        self._connection.execute("DELETE FROM rollup_periods WHERE period NOT IN (SELECT period FROM rollup_parts)")
        self._connection.execute(_NOTE_CURRENT_FIGURES, [self._now])

    def periods(self) -> list[Period]:
        """The periods to diagnose, smallest first."""
        return list(map(Period._make, self._connection.execute(_CHANGED_PERIODS, self._values)))

    def finish(self) -> None:
        self._connection.execute(_NOTE_CURRENT_FINDINGS, self._values)
        # A part is passed over while another transaction has locked its device.
        self._connection.execute("UPDATE rollup_state SET is_finished = %s", [not self.parts()])

    def waiting(self) -> list[str]:
        """The periods whose figures or findings are left for the night."""
        behind = "SELECT period FROM rollup_periods WHERE has_changed OR refreshed_at < %s ORDER BY period"
        return [period for (period,) in self._connection.execute(behind, [self._now])]
