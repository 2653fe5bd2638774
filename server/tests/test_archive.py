"""`pingless archive`: nothing is lost, doubled or kept that should have gone."""

import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import psycopg
import pyarrow.dataset
import pytest
from commands import PATIENCE_S, eventually, fail, finish, serving, start, succeed, summary
from phones import NOW_S, Phone
from psycopg.conninfo import make_conninfo
from studies import at_version, insert
from traces import asn_of, marked_batch, tables_with

from pingless import analysis
from pingless.analysis import Filter
from pingless.archive import NEEDS_PURGING, checking, moving, purging
from pingless.columnar import copying
from pingless.deletion import retention
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.rollups.refresh import refresh
from pingless.storage.database import Database
from pingless.storage.terms import has_records_older_than

DAY_S = 86400
EVERYONE = {"org.anna": 9, "org.bert": 9}


@pytest.fixture(scope="module")
def idle_server(url):
    with serving("--database-url", url, "--no-maintenance") as server:
        yield server


@pytest.fixture
def study(idle_server, db, url, tmp_path):
    """Two phones, each with three rows from 90 days ago, 60 days ago and today."""
    phones = {mark: Phone(idle_server).enrol().joined_days_ago(100, url) for mark in ("anna", "bert")}
    for mark, phone in phones.items():
        for number, days in enumerate((90, 60, 0), 1):
            phone.upload(marked_batch(mark, number, time_s=NOW_S - days * DAY_S, session=number))
    return SimpleNamespace(
        **phones, url=url, at=("--database-url", url), database=Database(url), place=tmp_path / "archive"
    )


@pytest.fixture
def archived(study):
    assert moving.move(study.database, 35, str(study.place)).measurements == 12
    return study


def counted(url, where=None):
    with analysis.open_study(url=url) as study:
        return attempts(study, where)


def attempts(study, where=None):
    return dict(analysis.census(study, "app", where or Filter())[["app", "attempts"]].to_numpy())


def in_files(place):
    """What any reader of the folder would find."""
    found = Place(place)
    table = pyarrow.dataset.dataset(found.root, filesystem=found.filesystem, partitioning="hive").to_table()
    return table["app"].to_pandas().value_counts().to_dict() if table.num_rows else {}


def live(db):
    return db.execute("SELECT FROM measurements").rowcount


def test_closed_weeks_move_and_every_command_still_covers_them(study, db, tmp_path):
    def said():
        succeed("export", "-o", tmp_path / "all.csv", *study.at)
        return [
            summary("--by", "app,day,asn", *study.at),
            succeed("devices", *study.at).stdout,
            sorted((tmp_path / "all.csv").read_text().splitlines()),
        ]

    before = said()
    assert "Moved 12 measurements of 2 weeks" in succeed("archive", "--to", study.place, *study.at).stdout
    assert (live(db), db.execute("SELECT show_chunks('measurements')").rowcount) == (6, 1)
    assert in_files(study.place) == {"org.anna": 6, "org.bert": 6}
    days = [f"day={datetime.fromtimestamp(NOW_S - age * DAY_S, UTC):%F}" for age in (90, 60)]
    assert sorted(path.name for path in study.place.iterdir()) == ["_pingless.json", *days]
    assert study.place.stat().st_mode & 0o077 == 0
    assert said() == before
    assert "Nothing to move" in succeed("archive", *study.at).stdout
    assert "is whole: 2 files" in succeed("archive", "--check", *study.at).stdout
    assert "12 records of those" in succeed("status", *study.at).stdout
    assert "18 measurements" in succeed("snapshot", tmp_path / "frozen", *study.at).stdout
    assert counted(study.url, Filter(until=days[0][4:])) == {"org.anna": 3, "org.bert": 3}
    assert counted(study.url, Filter(since=days[1][4:])) == {"org.anna": 6, "org.bert": 6}
    assert counted(study.url, Filter(until="2001-01-01")) == {}


def test_an_open_study_follows_late_uploads_and_further_moves(archived, db):
    with analysis.open_study(url=archived.url) as reader:
        assert attempts(reader) == EVERYONE
        for number, days in ((4, 90), (5, 0)):
            archived.anna.upload(marked_batch("anna", number, time_s=NOW_S - days * DAY_S))
        assert attempts(reader) == {"org.anna": 15, "org.bert": 9}
        assert moving.move(archived.database, 35).measurements == 3
        archived.bert.leave()
        assert attempts(reader) == {"org.anna": 15}


def test_a_study_opened_before_the_first_move_follows_it(study):
    with analysis.open_study(url=study.url) as reader:
        moving.move(study.database, 35, str(study.place))
        assert attempts(reader) == EVERYONE


def test_neither_a_chunk_nor_a_file_goes_from_under_a_reader(archived, db):
    archived.anna.upload(marked_batch("anna", 4, time_s=NOW_S - 70 * DAY_S))
    for change in (lambda: moving.move(archived.database, 35), lambda: purging.purge(archived.database)):
        with ThreadPoolExecutor() as pool, analysis.open_study(url=archived.url) as reader, reader.instant():
            expected = counted(archived.url)
            if live(db) == 6:
                archived.bert.leave()
            changing = pool.submit(change)
            eventually(lambda: is_anyone_waiting(db))
            assert attempts(reader) == expected
            assert not changing.done()
        changing.result()
    assert in_files(archived.place) == {"org.anna": 9}


def is_anyone_waiting(db):
    return db.execute(
        "SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid() "
        "AND (wait_event = 'relation' OR query LIKE '%virtualtransaction%')"
    ).rowcount


def test_what_changes_during_the_copy_is_neither_lost_nor_kept(study, db, monkeypatch):
    changes = [study.bert.leave, lambda: study.anna.upload(marked_batch("anna", 4, time_s=NOW_S - 90 * DAY_S))]
    write = moving.write

    def interrupted(*arguments):
        while changes:
            changes.pop()()
        return write(*arguments)

    monkeypatch.setattr(moving, "write", interrupted)
    monkeypatch.setattr(copying, "_SMALL_ROWS", 2)
    assert moving.move(study.database, 35, str(study.place)).measurements == 9
    assert counted(study.url) == {"org.anna": 12}
    assert (in_files(study.place), live(db)) == ({"org.anna": 9}, 3)


def test_a_withdrawal_that_waits_for_the_swap_reaches_the_new_files(study, db, monkeypatch):
    listing, leaving = moving._list, threading.Thread(target=study.bert.leave)

    def with_a_leaver(*arguments):
        if not leaving.ident:
            leaving.start()
            eventually(lambda: is_anyone_waiting(db))
        listing(*arguments)

    monkeypatch.setattr(moving, "_list", with_a_leaver)
    moving.move(study.database, 35, str(study.place))
    leaving.join(PATIENCE_S)
    purging.purge(study.database)
    assert (counted(study.url), in_files(study.place)) == ({"org.anna": 9}, {"org.anna": 6})


@pytest.mark.parametrize("fault", ["a changed byte", "a lost row", "a crash"])
def test_a_chunk_stays_unless_its_copy_is_right(study, db, monkeypatch, fault):
    write, in_parts = Place.write, copying._slabs

    def spoilt(place, name, content):
        write(place, name, content)
        if name.endswith(".parquet"):
            with (study.place / name).open("r+b") as file:
                file.write(b"?")

    def crash(*_):
        raise PinglessError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(
            *{
                "a changed byte": (Place, "write", spoilt),
                "a lost row": (copying, "_slabs", lambda batches: (table[1:] for table in in_parts(batches))),
                "a crash": (moving, "_list", crash),
            }[fault]
        )
        with pytest.raises(PinglessError):
            moving.move(study.database, 35, str(study.place))
    assert (live(db), counted(study.url)) == (18, EVERYONE)
    moving.move(study.database, 35)
    assert (in_files(study.place), counted(study.url)) == ({"org.anna": 6, "org.bert": 6}, EVERYONE)


def test_a_withdrawal_reaches_the_files_and_the_rollups_cover_the_rest(archived, db):
    assert "its 9 measurements" in succeed("withdraw", archived.bert.code, *archived.at).stdout
    assert in_files(archived.place) == {"org.anna": 6}
    try:
        refresh(archived.database)
        everything = "(period, country, network, radio, breakdown) = ('All time', 'All', 'All', 'All', 'tcp_by_app')"
        found = db.execute(f"SELECT keys1, attempts FROM rollup_choices NATURAL JOIN rollup_medians WHERE {everything}")
        assert found.fetchall() == [{"keys1": ["org.anna"], "attempts": [9]}]
    finally:
        db.execute("TRUNCATE rollup_state, rollup_periods")
    assert tables_with(archived.url, "bert") == set()
    succeed("delete", "--yes", archived.anna.id.hex(), *archived.at)
    assert [path.name for path in archived.place.iterdir()] == ["_pingless.json"]


def test_a_server_archives_and_purges_an_object_store_by_itself(study, db, store, monkeypatch):
    for name, value in store.items():
        monkeypatch.setenv(name, value)
    place = "s3://study/by itself"
    with serving(*study.at, "--archive", place, env=store):
        eventually(lambda: live(db) == 6)
        assert (counted(study.url), in_files(place)) == (EVERYONE, {"org.anna": 6, "org.bert": 6})
        study.bert.leave()
        assert counted(study.url) == {"org.anna": 9}
        eventually(lambda: not db.execute(NEEDS_PURGING).rowcount)
    assert in_files(place) == {"org.anna": 6}
    assert "is whole" in succeed("archive", "--check", *study.at, env=store).stdout
    assert "s3://study/by" in fail("summary", "--by", "app", *study.at, env=store | {"AWS_SECRET_ACCESS_KEY": "wrong"})


def test_retention_reaches_volunteers_archived_rows_and_keeps_the_sessions_of_the_others(study, db):
    insert(db, [{"source": "import", "app": "org.old", "time": datetime.fromtimestamp(NOW_S - 90 * DAY_S, UTC)}])
    db.execute("DELETE FROM coverage")
    moving.move(study.database, 35, str(study.place))
    assert study.database.run(lambda connection: has_records_older_than(connection, 70))
    assert not study.database.run(lambda connection: has_records_older_than(connection, 100))
    assert study.database.run(lambda connection: retention.expire(connection, 70)).measurements == 6
    assert counted(study.url, Filter().narrow(asn=[asn_of("anna"), asn_of("bert"), None])) == {
        "org.anna": 6,
        "org.bert": 6,
        "org.old": 1,
    }
    assert {row["session_id"] for row in db.execute("SELECT session_id FROM sessions")} == {2, 3}
    succeed("expire", *study.at)
    assert in_files(study.place) == {"org.anna": 3, "org.bert": 3, "org.old": 1}


def test_a_backup_has_the_archive_and_a_restore_brings_nobody_back(archived, new_study, tmp_path):
    backup, ledger = tmp_path / "study.backup", ("--ledger", tmp_path / "ledger")
    assert "18 measurements" in succeed("backup", "-o", backup, *ledger, *archived.at).stdout
    succeed("withdraw", archived.bert.code, *ledger, *archived.at)

    restore = ("restore", backup, *ledger, "--database-url", new_study)
    assert "--archive" in fail(*restore)
    assert "not this database's" in fail(*restore, "--archive", archived.place)
    assert "1 device and 9 measurements" in succeed(*restore, "--archive", tmp_path / "new").stdout
    assert (counted(new_study), in_files(tmp_path / "new")) == ({"org.anna": 9}, {"org.anna": 6})

    archived.anna.upload(marked_batch("anna", 4, time_s=NOW_S - 70 * DAY_S))
    moving.move(archived.database, 35)
    succeed("restore", backup, *ledger, "--replace", *archived.at)
    assert (counted(archived.url), in_files(archived.place)) == ({"org.anna": 9}, {"org.anna": 6})

    with zipfile.ZipFile(backup, "a") as zipped:
        zipped.writestr("archive/../escaped", "")
    fail("restore", backup, *ledger, "--replace", *archived.at)
    assert not (tmp_path / "escaped").exists()


def test_an_archive_can_move_and_a_missing_or_damaged_one_is_never_passed_over(archived, tmp_path):
    moved = archived.place.rename(tmp_path / "moved")
    assert "has no archive" in fail("summary", "--by", "app", *archived.at)
    withdrawn = finish(start("withdraw", archived.bert.code, *archived.at))
    assert (withdrawn.returncode, "deleted rows remain" in withdrawn.stderr) == (1, True)
    assert "has no archive" in fail("archive", "--to", tmp_path / "empty", *archived.at)
    shutil.copytree(moved, tmp_path / "half", ignore=shutil.ignore_patterns("*.parquet"))
    assert "not a whole copy" in fail("archive", "--to", tmp_path / "half", *archived.at)

    first, second = sorted(moved.glob("*/*.parquet"))
    first.write_bytes(first.read_bytes()[::-1])
    (moved / "stray.parquet").touch()
    assert "is damaged" in fail("archive", "--to", moved, *archived.at)
    assert not second.exists()
    problems = checking.check(archived.database).problems
    for problem, words in zip(problems, ["is damaged", "still holds deleted", "no part of the study"], strict=True):
        assert words in problem


def test_a_copy_is_followed_only_if_it_is_whole_and_nothing_leads_back_to_the_original(archived, tmp_path):
    (link := tmp_path / "link").symlink_to(archived.place)
    assert "Delete" not in succeed("archive", "--to", link, *archived.at).stdout
    copy = shutil.copytree(archived.place, tmp_path / "copy")
    file = min(copy.glob("*/*.parquet"))
    file.write_bytes(file.read_bytes()[:-1])
    assert "not a whole copy" in fail("archive", "--to", copy, *archived.at)
    shutil.copytree(archived.place, copy, dirs_exist_ok=True)
    assert f"Delete {archived.place}:" in succeed("archive", "--to", copy, *archived.at).stdout
    assert f"was last in {copy}" in fail("archive", "--to", archived.place, *archived.at)
    assert counted(archived.url) == EVERYONE


def test_a_copy_of_a_data_folder_has_an_archive_of_its_own(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    (tmp_path / "rows.csv").write_text("time,device,kind,rtt_ms\n2020-01-01,a,tcp,1\n2020-01-01,b,tcp,2\n")
    succeed("import", tmp_path / "rows.csv", "--data", original)
    succeed("archive", "--data", original)
    shutil.copytree(original, copy)
    succeed("delete", "--yes", "a", "--data", copy)
    renamed = original.rename(tmp_path / "renamed")
    assert [summary("--by", "day", "--data", each)[0]["devices"] for each in (renamed, copy)] == [2, 1]
    assert pyarrow.dataset.dataset(copy / "archive").count_rows() == 1


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (None, "no archive yet"),
        (".", "is not empty"),
        ("ftp://127.0.0.1/a", "neither a folder nor a URL"),
        ("s3://me:hidden@study/a", "give its secret in the environment"),
        ("file/below", "cannot"),
    ],
)
def test_an_unfit_place_is_refused(study, db, tmp_path, monkeypatch, place, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(PinglessError, match=cause) as refusal:
        moving.move(study.database, 35, place)
    assert "hidden" not in str(refusal.value)
    assert live(db) == 18


def test_a_column_of_the_operators_own_is_never_lost(new_study, tmp_path):
    with psycopg.connect(new_study) as connection:
        connection.execute("ALTER TABLE measurements ADD remark text")
    assert "remark" in fail("archive", "--to", tmp_path, "--database-url", new_study)


def test_a_role_that_could_read_before_the_upgrade_reads_the_archive(new_database, tmp_path):
    new_study = at_version(new_database(), "0011")
    with psycopg.connect(new_study, row_factory=psycopg.rows.dict_row) as db:
        db.execute('CREATE ROLE "Old reader" LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO "Old reader"')
        insert(db, [{"app": "a", "time": "2020-01-01"}, {"app": "a", "time": "now"}])
    succeed("archive", "--to", tmp_path, "--database-url", new_study)
    assert counted(make_conninfo(new_study, user="Old reader")) == {"a": 2}
