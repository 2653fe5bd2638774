"""Files that repeat, correct or overlap one another, and undoing one, wherever its rows are."""

import hashlib
import json
import os
import random
import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial, reduce
from operator import or_

import psycopg
import pyarrow.parquet as pq
import pytest
from commands import fail, succeed
from psycopg.rows import dict_row
from studies import insert
from traces import tables_with

from pingless.analysis import Filter, Study
from pingless.archive import moving
from pingless.deletion.retention import expire
from pingless.errors import PinglessError
from pingless.exchange import Layout, import_file, list_imports, loading, overlaps, undo_import
from pingless.rollups.refresh import refresh
from pingless.storage.database import Database

SEEDS = int(os.environ.get("IMPORT_SEEDS", "1"))
HEADER = "time,device,kind,rtt_ms,provider\n"
A, B, C = "2020-05-01T09:00:00Z,a,tcp,20,Alpha\n", "2020-05-02T09:00:00Z,b,tcp,30,Alpha\n", "2020-06-01,b,tcp,40,Beta\n"
WITH_ISP = Layout(columns={"isp": "provider"})


@pytest.fixture
def load(load):
    def loaded(rows, layout=None, name="rows.csv", header=HEADER, **options):
        return load(header + rows, name, layout=layout, **options)

    return loaded


def held(database, *names):
    """The whole study, with its archive."""
    with Study.of(database) as study:
        rows = [row for batch in study.rows(list(names), Filter(kind=None)) for row in batch.to_pylist()]
    return Counter(tuple(row.values()) if len(names) > 1 else row[names[0]] for row in rows)


def numbers(database):
    return [each.number for each in list_imports(database)]


def test_the_commands_correct_list_and_undo_an_import(database, db, url, tmp_path):
    path, where = tmp_path / "theirs.csv", ("--database-url", url)
    path.write_text(HEADER + A + B + C)
    import_file(database, path)
    result = succeed("import", path, "--column", "isp=provider", "--set", "signal_dbm=-77", *where)
    assert result.stdout == f"{path}: imported 3 measurements of 2 devices in place of 3 from an earlier import.\n"
    assert held(database, "isp") == {"Alpha": 2, "Beta": 1}
    (listed,) = json.loads(succeed("imports", "--format", "json", *where).stdout)
    number = str(listed.pop("number"))
    assert listed.pop("imported_at")
    assert listed == {
        "file": "theirs.csv",
        "flags": "--column isp=provider --set signal_dbm=-77",
        "measurements": 3,
        "devices": 2,
    }
    assert "--yes" in fail("imports", "undo", number, *where, stdin=subprocess.DEVNULL)
    assert succeed("imports", "undo", number, "--yes", *where).stdout.endswith("theirs.csv: removed 3 measurements.\n")
    assert tables_with(url, "theirs", "Alpha") == set()
    assert db.execute("SELECT FROM devices UNION ALL SELECT FROM withdrawals").rowcount == 0
    with pytest.raises(PinglessError, match=f"no import {number}"):
        undo_import(database, int(number))


@pytest.mark.parametrize(
    "wrong",
    [
        Layout(timezone="Asia/Tokyo"),
        Layout(units={"rtt_ms": "s"}),
        Layout(constants={"kind": "dns"}),
        Layout(columns={"device": "provider"}),
        Layout(columns={"rtt_ms": "other"}),
    ],
)
def test_any_corrected_flag_replaces_the_files_rows(load, database, db, wrong):
    header, rows = "time,device,kind,rtt_ms,provider,other\n", "2020-05-01 03:00,a,tcp,20,Alpha,7\n" * 2
    load(rows, wrong, header=header)
    assert load(rows, name="renamed.csv", header=header).replaced_measurements == 2
    moment = datetime(2020, 5, 1, 3, tzinfo=UTC)
    assert held(database, "time", "device", "kind", "rtt_ms") == {(moment, "a", "tcp", 20): 2}
    assert (len(numbers(database)), db.execute("SELECT FROM devices").rowcount) == (1, 1)


def test_a_copy_that_was_saved_again_is_the_same_file(load, database):
    load(A + B + B)
    assert load(B + A.replace("20,", "20.0,") + B).is_repeat
    assert load(B + B + A, WITH_ISP).replaced_measurements == 3
    load(A + B + B, Layout(units={"rtt_ms": "us"}))
    assert held(database, "rtt_ms") == {0.02: 1, 0.03: 2}
    assert len(numbers(database)) == 1


def test_another_file_changes_no_details_unless_it_is_told_to(load, database):
    load(A + B, WITH_ISP)
    overlapping = load(B + C)
    assert (overlapping.measurements, overlapping.held_measurements) == (1, 1)
    assert "1 of these attempts with other details" in overlapping.notes[0]
    assert held(database, "rtt_ms", "isp") == {(20, "Alpha"): 1, (30, "Alpha"): 1, (40, None): 1}
    load(B.replace("Alpha", "Gamma"), WITH_ISP, replace=True)
    assert held(database, "rtt_ms", "isp") == {(20, "Alpha"): 1, (30, "Gamma"): 1, (40, None): 1}


def test_a_hosting_network_tells_attempts_apart_where_nothing_else_does(load, database):
    for name in ("Cloud", "Fog", "CLOUD."):
        load(A.replace("Alpha", name), Layout(columns={"hosting": "provider"}))
    assert held(database, "hosting") == {"CLOUD.": 1, "Fog": 1}


def test_undoing_leaves_what_the_study_had_from_no_file(load, database, db):
    insert(db, [{"source": "import", "device": "a", "time": "2020-05-01T09:00:00Z", "rtt_ms": 20}])
    assert load(A + A + B).held_measurements == 1
    db.execute("DELETE FROM erasures")
    assert undo_import(database, *numbers(database)) == (2, 1)
    assert db.execute("SELECT FROM erasures WHERE since <= '2020-05-02' AND until >= '2020-05-02'").rowcount
    assert held(database, "device") == {"a": 1}


def test_an_import_that_does_not_finish_leaves_an_erasure_of_its_rows(load, db, monkeypatch):
    def due():
        return db.execute("SELECT FROM erasures WHERE since <= '2020-05-02' AND until >= '2020-05-02'").rowcount

    monkeypatch.setattr("pingless.exchange.csv_files._BLOCK_BYTES", 512)
    db.execute("DELETE FROM erasures")
    # This is what a kill would leave.
    while_loading = []
    load(A + B, progress=lambda _: while_loading.append(due()))
    assert (while_loading, due()) == ([1], 0)
    with pytest.raises(PinglessError, match="negative"):
        load((A + C) * 30 + A.replace("20,", "-1,"))
    assert due()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_study_has_each_attempt_as_often_as_the_file_that_has_it_most(load, database, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(overlaps, "_ROWS_AT_ONCE", 8)
    monkeypatch.setattr(loading, "_UNNOTED_ROWS", 1)
    monkeypatch.setattr("pingless.exchange.csv_files._BLOCK_BYTES", 512)
    chance, start = random.Random(seed), datetime(2020, 5, 6, tzinfo=UTC)
    pool = [
        (start + timedelta(hours=hours), device, ms, ip)
        for hours in (-48, 23.5, 24)
        for device in "ab"
        for ms, ip in ((0.1 + 0.2, "2001:db8::1"), (2000.0, "192.0.2.1"), (2.0, "192.0.2.1"), (None, None))
    ]
    files, scales = {}, {}

    def expected():
        scaled = [[(t, d, ms and round(ms * scales[n], 6), ip) for t, d, ms, ip in rows] for n, rows in files.items()]
        return reduce(or_, map(Counter, scaled), Counter())

    for step in range(16):
        action = chance.choice(["new", "new", "correct", "undo", "archive"]) if files else "new"
        name = f"{step}.csv" if action == "new" else chance.choice(list(files))
        if action == "undo":
            undo_import(database, next(each.number for each in list_imports(database) if each.file == name))
            del files[name]
        elif action == "archive":
            moving.move(database, 35, str(tmp_path / "archive"))
        else:
            # A row of its own keeps a file from being another's copy.
            files.setdefault(name, [*chance.choices(pool, k=chance.randint(1, 30)), (start, name, 5.0, None)])
            scales[name] = chance.choice([1, 1, 0.001])
            text = "".join(f"{t.isoformat()},{d},tcp,{ms or ''},{ip or ''}\n" for t, d, ms, ip in files[name])
            units = {"rtt_ms": "ms" if scales[name] == 1 else "us"}
            layout = Layout(constants={"isp": chance.choice("XY"), "asn": chance.choice("12")}, units=units)
            load(text, layout, name, "time,device,kind,rtt_ms,ip\n")
        found = held(database, "time", "device", "rtt_ms", "ip")
        assert Counter((t, d, ms and round(ms, 6), ip) for t, d, ms, ip in found.elements()) == expected(), step
        assert {each.file: each.measurements for each in list_imports(database)} == {n: len(files[n]) for n in files}


def test_undoing_reaches_the_archives_files_and_the_rollups(new_study, tmp_path):
    database = Database(new_study)

    def rolled_up():
        refresh(database)
        with psycopg.connect(new_study) as connection:
            found = connection.execute("SELECT unnest(medians_ms) FROM rollup_medians WHERE breakdown = 'tcp_by_isp'")
            return {median for (median,) in found}

    for name, rows in (("first", A + A.replace("20,", "22,") + B), ("second", A + C)):
        (tmp_path / name).write_text(HEADER + rows)
        import_file(database, tmp_path / name, layout=WITH_ISP)
        moving.move(database, 35, str(tmp_path / "archive"))
    assert rolled_up() == {21, 30, 40}
    assert undo_import(database, numbers(database)[0]) == (2, 1)
    assert held(database, "rtt_ms") == {20: 1, 40: 1}
    assert pq.read_table(tmp_path / "archive")["rtt_ms"].to_pylist() == [40]
    assert rolled_up() == {20, 40}


def test_a_missing_archive_file_stops_an_undo_whole(load, database, tmp_path):
    load(A + C)
    moving.move(database, 35, str(tmp_path / "archive"))
    (last,) = (tmp_path / "archive").glob("day=2020-06-01/*")
    last.rename(tmp_path / "aside")
    with pytest.raises(PinglessError, match=last.name):
        undo_import(database, *numbers(database))
    (tmp_path / "aside").rename(last)
    assert held(database, "rtt_ms") == {20: 1, 40: 1}


def test_retention_leaves_no_hash_of_an_expired_attempt_and_the_rest_can_be_undone(load, database, db):
    today = datetime.now(UTC).date()
    load("".join(f"{today - timedelta(days)},a,tcp,1,\n" for days in range(14)), Layout(constants={"source": "agent"}))
    for days in (9, 8):
        database.run(partial(expire, days=days))
        assert [each.measurements for each in list_imports(database)] == [days + 1]
    assert undo_import(database, *numbers(database)) == (9, 0)


def test_a_files_name_goes_with_its_last_device(load, db, url):
    load(A, name="alice.csv")
    db.execute("DELETE FROM devices")
    assert tables_with(url, "alice") == set()


def test_a_restored_study_can_undo_its_imports(load, url, new_study, tmp_path):
    load(A + B)
    load(B + C)
    ledger = ("--ledger", tmp_path / "ledger")
    succeed("backup", "-o", tmp_path / "backup", *ledger, "--database-url", url)
    succeed("restore", tmp_path / "backup", *ledger, "--database-url", new_study)
    assert undo_import(Database(new_study), numbers(Database(new_study))[0]) == (1, 1)
    with psycopg.connect(new_study, row_factory=dict_row) as restored:
        assert restored.execute("SELECT sum(rtt_ms) FROM measurements").fetchall() == [{"sum": 70}]


def imported_before_the_upgrade(db, rows):
    """Leaves what the first release did after `import` without flags."""
    cells = [line.split(",") for line in rows.splitlines()]
    db.execute("SET TimeZone = UTC")
    insert(db, [{"source": "import", "time": time, "device": name, "rtt_ms": ms} for time, name, _, ms, _ in cells])
    flags = (
        "columns={}, constants={}, timezone='UTC', date_order=None, decimal=None, encoding='utf-8-sig', missing=None"
    )
    of_bytes = hashlib.sha256(f"Layout({flags}){HEADER}{rows}".encode()).digest()
    db.execute(
        "INSERT INTO imports SELECT digest, id FROM unnest(%s::bytea[]) AS digest, devices WHERE name = ANY(%s)",
        [[of_bytes, len(cells).to_bytes(8) + of_bytes[:8]], [name for _, name, *_ in cells]],
    )


def test_an_earlier_releases_file_is_known_again_and_can_be_corrected(load, database, db):
    imported_before_the_upgrade(db, A + B)
    assert "--replace" in load(A + B).notes[0]
    assert load(A + B, Layout(units={"rtt_ms": "us"})).replaced_measurements == 2
    assert held(database, "rtt_ms") == {0.02: 1, 0.03: 1}
    assert [each.file for each in list_imports(database)] == ["rows.csv"]


def test_an_earlier_releases_files_that_share_devices_are_undone_together(load, database, db):
    for rows in (A, B, B + C):
        imported_before_the_upgrade(db, rows)
    assert [(each.file[:8], each.measurements, each.devices) for each in list_imports(database)] == [
        ("(a file ", 1, 1),
        ("(2 files", 3, 1),
    ]
    alone, together = numbers(database)
    with pytest.raises(PinglessError, match=f"imports undo {together}"):
        load(B, WITH_ISP)
    assert load(A + C).is_repeat
    assert undo_import(database, together) == (2, 1)
    assert held(database, "rtt_ms") == {20: 1, 40: 1}
    assert undo_import(database, numbers(database)[-1]) == (1, 1)
    assert (numbers(database), held(database, "rtt_ms")) == ([alone], {20: 1})
