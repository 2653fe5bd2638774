"""Keeps a restore from undoing the settings, limits on codes and publications that a study has made since its backup.

If the database still has them, they are kept. For a new database, the ledger records enough to err on the safe side.
"""

import secrets
from uuid import UUID

from pingless.backup.manifest import Connection
from pingless.deletion import ledger

_TABLES = (
    *("consents", "study_settings", "publications", "publication_files", "notices"),
    *("devices", "invitations", "sealing_key"),
)
_PUT_BACK = """
    INSERT INTO consents SELECT * FROM later_consents ON CONFLICT DO NOTHING;
    DELETE FROM later_study_settings
    WHERE (SELECT max(applied_at) FROM later_study_settings) < (SELECT max(applied_at) FROM study_settings);
    DELETE FROM study_settings WHERE EXISTS (SELECT FROM later_study_settings);
    INSERT INTO study_settings OVERRIDING SYSTEM VALUE SELECT * FROM later_study_settings;
    -- A month that an earlier restore lost comes back with a backup that has it.
    DELETE FROM later_publications WHERE figures = '[]' AND month IN (SELECT month FROM publications);
    DELETE FROM publications WHERE month IN (SELECT month FROM later_publications);
    INSERT INTO publications SELECT * FROM later_publications;
    INSERT INTO publication_files SELECT * FROM later_publication_files;
    DELETE FROM notices WHERE reference IN (SELECT reference FROM later_notices);
    INSERT INTO notices SELECT * FROM later_notices;
    UPDATE devices SET set_aside = later.set_aside FROM later_devices AS later
    WHERE (devices.source, devices.name) = (later.source, later.name) AND devices.set_aside <> later.set_aside;
    -- The devices that used a code since the backup will enrol again, so those uses are not kept.
    UPDATE later_invitations AS later SET uses = coalesce((SELECT uses FROM invitations WHERE code = later.code), 0);
    DELETE FROM invitations WHERE code IN (SELECT code FROM later_invitations);
    INSERT INTO invitations SELECT * FROM later_invitations;
    -- A backup may be from before there was a key.
    INSERT INTO sealing_key SELECT * FROM later_sealing_key WHERE NOT EXISTS (SELECT FROM sealing_key);
    INSERT INTO sealing_key SELECT WHERE NOT EXISTS (SELECT FROM sealing_key)
"""
_FOLLOW_INVITATION = f"""
    UPDATE invitations SET withdrawn = withdrawn OR %(most)s = 0, most_uses = least(most_uses, nullif(%(most)s, 0))
    WHERE {ledger.CODE_DIGEST} = %(digest)s AND code NOT IN (SELECT code FROM later_invitations)
"""
_FOLLOW_SETTINGS = f"""
    INSERT INTO study_settings
        (name, institution, contact, consent_version, end_date, backup_days, retention_days, invitation_codes)
    SELECT name, institution, contact, consent_version, end_date, backup_days,
           least(retention_days, nullif(%(days)s, 0)),
           CASE {ledger.CODES_DIGEST} WHEN %(codes)s THEN invitation_codes ELSE ARRAY[%(unknown_code)s] END
    FROM (SELECT * FROM study_settings ORDER BY id DESC LIMIT 1) AS newest
    WHERE (applied_at, id) < (to_timestamp(%(applied_at)s), %(id)s)
    RETURNING invitation_codes = ARRAY[%(unknown_code)s]
"""
_CLOSE_MONTHS = """
    INSERT INTO publications (month, retracted, figures) SELECT unnest(%s::text[]), true, '[]'
    ON CONFLICT DO NOTHING RETURNING month
"""
_RETRACT = """
    UPDATE publications SET retracted = true
    WHERE month = ANY(%s) AND month NOT IN (SELECT month FROM later_publications)
"""
_RETRACT_NOTICES = """
    UPDATE notices SET finding = NULL, updated_at = date_trunc('second', now())
    WHERE reference = ANY(%s) AND finding IS NOT NULL AND reference NOT IN (SELECT reference FROM later_notices)
"""


def set_aside(connection: Connection, study_id: UUID) -> None:
    for table in _TABLES:
        connection.execute(
            f"CREATE TEMPORARY TABLE later_{table} ON COMMIT DROP AS "
            f"SELECT * FROM {table} WHERE %s IN (SELECT id FROM study_identity)",
            [study_id],
        )


def put_back(connection: Connection) -> None:
    connection.execute(_PUT_BACK)


def follow_settings(connection: Connection, events: list[str]) -> bool:
    """Applies the ledger's newer settings: a shorter retention, and no invitation code if the codes have changed.

    Returns whether the codes were disabled.
    """
    noted = [(*map(int, numbers), codes) for kind, *numbers, codes in map(str.split, events) if kind == "settings"]
    if not noted:
        return False
    newest = dict(zip(("applied_at", "id", "days", "codes"), max(noted), strict=True))
    return connection.execute(_FOLLOW_SETTINGS, newest | {"unknown_code": secrets.token_hex(16)}).fetchone() == (True,)


def follow_invitations(connection: Connection, events: list[str]) -> None:
    """Repeats the ledger's withdrawals of codes, and the lowest limit that each has had."""
    for kind, *details in map(str.split, events):
        if kind == "invitation":
            connection.execute(_FOLLOW_INVITATION, {"digest": details[0], "most": int(details[1])})


def follow_publications(connection: Connection, events: list[str]) -> list[str]:
    """Repeats the ledger's retractions. Closes, and returns, the months whose published figures are lost."""

    def noted(kind: str) -> list[str]:
        return [event.removeprefix(f"{kind} ") for event in events if event.startswith(kind)]

    connection.execute(_RETRACT, [noted("retracted")])
    connection.execute(_RETRACT_NOTICES, [noted("retracted")])
    return sorted(month for (month,) in connection.execute(_CLOSE_MONTHS, [noted("published")]))
