"""Withdrawn means gone from every file, whatever else was running, was killed or has filled the disk.

WITHDRAWAL_ROUNDS=100 runs the property for longer.
"""

import itertools
import os
import random
import secrets
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from commands import PATIENCE_S, eventually, finish, serving, start, succeed
from disks import fill, small_disk
from phones import Phone
from psycopg.conninfo import make_conninfo
from traces import files_with, marked_batch, tables_with

from pingless import analysis, backup
from pingless.archive import checking, moving
from pingless.columnar import copying
from pingless.deletion import erasure, finishing, ledger, tombstones, withdrawal
from pingless.errors import PinglessError
from pingless.exchange import export_file
from pingless.query.snapshot import write_snapshot
from pingless.record.rows import EnrolmentRow
from pingless.storage import ballast, devices, terms
from pingless.storage.database import Database, open_database
from pingless.terms import Terms

ROUNDS = int(os.environ.get("WITHDRAWAL_ROUNDS", "3"))
# What runs, and about how many steps it takes. Starting takes the first few.
COMMANDS = {
    "withdraw": ("withdraw {code}", 130),
    "delete": ("delete --yes {device}", 130),
    "backup": ("backup -o {out}/copy", 90),
    "daily": ("backup --backups {root}/backups", 110),
    "export": ("export -o {out}/copy.parquet", 50),
    "snapshot": ("snapshot {out}/copy", 90),
    "restore": ("restore {given}/backup --replace --ledger {root}/data/withdrawals.ledger", 130),
    "rollup": ("rollup", 100),
    "import": ("import {given}/rows.csv", 50),
    "archive": ("archive", 60),
    "summary": ("summary --by app", 40),
    "question": ("summary", 40),
}
_numbers = itertools.count()


def join(database, mark=None, rows=3):
    """A volunteer with old and new records, whose mark is in every table, the copies and the planner's samples."""
    mark, code, key_hash = mark or f"leaver{next(_numbers)}x", secrets.token_hex(10).upper(), secrets.token_bytes(16)
    enrolment = EnrolmentRow("1", "linux", None, mark, None, None, withdrawal.hash_code(code))
    database.run(lambda connection: devices.enrol(connection, key_hash, enrolment))
    with database.connect() as connection:
        ((device,),) = connection.execute("SELECT id FROM devices WHERE name = %s", [key_hash.hex()])
        connection.execute(
            "INSERT INTO measurements (time, device_id, kind, outcome, rtt_ms, app, app_version, domain) "
            "SELECT now() - make_interval(days => age), %(device)s, 'tcp', 'ok', n, %(mark)s, %(mark)s, %(mark)s "
            "FROM unnest(ARRAY[90, 60, 0]) AS age, generate_series(1, %(rows)s) AS n",
            {"device": device, "mark": mark, "rows": rows},
        )
        connection.execute("INSERT INTO sessions (device_id, session_id, isp) VALUES (%s, 1, %s)", [device, mark])
        connection.execute("ANALYZE measurements, sessions, enrolments")
    copying.refresh(database)
    return SimpleNamespace(mark=mark, code=code, key_hash=key_hash, name=key_hash.hex())


def withdraw(database, volunteer):
    finishing.delete_by_code(database, withdrawal.hash_code(volunteer.code), None)
    return finishing.finish(database, None)


def found(database, query, *values):
    with database.connect() as connection:
        return connection.execute(query, values).rowcount


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A private database with an archive. All that the product writes is under `root`."""
    root = tmp_path_factory.mktemp("w")
    (root / "tmp").mkdir()
    with open_database(root / "data") as database:
        join(database, "stayer")
        moving.move(database, 35)
        yield SimpleNamespace(
            root=root, database=database, at=("--data", root / "data"), env={"TMPDIR": str(root / "tmp")}
        )


def paused(study, name, step, **values):
    """The command, stopped before that step unless it has ended."""
    words = [word.format(root=study.root, **values) for word in COMMANDS[name][0].split()]
    module, at = ("pingless.service.web.answering", ()) if name == "question" else ("pingless", study.at)
    process = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("pausing.py"), str(step), module, *words, *at],
        env=os.environ | study.env | ({} if at else {"PINGLESS_DATABASE_URL": study.database.shared_conninfo}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    process.stdin.write('{"by": ["app"]}')
    process.stdin.close()
    process.stdin = None
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    return process


def end(process, fate):
    """A power cut also takes the shells that would remove its scratch folders."""
    if fate == "power cut":
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
    for number in {"goes on": [signal.SIGCONT], "stopped": [signal.SIGTERM, signal.SIGCONT]}.get(
        fate, [signal.SIGKILL]
    ):
        os.kill(process.pid, number)
    return finish(process)


def rounds():
    chance = random.Random(14)
    names = chance.sample(list(COMMANDS), len(COMMANDS))
    for name in itertools.islice(itertools.cycle(names), ROUNDS):
        yield name, chance.randint(5, COMMANDS[name][1]), chance.choice(["goes on", "stopped", "killed", "power cut"])


@pytest.mark.parametrize(("name", "step", "fate"), list(rounds()))
def test_a_device_that_withdraws_at_any_point_of_any_command_is_in_no_file(study, tmp_path, name, step, fate):
    database, leaver, out = study.database, join(study.database), study.root / "out"
    if name != "archive":
        moving.move(database, 35)
    with database.connect() as connection:
        backup.write(connection, tmp_path / "backup")
    row = f"2020-01-01,{leaver.name},tcp,1,{leaver.mark}"
    (tmp_path / "rows.csv").write_text(f"time,device,kind,rtt_ms,app\n{row}\n")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    assert files_with(study.root, leaver.mark)

    process = paused(study, name, step, out=out, given=tmp_path, code=leaver.code, device=leaver.name)
    # A copy that was finished before the withdrawal is the operator's.
    finished = set(out.glob("copy*"))
    with ThreadPoolExecutor() as threads:
        if name in ("withdraw", "delete"):
            first = end(process, fate)
            if not first.stdout:
                again = [leaver.code] if name == "withdraw" else ["--yes", leaver.name]
                assert "elet" in succeed(name, *again, *study.at).stdout
        else:
            withdrawing = threads.submit(withdraw, database, leaver)
            is_answered = "SELECT FROM withdrawals WHERE key_hash = %s"
            eventually(lambda: is_blocked(database) or found(database, is_answered, leaver.key_hash))
            ended = end(process, fate)
            assert fate != "goes on" or ended.returncode == 0, ended.stderr
            assert withdrawing.result(PATIENCE_S) is None

    # What the next round of a server's upkeep would do.
    finishing.finish_quietly(database)
    if name == "daily":
        backup.keep_daily(database, study.root / "backups")
    left = files_with(study.root, leaver.mark)
    assert {path for path in left if not finished & {path, path.parent}} == set()
    assert checking.check(database).problems == []
    with analysis.open_study(study.root / "data") as reader:
        assert analysis.census(reader, "app")[["app", "attempts"]].to_numpy().tolist() == [["stayer", 9]]


def is_blocked(database):
    return found(database, "SELECT FROM pg_locks WHERE NOT granted")


def test_a_second_try_or_any_other_command_finishes_an_interrupted_withdrawal(study):
    for finisher in ("withdraw", "delete", "summary"):
        leaver = join(study.database)
        moving.move(study.database, 35)
        finishing.delete_by_code(study.database, withdrawal.hash_code(leaver.code), None)
        assert len([each for each in checking.check(study.database).problems if "still holds deleted" in each]) == 2
        arguments = {"withdraw": [leaver.code], "delete": ["--yes", leaver.name], "summary": ["--by", "app"]}[finisher]
        said = succeed(finisher, *arguments, *study.at).stdout
        assert ("stayer" if finisher == "summary" else "an earlier try") in said
        assert files_with(study.root, leaver.mark) == set()


def test_a_server_erases_a_departure_once_that_is_due(study):
    leaver = join(study.database)
    study.database.run(lambda connection: withdrawal.leave(connection, leaver.key_hash, None))
    finishing.finish_quietly(study.database)
    assert files_with(study.root, leaver.mark)
    assert found(study.database, "UPDATE erasures SET due_at = due_at - interval '12 hours'")
    process = start("maintain", *study.at)
    try:
        eventually(lambda: not found(study.database, "SELECT FROM erasures"))
    finally:
        process.terminate()
        finish(process)
    assert files_with(study.root, leaver.mark) == set()


def test_erasing_waits_for_a_transaction_that_can_still_see_the_rows(study, monkeypatch):
    monkeypatch.setattr(finishing, "_TIMEOUT_S", 0)
    leaver = join(study.database)
    with study.database.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert "still open" in withdraw(study.database, leaver)
    finishing.finish_quietly(study.database)
    assert files_with(study.root, leaver.mark) == set()


def test_a_table_that_is_locked_only_puts_erasing_off(study, monkeypatch):
    monkeypatch.setattr(finishing, "_TIMEOUT_S", 0)
    leaver, outlast = join(study.database), erasure._wait_for_older_snapshots
    with study.database.connect() as other:

        async def outlast_and_lock(*arguments):
            await outlast(*arguments)
            other.execute("BEGIN; LOCK coverage")

        with monkeypatch.context() as patch:
            patch.setattr(erasure, "_wait_for_older_snapshots", outlast_and_lock)
            assert "in use" in withdraw(study.database, leaver)
    finishing.finish_quietly(study.database)
    assert files_with(study.root, leaver.mark) == set()


def test_a_user_who_may_only_read_leaves_erasing_to_the_owner_and_writes_nothing(db, new_study):
    db.execute("CREATE ROLE only_reading LOGIN IN ROLE pg_read_all_data")
    database, reader = Database(new_study), Database(make_conninfo(new_study, user="only_reading"))
    finishing.delete(database, [join(database).key_hash], None)
    # Every table takes a number, even a temporary one that is rolled back.
    next_number = "SELECT lo_create(0)"
    with database.connect() as connection:
        ((before,),) = connection.execute(next_number)
        finishing.finish_quietly(reader)
        assert "owner" in finishing.finish(reader, None)
        assert connection.execute(next_number).fetchone() == (before + 1,)


def test_expire_leaves_no_median_of_an_expired_record_in_any_file(tmp_path):
    with open_database(tmp_path) as database:
        join(database, "outdatedx")
        found(database, "DELETE FROM measurements WHERE time > now() - interval '1 day'")
        found(database, "UPDATE enrolments SET model = NULL")
        found(database, "VACUUM FULL measurements")
        succeed("rollup", "--data", tmp_path)
        assert "rollup_medians" in tables_with(database.conninfo, "outdatedx")
        database.run(lambda connection: terms.adopt(connection, Terms("S", "Yes.", retention_days=30), True))
        succeed("expire", "--data", tmp_path)
        assert files_with(tmp_path, "outdatedx") == set()


def test_an_owner_who_is_no_superuser_erases_the_tables_and_keeps_the_spare_ledger(db, new_database):
    db.execute("CREATE ROLE withdrawing LOGIN")
    url = new_database("OWNER withdrawing")
    tables = (
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
        "WHERE relkind = 'r' AND relowner = 'withdrawing'::regrole"
    )
    with psycopg.connect(url, autocommit=True) as administrator:

        def is_stored(mark):
            administrator.execute("CHECKPOINT")
            return any(mark.encode() in content for (content,) in administrator.execute(tables))

        administrator.execute("CREATE EXTENSION timescaledb")
        # A server of one's own may spell times in its own way, too.
        administrator.execute("ALTER ROLE withdrawing SET datestyle = 'SQL, DMY'")
        with open_database(url=make_conninfo(url, user="withdrawing")) as database:
            leaver = join(database)
            assert is_stored(leaver.mark)
            assert withdraw(database, leaver) is None
            assert not is_stored(leaver.mark)
        ((identity,),) = administrator.execute("SELECT id FROM study_identity")
    assert [ledger.read(path).tombstones for path in ledger.spares(identity)] == [{leaver.key_hash}]


def test_the_file_of_a_restore_that_postgres_crashed_in_is_erased(study):
    leaver = join(study.database)
    with suppress(PinglessError), study.database.connect() as connection:
        connection.execute("BEGIN; CREATE TABLE unfinished AS SELECT * FROM measurements; CHECKPOINT")
        ((file,),) = connection.execute("SELECT pg_relation_filepath('unfinished')")
        os.kill(connection.info.backend_pid, signal.SIGKILL)
        connection.execute("SELECT")
    eventually(lambda: has_recovered(study))
    assert study.root / "data/postgres-17" / file in files_with(study.root, leaver.mark)
    assert withdraw(study.database, leaver) is None
    assert files_with(study.root, leaver.mark) == set()


def has_recovered(study):
    with suppress(PinglessError):
        return "reinitializing" in (study.root / "data/postgres.log").read_text() and found(study.database, "SELECT")


@pytest.mark.parametrize("kind", ["backup", "export", "snapshot"])
def test_a_copy_starts_again_if_a_device_leaves_before_it_is_on_the_disk(study, tmp_path, monkeypatch, kind):
    database, leavers, sync = study.database, [join(study.database), join(study.database)], os.fsync
    moving.move(database, 35)
    marks = [each.mark for each in leavers]

    def leave_and_sync(descriptor):
        if leavers:
            key_hash = leavers.pop().key_hash
            with database.connect() as connection:
                connection.execute("INSERT INTO withdrawals VALUES (%s)", [key_hash])
                with connection.transaction():
                    tombstones.delete_withdrawn(connection)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", leave_and_sync)
    with analysis.open_study(study.root / "data") as reader, database.connect() as connection:
        {
            "backup": lambda: backup.write(connection, tmp_path / "copy", lambda: finishing.purge_files(database)),
            "export": lambda: export_file(reader, tmp_path / "copy.csv"),
            "snapshot": lambda: write_snapshot(reader, tmp_path / "copy"),
        }[kind]()
    assert not leavers and files_with(tmp_path, "stayer") and not files_with(tmp_path, *marks)


def test_an_idle_notebook_does_not_keep_its_copies(study):
    with analysis.open_study(study.root / "data") as reader:
        for _ in range(2):
            with reader.instant():
                assert "stayer" in set(analysis.census(reader, "app")["app"])
                scratch = Path(reader.engine._files.scratch.root)
                assert files_with(scratch, "stayer")
            assert not any(scratch.iterdir())


@pytest.fixture
def full(tmp_path_factory):
    """A private database on a disk of its own, with a connection to it that passes for one from another machine."""
    inside = tmp_path_factory.mktemp("d")
    with small_disk(inside, 400) as (wrapper, outside), ExitStack() as stack:
        descriptor = os.open(outside, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        url = make_conninfo(host=f"/proc/self/fd/{descriptor}/s/postgres-17", user="pingless", dbname="postgres")
        yield SimpleNamespace(wrapper=wrapper, outside=outside, at=("--data", inside / "s"), database=Database(url))


def test_each_way_out_works_on_a_full_disk(full):
    with serving(*full.at, wrapper=full.wrapper) as server:
        phone = Phone(server).enrol()
        phone.upload(marked_batch("leaver"))
        by_page, by_command = join(full.database), join(full.database)
        succeed("archive", *full.at, wrapper=full.wrapper)
        # Its deletion writes more to the log than there is ballast.
        heavy = join(full.database, rows=100_000)
        found(full.database, "CHECKPOINT")
        fill(full.outside)
        phone.leave()
        for volunteer in (heavy, by_page):
            fill(full.outside)
            page = httpx.post(
                f"{server.web_url}/withdraw", data={"code": volunteer.code}, trust_env=False, timeout=None
            )
            assert page.status_code == 200
    assert "PANIC" not in (full.outside / "s/postgres.log").read_text()
    fill(full.outside)
    assert "its 9 measurements" in succeed("withdraw", by_command.code, *full.at, wrapper=full.wrapper).stdout
    assert files_with(full.outside / "s/archive", "leaver") == set()
    assert len(ledger.read(full.outside / "s" / ledger.NAME).tombstones) == 4
    (full.outside / "filler").unlink()
    succeed("expire", *full.at, wrapper=full.wrapper)
    assert files_with(full.outside, "leaver") == set()


def test_a_device_can_leave_a_database_on_another_machine_whose_disk_is_full(full):
    with serving(*full.at, "--no-maintenance", wrapper=full.wrapper):
        leaver = join(full.database)
        full.database.run(ballast.refill)
        fill(full.outside)
        assert withdraw(full.database, leaver) is None
        assert not found(full.database, "SELECT FROM disk_ballast")
        assert files_with(full.outside, leaver.mark) == set()
        other = join(full.database)
        fill(full.outside, leaving=10 << 20)
        assert "no room" in withdraw(full.database, other)
        assert tables_with(full.database.conninfo, other.mark) == set()


def test_a_copy_of_a_data_folder_leaves_the_originals_archive_alone(tmp_path):
    original, copy, place = tmp_path / "original", tmp_path / "copy", tmp_path / "archive"
    with open_database(original) as database:
        leaver, stayer = join(database), join(database)
        moving.move(database, 35, str(place))
        # Interrupted, so that any command would finish it.
        finishing.delete(database, [leaver.key_hash], None)
    shutil.copytree(original, copy)
    files = set(place.rglob("*"))
    with open_database(copy) as database:
        finishing.finish_quietly(database)
        with pytest.raises(PinglessError, match="of which this is a copy"):
            withdraw(database, stayer)
        assert set(place.rglob("*")) == files
        assert moving.move(database, 35, str(shutil.copytree(place, tmp_path / "own"))).old_copy is None
        assert files_with(tmp_path / "own", leaver.mark, stayer.mark) == set()
    with open_database(original.rename(tmp_path / "moved")) as database:
        finishing.finish_quietly(database)
        assert checking.check(database).problems == []
    assert files_with(place, stayer.mark) and not files_with(place, leaver.mark)
