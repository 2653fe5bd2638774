"""The copies by column: whatever happens to the rows, a query gives what PostgreSQL holds."""

import random
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from commands import eventually, serving, succeed
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from studies import insert
from traces import tables_with

from pingless.analysis import Filter, Study
from pingless.archive import moving
from pingless.columnar import copying, keeping, weeks
from pingless.deletion import erasure, finishing
from pingless.errors import PinglessError
from pingless.storage.database import Database
from pingless.storage.reading import at_one_instant

START = datetime(2024, 1, 1, tzinfo=UTC)
TEXTS = ["plain", "", None, 'a "b", c', "line\nbreak\r\n", "\ufeffé\\N", "\\.", " "]


def rows_of(dice, count, devices=4):
    return [
        {
            "device": dice.randrange(devices),
            "time": START + timedelta(seconds=dice.randrange(10 * 86_400)),
            "app": dice.choice(TEXTS),
            "rtt_ms": dice.random(),
        }
        for _ in range(count)
    ]


def read(database, where=None):
    with Study.of(database) as study:
        batches = study.rows(["rtt_ms", "device_id", "time", "app"], where or Filter())
        return sorted((row for batch in batches for row in batch.to_pylist()), key=lambda row: row["rtt_ms"])


def stored(db, condition="true"):
    return db.execute(f"SELECT rtt_ms, device_id, time, app FROM measurements WHERE {condition} ORDER BY 1").fetchall()


def uncopied(database):
    with at_one_instant(database) as connection:
        return weeks.count_uncopied(connection, weeks.weeks(connection))


def test_queries_follow_any_sequence_of_changes(db, database, monkeypatch):
    monkeypatch.setattr(copying, "_SMALL_ROWS", 6)
    dice = random.Random(1)
    steps = [
        lambda: insert(db, rows_of(dice, 30)),
        lambda: insert(db, rows_of(dice, 3)),
        lambda: db.execute("DELETE FROM measurements WHERE rtt_ms BETWEEN %s AND %s", [x := dice.random(), x + 0.1]),
        lambda: db.execute("UPDATE measurements SET app = 'new' WHERE rtt_ms < %s", [dice.random() / 5]),
        lambda: db.execute("UPDATE measurements SET device_id = device_id + 1 WHERE rtt_ms > 0.9"),
        lambda: db.execute("SELECT drop_chunks('measurements', older_than => %s)", [START + timedelta(4)]),
        lambda: copying.refresh(database),
        lambda: copying.refresh(database),
        lambda: copying.refresh(database, purging=True),
        lambda: db.execute(weeks.DROP_OUTDATED),
    ]
    for step in (*steps[:1], *steps[6:7], *dice.sample(steps * 3, len(steps) * 3)):
        step()
        assert read(database) == stored(db)
    copying.refresh(database)
    assert (uncopied(database), read(database)) == (0, stored(db))
    assert read(database, Filter(since="2024-01-06", until="2024-01-07")) == stored(
        db, "time >= '2024-01-06Z' AND time < '2024-01-08Z'"
    )


def test_a_row_that_commits_after_later_ones_is_not_passed_over(db, url, database, monkeypatch):
    monkeypatch.setattr(copying, "_WAIT_S", 0)
    dice = random.Random(2)
    insert(db, rows_of(dice, 40))
    with psycopg.connect(url, row_factory=dict_row) as slow:
        insert(slow, rows_of(dice, 1))
        insert(db, rows_of(dice, 5))
        with pytest.raises(PinglessError, match="still adding rows"):
            copying.refresh(database)
    copying.refresh(database)
    assert (uncopied(database), len(read(database))) == (0, 46)


def test_a_deletion_during_the_copying_is_not_undone(db, database, monkeypatch):
    insert(db, rows_of(random.Random(3), 40))
    store = copying._store

    def interrupted(*arguments):
        db.execute("DELETE FROM measurements WHERE rtt_ms < 0.5")
        store(*arguments)

    monkeypatch.setattr(copying, "_THREADS", 1)
    monkeypatch.setattr(copying, "_store", interrupted)
    copying.refresh(database)
    assert read(database) == stored(db)


@pytest.mark.parametrize("is_purged", [True, False])
def test_erasure_leaves_no_copy_of_a_deleted_row(db, url, database, is_purged):
    insert(db, [{"device": name, "app": name} for name in ("leaver", "stayer")], time=START)
    copying.refresh(database)
    db.execute("DELETE FROM measurements WHERE app = 'leaver'; DELETE FROM devices WHERE name = 'leaver'")
    assert tables_with(url, "leaver") == {"column_copies"}
    db.execute(erasure.NOTE, [erasure.NOW, START, START])
    file = db.execute("SELECT pg_relation_filenode('column_copies')").fetchone()
    if is_purged:
        keeping.purge(database)
    database.run(lambda connection: erasure.erase(connection, 30))
    assert (tables_with(url, "leaver"), uncopied(database)) == (set(), 0 if is_purged else 1)
    assert db.execute("SELECT pg_relation_filenode('column_copies')").fetchone() != file
    assert not db.execute("SELECT FROM changed_days").rowcount


def test_deletions_gather_for_as_long_as_their_purge_is_large(db, database, tmp_path):
    insert(db, [{"device": name} for name in "abc"], time=START)
    moving.move(database, 0, str(tmp_path / "archive"))
    db.execute("UPDATE archive_files SET rows = 600000; DELETE FROM devices WHERE name IN ('a', 'b')")
    assert not db.execute(finishing.IS_PURGE_DUE).rowcount
    finishing.finish_quietly(database)
    db.execute("UPDATE archive_deletions SET noted_at = now() - interval '11 minutes'")
    assert db.execute(finishing.IS_PURGE_DUE).rowcount
    assert (finishing.purge_files(database), len(read(database))) == (1, 1)


def test_an_import_a_server_and_a_late_reader_each_copy_and_a_guest_only_reads(new_study, tmp_path, monkeypatch):
    database = Database(new_study)
    lines = (f"2024-01-01,d{n % 9},tcp,{n + 1}e-3\n" for n in range(keeping.USUAL_LAG_ROWS))
    (tmp_path / "rows.csv").write_text("time,device,kind,rtt_ms\n" + "".join(lines))
    succeed("import", tmp_path / "rows.csv", "--database-url", new_study)
    assert uncopied(database) == 0
    monkeypatch.setattr(keeping, "LONG_LAG_ROWS", 100)
    with psycopg.connect(new_study, autocommit=True) as db:
        db.execute("DELETE FROM copied_weeks; CREATE ROLE guest_of_copies LOGIN IN ROLE pg_read_all_data")
        guests = read(Database(make_conninfo(new_study, user="guest_of_copies")))
        assert uncopied(database) == len(guests) == keeping.USUAL_LAG_ROWS
        assert (read(database), uncopied(database)) == (guests, 0)
        db.execute("DELETE FROM copied_weeks")
    with serving("--database-url", new_study):
        eventually(lambda: uncopied(database) == 0)


def test_a_withdrawal_during_an_import_costs_no_copy_and_a_full_disk_costs_no_secret(db, url, database, monkeypatch):
    insert(db, [{"device": name, "app": name} for name in ("earlier", "later", "stayer")], time=START)
    copying.refresh(database)
    with psycopg.connect(url, row_factory=dict_row) as importing:
        insert(importing, [{"device": "stayer"}], time=START)
        db.execute("DELETE FROM measurements WHERE app = 'earlier'")
        keeping.purge(database)
        assert ("column_copies" in tables_with(url, "earlier"), uncopied(database)) == (False, 0)

    async def never(*_):
        return False

    monkeypatch.setattr(copying, "_NEGLIGIBLE_BYTES", 0)
    monkeypatch.setattr(copying.ballast, "has_room", never)
    db.execute("DELETE FROM measurements WHERE app = 'later'")
    keeping.purge(database)
    assert "column_copies" not in tables_with(url, "later")
    assert not db.execute(finishing.IS_PURGE_DUE).rowcount


def test_a_result_left_unread_keeps_no_later_query_in_the_past(db, database, monkeypatch):
    monkeypatch.setattr("pingless.query.engines.duckdb._BATCH_ROWS", 1)
    insert(db, [{}] * 3, time=START)
    with Study.of(database) as study:
        finished, abandoned = study.rows(["app"]), study.rows(["app"])
        next(finished), next(abandoned)
        insert(db, [{}] * 2, time=START)
        assert (len(list(study.rows(["app"]))), len(list(finished))) == (5, 2)
    assert not db.execute("SELECT FROM pg_locks WHERE relation = 'archive_files'::regclass").rowcount


def test_a_database_of_ones_own_may_have_any_time_zone_chunks_and_search_path(new_study):
    options = "-c TimeZone=Europe/Berlin -c search_path=own,public"
    database, dice = Database(make_conninfo(new_study, options=options)), random.Random(4)
    with psycopg.connect(database.conninfo, autocommit=True, row_factory=dict_row) as db:
        db.execute("CREATE SCHEMA own; SELECT set_chunk_time_interval('measurements', interval '36 hours')")
        # Summer time ends among these days.
        insert(db, [row | {"time": row["time"] + timedelta(294)} for row in rows_of(dice, 80)])
        for step in ("SELECT", "UPDATE measurements SET app = 'new' WHERE rtt_ms < 0.3", "SELECT"):
            db.execute(step)
            one_day = stored(db, "time >= '2024-10-27Z' AND time < '2024-10-28Z'")
            assert one_day and read(database, Filter(since="2024-10-27", until="2024-10-27")) == one_day
            assert read(database) == stored(db)
            copying.refresh(database)
        assert uncopied(database) == 0


def test_a_period_is_joined_with_its_own_sessions(db, database, monkeypatch):
    monkeypatch.setattr("pingless.query.engines.live._FEW_SESSIONS", 2)
    insert(db, [{"session_id": day, "time": START + timedelta(day)} for day in range(3)])
    db.execute(
        "INSERT INTO sessions (device_id, session_id, asn) SELECT device_id, session_id, session_id FROM measurements"
    )
    copying.refresh(database)
    day = START.date() + timedelta(1)
    with Study.of(database) as study:
        assert [batch.to_pylist() for batch in study.rows(["asn"], Filter(since=day, until=day))] == [[{"asn": 1}]]
        assert study.engine.fetch(f"SELECT asn FROM {study.engine.sessions(day, day)}") == [(1,)]
