"""`--backups FOLDER`: a backup a day, which loses whoever withdraws and never outlives its time."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest
from commands import eventually, fail, finish, start, succeed
from psycopg.conninfo import conninfo_to_dict
from studies import insert
from traces import contents, files_with

from pingless import backup
from pingless.archive import moving
from pingless.backup import daily
from pingless.deletion import finishing, ledger
from pingless.errors import PinglessError
from pingless.record.rows import EnrolmentRow
from pingless.storage import devices, terms
from pingless.storage.database import Database
from pingless.terms import Terms


def aged(path, **age):
    """Renames a backup as if it had been taken so long ago."""
    taken = datetime.now(UTC) - timedelta(**age)
    return path.rename(path.with_name(f"{taken:%Y%m%dT%H%M%SZ}-{path.name.partition('-')[2]}"))


def adopt(database, **changes):
    study = Terms("Study", "I agree.", **changes)
    return database.run(lambda connection: terms.adopt(connection, study))


def enrol(database, key_hash):
    enrolment = EnrolmentRow("1", "linux", None, f"mark{key_hash.hex()}", None, None, key_hash * 2)
    database.run(lambda connection: devices.enrol(connection, key_hash, enrolment))
    return enrolment[3]


def test_one_is_taken_each_day_and_none_outlives_its_time(new_study, tmp_path):
    database, folder = Database(new_study), tmp_path / "backups"
    adopt(database, backup_days=3)
    oldest = aged(backup.keep_daily(database, folder).taken, hours=21)
    assert backup.keep_daily(database, folder).taken is None
    oldest = aged(oldest, days=2, hours=23)
    middle = aged(backup.keep_daily(database, folder).taken, days=2)
    newest = backup.keep_daily(database, folder).taken
    others = {folder / name for name in ("mine.backup", f"{datetime.now(UTC):%Y%m%d}T000000Z-9d-00000000.backup")}
    for path in (*others, folder / "20200101T000000Z-9d-00000000.backup"):
        path.touch()
    backup.keep_daily(database, folder)
    assert set(folder.glob("*.backup")) == {oldest, middle, newest, *others}

    aged(oldest, days=2, hours=23, minutes=55)
    assert "1 expired backup" in succeed("expire", "--database-url", new_study).stdout
    assert set(folder.glob("*.backup")) == {middle, newest, *others}
    adopt(database, backup_days=1)
    backup.keep_daily(database, folder)
    assert set(folder.glob("*.backup")) == {newest, *others}


def test_a_longer_time_holds_only_once_every_volunteer_has_accepted_it(new_study, tmp_path):
    database = Database(new_study)

    def accept(study):
        enrolment = EnrolmentRow(study.consent_version, "linux", None, None, None, None, bytes(32))
        database.run(lambda connection: devices.enrol(connection, bytes(16), enrolment))

    accept(adopt(database, backup_days=2))
    longer = adopt(database, backup_days=9, consent_label="2")
    assert "-2d-" in aged(backup.keep_daily(database, tmp_path).taken, days=1).name
    accept(longer)
    assert "-9d-" in backup.keep_daily(database, tmp_path).taken.name


def test_a_withdrawn_device_leaves_every_backup_and_the_others_restore_as_they_were(db, url, new_study, tmp_path):
    database, folder = Database(url), tmp_path / "backups"
    for name, days in (("stayer", ["2020-01-01"]), ("leaver", ["2020-01-01", "2020-02-01"])):
        rows = "".join(f"{day},{name},tcp,1,org.{name}\n" for day in (*days, datetime.now(UTC).date()))
        (tmp_path / f"{name}.csv").write_text(f"time,device,kind,rtt_ms,app\n{rows}")
        succeed("import", tmp_path / f"{name}.csv", "--database-url", url)
    insert(db, [{"device": "tab\tand\nline", "source": "import", "app": "a\tb\\\n", "time": "now"}])
    moving.move(database, 35, str(tmp_path / "archive"))
    older = aged(backup.keep_daily(database, folder).taken, days=1)
    damaged = aged(backup.keep_daily(database, folder).taken, days=2)
    damaged.write_bytes(b"no backup")
    succeed("delete", "--yes", "leaver", "--database-url", url)
    assert files_with(folder, "leaver") == {older}
    with pytest.raises(PinglessError, match="is damaged"):
        backup.keep_daily(database, folder)
    assert files_with(folder, "leaver") == set()
    damaged.unlink()
    assert backup.keep_daily(database, folder) == (None, 0)

    flags = ("--archive", tmp_path / "restored", "--without-ledger", "--database-url", new_study)
    assert "2 devices and 3 measurements" in succeed("restore", older, *flags).stdout
    assert "is whole: 1 file" in succeed("archive", "--check", "--database-url", new_study).stdout
    restored, live = contents(new_study), contents(url)
    assert [name for name in backup.TABLES if restored[name] != live[name]] in (
        ["archive_files"],
        ["study_identity", "archive_files"],
    )


def test_maintenance_keeps_the_folder_with_a_ledger_of_its_own(new_study, tmp_path):
    at, folder = ("--database-url", new_study), tmp_path / "backups"
    assert "cannot keep backups" in fail("maintain", "--backups", tmp_path / "unmounted/backups", *at)
    process = start("maintain", *at, env={"PINGLESS_BACKUPS": folder})
    try:
        eventually(lambda: list(folder.glob("*-30d-*.backup")))
    finally:
        process.terminate()
    assert finish(process).returncode == 0
    assert folder.stat().st_mode & 0o077 == 0
    (first,) = folder.glob("*.backup")
    aged(first, hours=1)
    assert "taken already" in succeed("backup", "--backups", folder, "--if-due", *at).stdout
    taken = succeed("backup", *at, env={"PINGLESS_BACKUPS": folder}).stdout.split()[1].removesuffix(".")
    assert len(list(folder.glob("*.backup"))) == 2
    succeed("restore", taken, "--ledger", folder / ledger.NAME, *at)


def test_a_copy_of_the_study_can_neither_change_nor_shorten_the_originals_backups(new_study, new_database, tmp_path):
    original, key_hash = Database(new_study), bytes(16)
    mark = enrol(original, key_hash)
    kept = aged(backup.keep_daily(original, tmp_path).taken, days=2)
    copy = new_database(f"TEMPLATE {conninfo_to_dict(new_study)['dbname']}")
    finishing.delete(Database(copy), [key_hash], None)
    adopt(Database(copy), backup_days=1)
    with Database(copy).connect() as connection:
        assert backup.expire_daily(connection) == 0
    assert "another copy" in fail("backup", "--database-url", copy, env={"PINGLESS_BACKUPS": tmp_path})
    assert files_with(tmp_path, mark) == {kept}


def test_a_tombstone_that_another_database_put_in_the_folder_deletes_nothing(new_study, tmp_path):
    database, at = Database(new_study), ("--backups", tmp_path, "--database-url", new_study)
    enrol(database, bytes(16))
    ledger.append(tmp_path / ledger.NAME, [bytes(16)])
    process = start("maintain", *at)
    try:
        eventually(lambda: list(tmp_path.glob("*.backup")))
    finally:
        process.terminate()
        finish(process)
    succeed("backup", *at)
    assert len(contents(new_study)["enrolments"]) == 1


def test_a_large_backup_rests_between_rewrites_and_none_fills_the_disk(new_study, tmp_path, monkeypatch):
    database = Database(new_study)
    mark = enrol(database, bytes(16))
    taken = backup.keep_daily(database, tmp_path).taken
    finishing.delete(database, [bytes(16)], None)
    monkeypatch.setattr(daily, "_LARGE_BYTES", 0)
    assert backup.keep_daily(database, tmp_path) == (None, 0)
    os.utime(taken, (time.time() - 7 * 3600,) * 2)
    with monkeypatch.context() as patch, pytest.raises(PinglessError, match="no room"):
        usage = shutil.disk_usage(tmp_path)._replace(free=taken.stat().st_size)
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        backup.keep_daily(database, tmp_path)
    assert backup.keep_daily(database, tmp_path) == (None, 1)
    assert files_with(tmp_path, mark) == set()
