"""`backup` and `restore`, and the ledger that keeps a withdrawn device from coming back with them."""

import json
import random
import shutil
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import grpc
import psycopg
import pytest
from commands import eventually, fail, serving, succeed
from phones import Phone, make_batch, status_of
from psycopg.conninfo import make_conninfo
from traces import COPIES, HOUSEKEEPING, contents, marked_batch, tables_with

from pingless import backup
from pingless.deletion import finishing, ledger
from pingless.errors import PinglessError
from pingless.storage import invitations, terms
from pingless.storage.database import Database, open_database
from pingless.terms import Terms

AWKWARD = "tab\t, line\n, back\\slash, \\N and \\. é"


@pytest.fixture
def study(server, db, url, tmp_path):
    """Two phones and an imported device, and a backup of them."""
    stays, leaves = Phone(server).enrol(model="stayer"), Phone(server).enrol(model="leaver")
    stays.upload(marked_batch("stayer"))
    leaves.upload(marked_batch("leaver"))
    db.execute(
        "WITH device AS (INSERT INTO devices (source, name) VALUES ('import', %s) RETURNING id) "
        "INSERT INTO measurements (time, device_id, rtt_ms, app) "
        "SELECT '2016-05-16 01:02:03.456789+08', id, 0.1 + 0.2::float8, %s FROM device",
        [AWKWARD, AWKWARD],
    )
    made = SimpleNamespace(stays=stays, leaves=leaves, file=tmp_path / "study.backup", ledger=tmp_path / "ledger")
    result = succeed("backup", "-o", made.file, "--ledger", made.ledger, "--database-url", url)
    assert result.stdout == f"Wrote 3 devices and 7 measurements to {made.file}.\n"
    return made


def restore(url, file, withdrawals=ledger.NONE, trust_ledger=True):
    with open_database(url=url) as database, database.connect() as connection:
        return backup.restore(connection, file, withdrawals, trust_ledger=trust_ledger, replace=True)


def rewritten(file, change):
    """A copy of a backup, whose members `change` may alter."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    copy = file.with_suffix(".changed")
    with zipfile.ZipFile(copy, "w") as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    return copy


def test_every_table_is_either_backed_up_or_made_again(db, url):
    assert {*contents(url), *HOUSEKEEPING, *COPIES} == {*backup.TABLES, *backup.DERIVED_TABLES, *backup.LOCAL_TABLES}


def test_a_backup_restores_every_row_into_a_new_database_that_then_takes_new_devices(study, db, url, new_database):
    new = new_database()
    with psycopg.connect(new, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET datestyle = 'SQL, DMY'")
    result = succeed("restore", study.file, "--ledger", study.ledger, "--database-url", new)
    assert result.stdout.startswith("Restored 3 devices and 7 measurements from 20")
    with psycopg.connect(new, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} RESET datestyle")
        assert contents(new) == contents(url)
        added = connection.execute("INSERT INTO devices (source, name) VALUES ('import', 'new') RETURNING id")
        assert added.fetchone() == connection.execute("SELECT max(id) FROM devices").fetchone()
    assert stat.S_IMODE(study.file.stat().st_mode) == 0o600


def test_a_device_that_withdrew_after_the_backup_stays_deleted(study, url, new_study):
    succeed("withdraw", study.leaves.code, "--ledger", study.ledger, "--database-url", url)
    new = new_study
    result = succeed("restore", study.file, "--ledger", study.ledger, "--database-url", new)
    assert "Left out 1 device that withdrew after that." in result.stdout
    assert tables_with(new, "leaver", study.leaves.id.hex()) == {"withdrawals"}
    assert contents(new) == contents(url)


def test_restoring_under_a_running_server_keeps_its_withdrawals_and_lets_the_others_go_on(study, url):
    study.leaves.leave()
    study.stays.upload(make_batch(number=2))
    assert "--replace" in fail("restore", study.file, "--ledger", study.ledger, "--database-url", url)
    succeed("restore", study.file, "--without-ledger", "--replace", "--database-url", url)
    assert tables_with(url, "leaver", study.leaves.id.hex()) == {"withdrawals"}
    assert status_of(study.leaves.upload, make_batch(number=2)) == grpc.StatusCode.PERMISSION_DENIED
    assert study.stays.upload(make_batch(number=3)) == (3, 3, 0)


@pytest.mark.parametrize("tables", [("enrolments", "devices"), ("measurements", "withdrawals")])
def test_restoring_outlasts_a_call_that_takes_the_tables_in_another_order(study, db, url, tables):
    with ThreadPoolExecutor() as threads, psycopg.connect(url) as call:
        # So that the restore is the one to notice a deadlock.
        call.execute("SET deadlock_timeout = '10min'")
        call.execute(f"SELECT FROM {tables[0]}")
        impatient = make_conninfo(url, options="-c deadlock_timeout=500ms")
        restoring = threads.submit(restore, impatient, study.file)
        eventually(lambda: db.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        call.execute("SET lock_timeout = '5s'")
        # If the restore looked for a deadlock before there was one, this call gives way.
        with suppress(psycopg.errors.LockNotAvailable):
            call.execute(f"SELECT FROM {tables[1]}")
        call.rollback()
        assert restoring.result().measurements == 7


def test_a_backup_that_was_given_a_password_is_named(url, tmp_path):
    file = tmp_path / "locked"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", "")
        archive.getinfo("manifest.json").flag_bits |= 1
    with pytest.raises(PinglessError, match="password"):
        restore(url, file)


def test_restore_wants_a_ledger(study, url, tmp_path):
    command = ("restore", study.file, "--replace", "--database-url", url)
    assert "--ledger FILE" in fail(*command)
    assert "No such file" in fail(*command, "--ledger", tmp_path / "lost")
    assert "not a ledger" in fail(*command, "--ledger", study.file)


def test_restore_refuses_an_empty_ledger_and_one_that_is_older_than_the_backup(study, url):
    stale = ledger.read(study.ledger)
    study.leaves.leave()
    succeed("backup", "-o", study.file, "--database-url", url)
    before = contents(url)
    with pytest.raises(PinglessError, match="not kept for the study"):
        restore(url, study.file, ledger.NONE, trust_ledger=False)
    with pytest.raises(PinglessError, match="older than the backup"):
        restore(url, study.file, stale, trust_ledger=False)
    assert contents(url) == before


def test_a_damaged_backup_changes_nothing(study, url, tmp_path):
    before = contents(url)
    whole = study.file.read_bytes()
    damaged = tmp_path / "damaged"
    chance = random.Random(5)
    refused = 0
    for _ in range(25):
        data = bytearray(whole)
        place = chance.randrange(len(data))
        data[place] ^= 1 << chance.randrange(8)
        damaged.write_bytes(data[:place] if chance.random() < 0.2 else data)
        try:
            restore(url, damaged)
        except PinglessError:
            refused += 1
    # A flipped bit in a member's date harms nothing.
    assert refused > 10
    assert contents(url) == before


def test_a_backup_with_missing_rows_or_from_a_newer_release_is_refused(study, url):
    def lose_rows(_, members):
        members["measurements.tsv"] = b""

    with pytest.raises(PinglessError, match="measurements has 0 rows of 7"):
        restore(url, rewritten(study.file, lose_rows))
    with pytest.raises(PinglessError, match="newer Pingless"):
        restore(url, rewritten(study.file, lambda manifest, _: manifest.update(database_version="9999")))


def test_a_backup_from_before_a_table_and_a_column_were_added_restores(study, url):
    def make_older(manifest, members):
        del manifest["tables"]["tracker_domains"]
        del manifest["tables"]["sealing_key"]
        for table, count in {"measurements": 1, "devices": 2, "enrolments": 3}.items():
            del manifest["tables"][table]["columns"][-count:]
            rows = members[f"{table}.tsv"].splitlines()
            members[f"{table}.tsv"] = b"".join(row.rsplit(b"\t", count)[0] + b"\n" for row in rows)

    before = contents(url)
    assert restore(url, rewritten(study.file, make_older)).measurements == 7
    after = contents(url)
    assert [name for name in before if before[name] != after[name]] == ["measurements"]


def test_a_failed_backup_leaves_the_last_one(study, url, tmp_path):
    whole = study.file.read_bytes()
    line = fail("backup", "-o", study.file, "--database-url", url, wrapper=["prlimit", "--fsize=1000"])
    assert line == f"pingless: cannot write {study.file}: File too large"
    assert study.file.read_bytes() == whole
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ledger", "study.backup"]
    assert "is the ledger" in fail("backup", "-o", study.ledger, "--ledger", study.ledger, "--database-url", url)


def test_the_ledger_command_repairs_a_database_that_was_put_back_with_other_tools(study, url, new_study, tmp_path):
    study.leaves.leave()
    assert "1 withdrawal, 0 of them new" in succeed("ledger", study.ledger, "--database-url", url).stdout
    url = new_study
    restore(url, study.file)
    assert "measurements" in tables_with(url, "leaver")
    copy = shutil.copy(study.ledger, tmp_path / "copy")
    assert "1 withdrawal, 1 of them new" in succeed("ledger", copy, "--database-url", url).stdout
    assert tables_with(url, "leaver", study.leaves.id.hex()) == {"withdrawals"}


def test_a_study_that_names_no_ledger_has_a_spare_that_its_copies_do_not_share(new_study, new_database, tmp_path):
    original, copy, file = Database(new_study), new_database(), tmp_path / "backup"

    def names(url):
        with psycopg.connect(url) as connection:
            return [name for (name,) in connection.execute("SELECT name FROM devices ORDER BY 1")]

    with original.connect() as connection:
        connection.execute("UPDATE study_identity SET id = gen_random_uuid()")
        connection.execute("INSERT INTO devices (source, name) VALUES ('import', 'a'), ('import', 'b')")
        study = backup.write(connection, file).study
    succeed("delete", "--yes", "a", "--database-url", new_study)
    (spare,) = ledger.spares(study)
    assert str(spare) in fail("restore", file, "--database-url", copy)
    assert "Left out 1 device" in succeed("restore", file, "--ledger", spare, "--database-url", copy).stdout
    succeed("delete", "--yes", "b", "--database-url", copy)

    # The original is put back with other tools.
    with original.connect() as connection:
        connection.execute("TRUNCATE withdrawals; INSERT INTO devices (source, name) VALUES ('import', 'a')")
    with serving("--database-url", new_study):
        assert (names(new_study), names(copy)) == (["b"], [])


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_restore_revives_no_code_no_expired_record_and_no_month(new_study, new_database, tmp_path, is_lost):
    database, file, kept = Database(new_study), tmp_path / "backup", tmp_path / "ledger"
    first = Terms("Study", "I agree.", retention_days=90, invitation_codes=("retired", "kept"))
    second = replace(first, retention_days=30, invitation_codes=("kept",))
    database.run(lambda connection: terms.adopt(connection, first))
    for code in ("leaked", "limited"):
        database.run(partial(invitations.add, code=code, most_uses=None))
    with database.connect() as connection:
        connection.execute("""
            WITH device AS (INSERT INTO devices (source, name) VALUES ('agent', 'one') RETURNING id)
            INSERT INTO measurements (time, device_id)
            SELECT now() - make_interval(days => age), id FROM device, unnest(ARRAY[0, 60]) AS age;
            INSERT INTO publications (month, figures) VALUES ('2020-01', '[1]'), ('2020-02', '[2]')
        """)
        backup.write(connection, file)
        connection.execute("UPDATE publications SET retracted = true WHERE month = '2020-02'")
        connection.execute("INSERT INTO publications (month, figures) VALUES ('2020-03', '[3]')")
    database.run(lambda connection: terms.adopt(connection, second, shorten_retention=True))
    database.run(partial(invitations.withdraw, code="leaked"))
    database.run(partial(invitations.limit, code="limited", most_uses=5))
    finishing.sync_ledgers(database, kept)

    target = Database(new_database()) if is_lost else database
    said = succeed("restore", file, "--replace", "--ledger", kept, "--database-url", target.conninfo).stdout
    assert target.run(terms.current_terms).retention_days == 30
    usable = {each.code: each.most_uses for each in target.run(invitations.every) if each.state == "open"}
    assert usable == {"limited": 5} | ({} if is_lost else {"kept": None})
    assert ("nobody can join" in said, "again: 2020-03" in said) == (is_lost, is_lost)
    with target.connect() as connection:
        assert connection.execute("SELECT FROM measurements").rowcount == 1
        assert connection.execute("SELECT retracted, figures FROM publications ORDER BY month").fetchall() == [
            (False, [1]),
            (True, [2]),
            (True, []) if is_lost else (False, [3]),
        ]
    assert target.run(lambda connection: terms.adopt(connection, second)) == second

    # A newer backup turns up, which has the month.
    with database.connect() as connection:
        backup.write(connection, newer := tmp_path / "newer")
    with target.connect() as connection:
        backup.restore(connection, newer, ledger.read(kept), trust_ledger=False, replace=True)
        assert connection.execute("SELECT figures FROM publications WHERE month = '2020-03'").fetchall() == [([3],)]


def test_a_ledger_reads_the_same_after_editors_and_joining(tmp_path):
    chance = random.Random(1)
    path = tmp_path / "ledger"
    for _ in range(50):
        first, second, third = ({chance.randbytes(16) for _ in range(chance.randrange(1, 4))} for _ in range(3))
        texts = []
        for tombstones in (first, second):
            path.unlink(missing_ok=True)
            ledger.append(path, tombstones)
            texts.append(path.read_text())
        text = chance.choice([str, str.upper, str.rstrip])(chance.choice(["", "\n \n"]).join(texts))
        path.write_text(text, encoding=chance.choice(["utf-8", "utf-8-sig"]), newline=chance.choice(["\n", "\r\n"]))
        ledger.append(path, third)
        assert ledger.read(path).tombstones == first | second | third


def test_a_damaged_line_of_a_ledger_is_named(tmp_path):
    path = tmp_path / "ledger"
    ledger.append(path, [bytes(16), b"\1" * 16])
    path.write_text(path.read_text()[:-5])
    with pytest.raises(PinglessError, match="line 3 is damaged"):
        ledger.read(path)
