"""A folder of daily backups, none of which outlives what volunteers were told.

A backup's name says when it was taken, for how many days it may be kept, and of which study. So it expires even after
its database has been lost, and no other file in the folder is ever touched.

A copy of the study, made to try something out, must not change the original's backups. So only a server takes over a
folder that has some already, and the folder's ledger is written but never applied: only `restore` reads it.
"""

import re
import shutil
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pingless.backup.manifest import Connection
from pingless.backup.redacting import redact, tombstones_to_redact
from pingless.backup.writing import instant, write_zip
from pingless.deletion import erasure, ledger
from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.locks import lock, lock_file
from pingless.storage.data_folder import DATA_DIRECTORY
from pingless.storage.database import Database
from pingless.terms import BACKUP_DAYS

_LOCK = "backups.lock"
_NAME = re.compile(r"(?P<taken>[0-9]{8}T[0-9]{6}Z)-(?P<days>[0-9]{1,3})d-(?P<study>[0-9a-f]{8})\.backup")
# Under a day, so that an hourly check takes the next backup before one that is kept for a single day expires.
_DUE_AFTER = timedelta(hours=22)
# Backups expire this much early, since a server looks for expired ones only now and then.
_EARLY_BY = timedelta(minutes=10)
# Each withdrawal rewrites every backup. Those larger than this are rewritten at most once in `erasure.LATER`.
_LARGE_BYTES = 100_000_000
_THIS_DATABASE = f"concat_ws(' ', current_database(), ({DATA_DIRECTORY}))"
_FOLDERS = f"SELECT path, bool_or(database = {_THIS_DATABASE}) FROM backup_folders GROUP BY path"
# The study's short id, and the days that its backups may be kept: the least that any current volunteer was told.
_STUDY_AND_DAYS = f"""
    WITH told AS (
        SELECT DISTINCT ON (consent_version) id, consent_version, backup_days
        FROM study_settings ORDER BY consent_version, id DESC
    )
    SELECT left(id::text, 8), least(
        coalesce((SELECT backup_days FROM told ORDER BY id DESC LIMIT 1), {BACKUP_DAYS}),
        (SELECT min(coalesce(backup_days, {BACKUP_DAYS})) FROM enrolments LEFT JOIN told USING (consent_version))
    ) FROM study_identity
"""


class DailyResult(NamedTuple):
    # The new backup, if one was due.
    taken: Path | None
    # How many backups were rewritten to leave out a withdrawn device.
    redacted: int


class _Backup(NamedTuple):
    taken_at: datetime
    days: int
    study_id: str
    path: Path


def keep_daily(database: Database, folder: Path, *, only_if_due: bool = True) -> DailyResult:
    """Takes a backup, deletes expired ones, and removes withdrawn devices from the rest."""
    with database.connect() as connection, ExitStack() as held:
        ((study_id, days),) = connection.execute(_STUDY_AND_DAYS)
        if _backups(folder, study_id) and (str(folder.resolve()), True) not in connection.execute(_FOLDERS):
            raise PinglessError(
                f"{folder} has the backups of another copy of this study: name another folder, or -o FILE. "
                "If this database has replaced that copy, give the folder to its `serve` or `maintain` first"
            )
        adopt_folder(connection, folder)
        lock(held.enter_context(lock_file(folder / _LOCK)))
        expire_daily(connection)
        taken, redacted, failures = None, 0, []
        try:
            has_recent = any(timedelta() <= _age(each) < _DUE_AFTER for each in _backups(folder, study_id))
            if not (only_if_due and has_recent):
                taken = _take(connection, folder, study_id, days)
        except PinglessError as error:
            failures.append(error)
        for path in (backup.path for backup in _backups(folder, study_id)):
            # A server may delete an expired backup meanwhile, without taking the lock.
            with suppress(FileNotFoundError):
                try:
                    if path == taken or not (only_if_due and _is_large_and_recent(path)):
                        redacted += _redact(connection, path)
                except PinglessError as error:
                    failures.append(error)
        expire_daily(connection)
        database.run(lambda other: ledger.sync(other, folder / ledger.NAME))
    if failures:
        raise failures[0]
    return DailyResult(taken, redacted)


def adopt_folder(connection: Connection, folder: Path) -> None:
    """Creates and registers a backup folder. Its parent must exist, so that an unmounted disk is noticed."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PinglessError(f"cannot keep backups in {folder}: {error.strerror}") from error
    connection.execute(
        f"INSERT INTO backup_folders VALUES (%s, {_THIS_DATABASE}) ON CONFLICT DO NOTHING", [str(folder.resolve())]
    )


def expire_daily(connection: Connection) -> int:
    """Deletes the backups whose time is up, from each of the study's folders on this machine. Returns how many."""
    ((study_id, days),) = connection.execute(_STUDY_AND_DAYS)
    expired = [
        backup.path
        for folder, is_ours in connection.execute(_FOLDERS)
        for backup in _backups(Path(folder))
        if _age(backup) + _EARLY_BY
        >= timedelta(min(backup.days, days) if is_ours and backup.study_id == study_id else backup.days)
    ]
    for path in expired:
        path.unlink(missing_ok=True)
    return len(expired)


def _take(connection: Connection, folder: Path, study_id: str, days: int) -> Path:
    if earlier := _backups(folder, study_id):
        _check_room(earlier[-1].path, 2)
    path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{days}d-{study_id}.backup"
    # Restarting for each device that leaves meanwhile could go on for ever, so the caller redacts the backup instead.
    with replacing(path) as file, instant(connection):
        write_zip(connection, file)
    return path


def _redact(connection: Connection, path: Path) -> bool:
    """Rewrites a backup if it holds anything that has been deleted. Returns whether it did."""
    if (tombstones := tombstones_to_redact(connection, path)) is None:
        return False
    _check_room(path, 1.25)
    redact(path, tombstones)
    return True


def _check_room(backup: Path, times: float) -> None:
    """Refuses unless `times` the backup's size is free, since the database may be on the same disk."""
    if shutil.disk_usage(backup.parent).free < times * backup.stat().st_size:
        raise PinglessError(f"{backup.parent} has no room to write a backup: free some, or lower backup_days")


def _is_large_and_recent(backup: Path) -> bool:
    found = backup.stat()
    return found.st_size > _LARGE_BYTES and 0 <= time.time() - found.st_mtime < erasure.LATER.total_seconds()


def _backups(folder: Path, study_id: str | None = None) -> list[_Backup]:
    """Lists the folder's backups, or only one study's, oldest first."""
    found = []
    for path in folder.glob("*.backup"):
        if (name := _NAME.fullmatch(path.name)) and study_id in (None, name["study"]):
            with suppress(ValueError):
                found.append(_Backup(datetime.fromisoformat(name["taken"]), int(name["days"]), name["study"], path))
    return sorted(found)


def _age(backup: _Backup) -> timedelta:
    return datetime.now(UTC) - backup.taken_at
