"""A study's terms, which the database keeps so that every server and command follows the same ones."""

import math

from pingless.errors import PinglessError
from pingless.ingest.study import Study, trial_study
from pingless.storage import retention
from pingless.storage.pool import Connection


async def current_study(connection: Connection) -> Study:
    """The terms in force: a trial's, unless a server has been given settings."""
    found = await connection.execute(
        "SELECT name, text, institution, contact, label, retention_days, end_date, invitation_codes, domains, "
        "backup_days FROM study_settings JOIN consents ON version = consent_version ORDER BY id DESC LIMIT 1"
    )
    if (row := await found.fetchone()) is None:
        return trial_study()
    name, text, institution, contact, label, days, end_date, codes, domains, backup_days = row
    return Study(name, text, institution, contact, label, days, end_date, tuple(codes), tuple(domains), backup_days)


async def adopt(connection: Connection, study: Study, shorten_retention: bool = False) -> Study:
    """Puts `study` in force and returns what is in force, for a trial never replaces a real study."""
    async with connection.transaction():
        await connection.execute("LOCK study_settings IN EXCLUSIVE MODE")
        current = await current_study(connection)
        if study.is_trial and not current.is_trial:
            return current
        await connection.execute(
            "INSERT INTO consents (version, label, text, domains) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [study.consent_version, study.consent_label, study.consent_text, list(study.domains)],
        )
        if study.is_trial or study == current:
            return study
        await _refuse_longer_than_agreed(connection, study)
        if not shorten_retention and _days(study) < _days(current):
            await _refuse_deleting(connection, study)
        await connection.execute(
            "INSERT INTO study_settings "
            "(name, institution, contact, consent_version, retention_days, end_date, invitation_codes, backup_days) "
            "VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [
                study.name,
                study.institution,
                study.contact,
                study.consent_version,
                study.retention_days,
                study.end_date,
                list(study.invitation_codes),
                study.backup_days,
            ],
        )
        return study


def _days(study: Study) -> float:
    return study.retention_days or math.inf


async def _refuse_longer_than_agreed(connection: Connection, study: Study) -> None:
    # What was last said under this version is the least that any of its volunteers was told.
    found = await connection.execute(
        "SELECT retention_days, backup_days FROM study_settings WHERE consent_version = %(version)s "
        "AND EXISTS (SELECT FROM enrolments WHERE consent_version = %(version)s) ORDER BY id DESC LIMIT 1",
        {"version": study.consent_version},
    )
    records, backups = await found.fetchone() or (None, None)
    for key, kept, agreed, wanted in (
        ("retention_days", "records", records, _days(study)),
        ("backup_days", "backups", backups, study.backup_days),
    ):
        if agreed and wanted > agreed:
            raise PinglessError(
                f"{key}: volunteers were told {agreed} days. "
                f"To keep {kept} for longer, change consent_version, so that they are asked again"
            )


async def _refuse_deleting(connection: Connection, study: Study) -> None:
    if study.retention_days and await retention.would_delete(connection, study.retention_days):
        raise PinglessError(
            f"retention_days: {study.retention_days} is shorter than before, and older records would be deleted. "
            "If you mean that, add --shorten-retention"
        )
