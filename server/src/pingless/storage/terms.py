"""A study's terms, which the database keeps so that every server and command follows the same ones."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pingless.errors import PinglessError
from pingless.storage.devices import OF_VOLUNTEERS
from pingless.storage.pool import Connection
from pingless.terms import Terms, trial_terms

_OLDER_RECORD = f"""
    SELECT FROM measurements WHERE time < now() - make_interval(days => %s) AND {OF_VOLUNTEERS}
    UNION ALL SELECT FROM archive_holdings JOIN archive_files ON id = file_id WHERE day < %s AND {OF_VOLUNTEERS}
    LIMIT 1
"""
# The first release kept no texts, so only its members tell of its trial.
_TRIALS_FACTS = """
    SELECT coalesce(
        (SELECT facts FROM consents ORDER BY first_shown_at LIMIT 1),
        (SELECT '{}'::text[] FROM enrolments WHERE consent_version = %s LIMIT 1)
    )
"""


async def current_terms(connection: Connection) -> Terms:
    """The terms in force: a trial's, unless a server has been given settings."""
    found = await connection.execute(
        "SELECT name, text, institution, contact, label, retention_days, end_date, invitation_codes, domains, "
        "backup_days, facts FROM study_settings JOIN consents ON version = consent_version ORDER BY id DESC LIMIT 1"
    )
    if (row := await found.fetchone()) is None:
        return await _trial_terms(connection)
    name, text, institution, contact, label, days, end_date, codes, domains, backup_days, facts = row
    terms = Terms(name, text, institution, contact, label, days, end_date, tuple(codes), tuple(domains), backup_days)
    return replace(terms, facts=tuple(facts))


async def _trial_terms(connection: Connection) -> Terms:
    """A trial keeps the facts that it began with, so that no upgrade changes its consent version."""
    found = await connection.execute(_TRIALS_FACTS, [trial_terms(facts=()).consent_version])
    (facts,) = await found.fetchone() or (None,)
    return trial_terms() if facts is None else trial_terms(tuple(facts))


async def adopt(connection: Connection, terms: Terms, shorten_retention: bool = False) -> Terms:
    """Puts `terms` in force, except that a trial's never replace those in force. Returns the terms in force."""
    async with connection.transaction():
        await connection.execute("LOCK study_settings IN EXCLUSIVE MODE")
        current = await current_terms(connection)
        if terms.is_trial:
            terms = current
        await connection.execute(
            "INSERT INTO consents (version, label, text, domains, facts) VALUES (%s, %s, %s, %s, %s) "
            "ON CONFLICT DO NOTHING",
            [terms.consent_version, terms.consent_label, terms.consent_text, list(terms.domains), list(terms.facts)],
        )
        if terms == current:
            return terms
        await _refuse_longer_than_agreed(connection, terms)
        if not shorten_retention and _days(terms) < _days(current):
            await _refuse_deleting(connection, terms)
        await connection.execute(
            "INSERT INTO study_settings "
            "(name, institution, contact, consent_version, retention_days, end_date, invitation_codes, backup_days) "
            "VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [
                terms.name,
                terms.institution,
                terms.contact,
                terms.consent_version,
                terms.retention_days,
                terms.end_date,
                list(terms.invitation_codes),
                terms.backup_days,
            ],
        )
        await connection.execute(
            "INSERT INTO invitations (code) SELECT lower(unnest(%s::text[])) ON CONFLICT DO NOTHING",
            [list(terms.invitation_codes)],
        )
        return terms


def _days(terms: Terms) -> float:
    return terms.retention_days or math.inf


async def _refuse_longer_than_agreed(connection: Connection, terms: Terms) -> None:
    # Periods only shorten under one consent version, so its newest are the least that any volunteer was told.
    found = await connection.execute(
        "SELECT retention_days, backup_days FROM study_settings WHERE consent_version = %(version)s "
        "AND EXISTS (SELECT FROM enrolments WHERE consent_version = %(version)s) ORDER BY id DESC LIMIT 1",
        {"version": terms.consent_version},
    )
    records, backups = await found.fetchone() or (None, None)
    for key, kept, agreed, wanted in (
        ("retention_days", "records", records, _days(terms)),
        ("backup_days", "backups", backups, terms.backup_days),
    ):
        if agreed and wanted > agreed:
            raise PinglessError(
                f"{key}: volunteers were told {agreed} days. "
                f"To keep {kept} for longer, change consent_version, so that they are asked again"
            )


async def has_records_older_than(connection: Connection, days: int) -> bool:
    found = await connection.execute(_OLDER_RECORD, [days, datetime.now(UTC).date() - timedelta(days - 1)])
    return bool(found.rowcount)


async def _refuse_deleting(connection: Connection, terms: Terms) -> None:
    if terms.retention_days and await has_records_older_than(connection, terms.retention_days):
        raise PinglessError(
            f"retention_days: {terms.retention_days} is shorter than before, and older records would be deleted. "
            "If you mean that, add --shorten-retention"
        )
