"""A folder of daily backups, none of which outlives what volunteers were told.

A backup's name says when it was taken, for how many days it may be kept, and of which study. So it expires even after
its database has been lost, and no other file in the folder is ever touched.
"""

import re
import shutil
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pingless.errors import PinglessError
from pingless.files import replacing
from pingless.ingest.study import BACKUP_DAYS
from pingless.locks import lock, lock_file
from pingless.storage.backup._format import Connection
from pingless.storage.backup._redacting import redact
from pingless.storage.backup._writing import instant, write_zip
from pingless.storage.database import Database

_LOCK = "backups.lock"
_NAME = re.compile(r"(?P<taken>[0-9]{8}T[0-9]{6}Z)-(?P<days>[0-9]{1,3})d-(?P<study>[0-9a-f]{8})\.backup")
# With a round every hour, the next backup is there before one that may stay for a single day has to go.
_DUE_AFTER = timedelta(hours=22)
# A server looks for expired backups only now and then.
_EARLY_BY = timedelta(minutes=10)
# Volunteers who have not accepted a longer time are still owed the one that they were last told.
_TERMS = f"""
    WITH told AS (
        SELECT DISTINCT ON (consent_version) id, consent_version, backup_days
        FROM study_settings ORDER BY consent_version, id DESC
    )
    SELECT left(id::text, 8), least(
        coalesce((SELECT backup_days FROM told ORDER BY id DESC LIMIT 1), {BACKUP_DAYS}),
        (SELECT min(coalesce(backup_days, {BACKUP_DAYS})) FROM enrolments LEFT JOIN told USING (consent_version))
    ) FROM study_identity
"""


class Round(NamedTuple):
    # The new backup, if one was due.
    taken: Path | None
    # How many were written again without a withdrawn device.
    redacted: int


class _Backup(NamedTuple):
    taken_at: datetime
    days: int
    study: str
    path: Path


def keep_daily(database: Database, folder: Path, *, only_if_due: bool = True) -> Round:
    """Takes a backup, and rids all the study's backups of the devices that have withdrawn."""
    with database.connect() as connection, ExitStack() as held:
        adopt_folder(connection, folder)
        lock(held.enter_context(lock_file(folder / _LOCK)))
        expire_daily(connection)
        ((study, days),) = connection.execute(_TERMS)
        taken, redacted, failures = None, 0, []
        try:
            if not only_if_due or not any(timedelta() <= _age(each) < _DUE_AFTER for each in _backups(folder, study)):
                taken = _take(connection, folder, study, days)
        except PinglessError as error:
            failures.append(error)
        for backup in _backups(folder, study):
            try:
                redacted += redact(connection, backup.path)
            except PinglessError as error:
                failures.append(error)
        expire_daily(connection)
    if failures:
        raise failures[0]
    return Round(taken, redacted)


def adopt_folder(connection: Connection, folder: Path) -> None:
    """Its parent must exist, so that a disk which is not mounted is noticed."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PinglessError(f"cannot keep backups in {folder}: {error.strerror}") from error
    connection.execute("INSERT INTO backup_folders VALUES (%s) ON CONFLICT DO NOTHING", [str(folder.resolve())])


def expire_daily(connection: Connection) -> int:
    """Deletes the backups whose time is up, from each of the study's folders on this machine. Returns how many."""
    ((study, days),) = connection.execute(_TERMS)
    expired = [
        backup.path
        for (folder,) in connection.execute("SELECT path FROM backup_folders")
        for backup in _backups(Path(folder))
        if _age(backup) + _EARLY_BY >= timedelta(min(backup.days, days) if backup.study == study else backup.days)
    ]
    for path in expired:
        path.unlink(missing_ok=True)
    return len(expired)


def _take(connection: Connection, folder: Path, study: str, days: int) -> Path:
    earlier = _backups(folder, study)
    # The disk may be the database's too.
    if earlier and shutil.disk_usage(folder).free < 2 * earlier[-1].path.stat().st_size:
        raise PinglessError(f"{folder} has no room for another backup: free some, or lower backup_days")
    path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{days}d-{study}.backup"
    # Starting again for each device that leaves meanwhile could go on for ever, so the caller redacts it instead.
    with replacing(path) as file, instant(connection):
        write_zip(connection, file)
    return path


def _backups(folder: Path, study: str | None = None) -> list[_Backup]:
    """Oldest first."""
    found = []
    for path in folder.glob("*.backup"):
        if (name := _NAME.fullmatch(path.name)) and study in (None, name["study"]):
            with suppress(ValueError):
                found.append(_Backup(datetime.fromisoformat(name["taken"]), int(name["days"]), name["study"], path))
    return sorted(found)


def _age(backup: _Backup) -> timedelta:
    return datetime.now(UTC) - backup.taken_at
