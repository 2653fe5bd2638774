"""Brings the stored incidents up to date with the measurements."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row
from psycopg.types.json import Jsonb

from pingless.deletion import erasure
from pingless.errors import PinglessError
from pingless.incidents import store, weeks
from pingless.incidents.matching import Described
from pingless.incidents.revising import STANDING, Incident, revise
from pingless.incidents.stitching import AFTER, BEFORE, Week, stitch, window
from pingless.query.networks.claims import naming
from pingless.query.networks.renaming import NAMED
from pingless.query.study import Study
from pingless.storage import advisory
from pingless.storage.database import Database

Connection = psycopg.Connection[Any]

# The oldest weeks are checked this often, for a record that was uploaded later than `store.LATEST_UPLOAD`.
_SURVEY_EVERY = timedelta(30)
# With less before it than this, a trouble cannot be told from the baseline.
_LEAST_BASELINE = timedelta(3)
_STATE = """
    SELECT now() AS now, inputs.*, refreshed_at, surveyed_at,
        inputs.history IS DISTINCT FROM state.history AS is_rewritten,
        inputs.withdrawals <> coalesce(state.withdrawals, 0) AS has_withdrawals,
        (SELECT min(retention_days) FROM (SELECT * FROM study_settings ORDER BY id DESC LIMIT 1) AS s) AS retention_days
    FROM incident_inputs AS inputs CROSS JOIN incident_state AS state
"""
_SAVE_STATE = """
    UPDATE incident_state SET (uploads, withdrawals, history, refreshed_at, surveyed_at)
        = (%(uploads)s, %(withdrawals)s, %(history)s, %(now)s, %(surveyed_at)s)
"""
_SAVE_WEEK = """
    INSERT INTO incident_weeks VALUES (%s, %s, %s, %s) ON CONFLICT (monday) DO UPDATE
    SET (fingerprint, data_until, findings) = (excluded.fingerprint, excluded.data_until, excluded.findings)
"""


class _State(NamedTuple):
    now: datetime
    uploads: int
    withdrawals: int
    history: str
    refreshed_at: datetime | None
    surveyed_at: datetime | None
    is_rewritten: bool
    has_withdrawals: bool
    retention_days: int | None

    @property
    def today(self) -> date:
        return self.now.astimezone(UTC).date()

    @property
    def first_monday(self) -> date | None:
        """The first week that uploads can have changed. None if any week may have."""
        if self.is_rewritten or self.has_withdrawals or not self.refreshed_at or not self.surveyed_at:
            return None
        if self.now - self.surveyed_at > _SURVEY_EVERY:
            return None
        return weeks.monday_of(self.refreshed_at.astimezone(UTC).date() - store.LATEST_UPLOAD - AFTER)


def refresh(database: Database, *, in_background: bool = False, only_known: bool = False) -> int:
    """Examines the weeks whose rows have changed, revises the incidents, and returns how many weeks there were.

    One process refreshes at a time. `in_background`, this gives way to another, and takes it that uploads have changed
    only recent weeks. With `only_known`, it leaves for later the weeks in which nothing had been found.
    """
    with database.connect() as connection:
        if not advisory.lock(connection, advisory.INCIDENTS, wait=not in_background):
            return 0
        with Study.of(database) as study:
            connection.execute("INSERT INTO incident_state DEFAULT VALUES ON CONFLICT DO NOTHING")
            # Read before the rows, so that whatever changes meanwhile leaves the incidents behind.
            (state,) = connection.cursor(row_factory=class_row(_State)).execute(_STATE)
            first_monday = state.first_monday if in_background else None
            changed = _changed_weeks(connection, study, first_monday)
            known = _with_known_incidents(connection, changed)
            wanted = known if only_known else set(changed)
            # A long history takes minutes, which news must not wait for.
            urgent = {monday for monday in wanted if monday in known or monday >= state.today - BEFORE}
            for mondays in (urgent, wanted - urgent) if urgent and urgent != wanted else (wanted,):
                _examine(connection, study, {monday: changed[monday] for monday in sorted(mondays)}, state)
            if not only_known:
                surveyed_at = state.surveyed_at if first_monday else state.now
                connection.execute(_SAVE_STATE, state._replace(surveyed_at=surveyed_at)._asdict())
    return len(wanted)


def _changed_weeks(connection: Connection, study: Study, first_monday: date | None) -> Mapping[date, weeks.Surveyed]:
    """Also forgets the weeks that no longer have rows."""
    surveyed = weeks.survey(study, first_monday)
    connection.execute(
        "DELETE FROM incident_weeks WHERE monday >= %s AND monday <> ALL(%s::date[])",
        [first_monday or date.min, list(surveyed)],
    )
    unchanged = set(connection.execute("SELECT monday, fingerprint FROM incident_weeks"))
    return {monday: week for monday, week in surveyed.items() if (monday, week.fingerprint) not in unchanged}


def _with_known_incidents(connection: Connection, mondays: Collection[date]) -> set[date]:
    """The weeks that the stored incidents rest on. After a restore, only the incidents' own days tell which."""
    stored = dict(connection.execute("SELECT monday, findings <> '[]' FROM incident_weeks").fetchall())
    known = store.incidents(connection, "finding IS NOT NULL")

    def sees_one(first: date, last: date) -> bool:
        return any(each.began.date() <= last and first <= each.reach.date() for each in known)

    return {monday for monday in mondays if (stored[monday] if monday in stored else sees_one(*window(monday)))}


def _examine(connection: Connection, study: Study, changed: Mapping[date, weeks.Surveyed], state: _State) -> None:
    for monday, (fingerprint, data_until) in changed.items():
        week = weeks.examine(study, monday, data_until)
        connection.execute(_SAVE_WEEK, [monday, fingerprint, data_until, Jsonb(week.findings)])
    with connection.transaction():
        # A restore takes this row away, and what was examined is then another study's.
        if not connection.execute("SELECT FROM incident_state FOR UPDATE").rowcount:
            raise PinglessError("the study was restored meanwhile: refresh its incidents again")
        _revise(connection, study, state)


def _revise(connection: Connection, study: Study, state: _State) -> None:
    known = store.incidents(connection)
    with study.instant():
        sources = weeks.sources_of(study)
        examined = [
            Week(monday, data_until, [_renamed(study, each) for each in findings])
            for monday, data_until, findings in connection.execute(
                "SELECT monday, data_until, findings FROM incident_weeks"
            )
        ]
        renamed = [replace(each, finding=each.finding and _renamed(study, each.finding)) for each in known]
    # One imported row with a date far ahead must not make every open incident look long past.
    newest_day = max((week.data_until for week in examined if week.monday <= state.today), default=date.min)
    expired_before = date.min
    if state.retention_days and "agent" in (*sources, *(source for each in known for source in each.sources)):
        expired_before = state.today - timedelta(state.retention_days)
    revised = revise(renamed, stitch(examined), sources, newest_day, expired_before + _LEAST_BASELINE)
    if state.has_withdrawals:
        revised = [_without_stale_figures(each) for each in revised]
        if known and revised != known:
            connection.execute(erasure.NOTE, [erasure.LATER, None, None])
    store.save(connection, known, revised, state.now)
    store.forget_expired(connection, expired_before)


def _without_stale_figures(incident: Incident) -> Incident:
    """What is no longer found cannot be worked out again without the deleted records, so its finding goes."""
    return incident if incident.status in STANDING else replace(incident, finding=None)


def _renamed(study: Study, finding: Described) -> Described:
    """The finding under its networks' present names, so that a new name does not make a new incident."""
    meant = {name: naming(study.engine, name).meant_by(finding[name]) for name in NAMED if finding[name]}
    return {**finding, **{name: names[0] for name, names in meant.items() if len(names) == 1}}
