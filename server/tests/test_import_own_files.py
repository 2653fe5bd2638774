"""`import` of the app's CSV and the agent's JSON lines."""

import json
import random
from datetime import UTC, datetime

import pytest
from cases import CASES
from phones import NOW_S, Phone, make_batch
from traces import tables_with

from pingless.archive import moving
from pingless.errors import PinglessError
from pingless.exchange import Layout, list_imports, undo_import
from pingless.exchange.agent_lines import AgentLines
from pingless.exchange.contents import Contents
from pingless.v1 import record_pb2 as record

# The app's own test holds its writer to the same file.
HEADER, *ROWS = (CASES / "app-export.csv").read_text().splitlines()
# The first release's file ended with `flags`.
OLD_HEADER, *OLD_ROWS = (line.rsplit(",", HEADER.partition(",flags")[2].count(","))[0] for line in (HEADER, *ROWS))
CONNECT = {
    "time": "2027-01-15T08:00:00.123Z",
    "kind": "tcp",
    "app": "curl",
    "owner_kind": "app",
    "domain": "api.example.com",
    "ip": "198.51.100.7",
    "port": 443,
    "outcome": "ok",
    "rtt_ms": 20.25,
}
LINES = [
    CONNECT | {"tls_version": "1.0", "tls_resumed": False, "alpn": "h2", "retransmitted": True, "slept": True},
    CONNECT | {"app": "firefox", "owner_kind": "browser", "domain": "private.example.com", "alpn": "h2"},
    {"time": "2027-01-15T08:00:01Z", "kind": "dns", "outcome": "timeout", "resolver_scope": "link", "wait_ms": 5000},
    CONNECT | {"ip": "2a00::1", "on_link": True},
]


def exported(rows, header=HEADER):
    return "\ufeff" + "".join(f"{line}\r\n" for line in (header, *rows))


def as_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def stored(db, columns):
    return [tuple(row.values()) for row in db.execute(f"SELECT {columns} FROM measurements ORDER BY time, app")]


def rows_by_device(db):
    return sorted(row["count"] for row in db.execute("SELECT count(*) FROM measurements GROUP BY device_id"))


def test_the_apps_file_is_stored_as_its_upload_would_be(load, db, url):
    assert "left out 3 that no device uploads" in load(exported(ROWS), "pingless.csv").notes[0]
    assert stored(db, "app, app_version, domain, host(ip), port, ip_version, rtt_ms, flags, resolver") == [
        ("mail", "1.2", "api.example.com", "198.51.100.7", 443, 4, 20, record.FLAG_RADIO_WAKE_UP, None),
        (
            "mail",
            "1.2",
            "api.example.com",
            "2001:db8::1",
            443,
            6,
            None,
            record.FLAG_RETRANSMITTED | record.FLAG_SLEPT,
            None,
        ),
        ("browser", "1.2", None, None, None, 4, 20, 0, None),
        ("=1;-2", "'@3", "api.example.com", "198.51.100.7", 443, 4, 20, 0, None),
        ("mail", "1.2", "api.example.com", "192.0.2.53", 53, 4, 20, 0, "public"),
        ("mail", "1.2", "api.example.com", None, None, 4, 20, 0, "isp"),
        ("mail", "1.2", None, None, None, 4, 20, 0, "local"),
    ]
    assert stored(db, "isp, tls_first_byte_ms, tls_handshake_ms")[0] == ('Télé, "Nord"', 21.5, 25)
    assert db.execute("SELECT asn, signal_dbm FROM sessions").fetchall() == [{"asn": 64500, "signal_dbm": -90}]
    assert tables_with(url, "private.example", "typo.example", "printer", "192.168.") == set()


def test_an_address_that_may_be_a_persons_is_not_imported(load, db):
    load(as_lines([CONNECT | {"domain": None, "port": 50_000, "outcome": "timeout", "rtt_ms": None}]), "call.jsonl")
    assert stored(db, "app, ip, port, outcome") == [("curl", None, None, "timeout")]


def test_the_first_releases_file_keeps_its_names_and_says_so(load, db):
    assert "does not say which apps are browsers" in load(exported(OLD_ROWS, OLD_HEADER), "old.csv").notes[1]
    assert stored(db, "domain")[0] == ("api.example.com",)
    load(exported(OLD_ROWS, OLD_HEADER), "old.csv", layout=Layout(constants={"owner_kind": "browser"}))
    assert stored(db, "domain") == [(None,)] * 7


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old"), ("withheld", "new"), ("old", "new", "corrected")])
def test_one_phones_files_of_two_releases_share_their_rows_and_no_browsers_site(load, db, database, order):
    layouts = {"withheld": Layout(constants={"owner_kind": "browser"}), "corrected": Layout(missing="?")}
    load(exported(ROWS), "new.csv")
    expected = stored(db, "app, domain, ip, port, rtt_ms")
    undo_import(database, list_imports(database)[0].number)

    for name in order:
        load(
            exported(ROWS) if name == "new" else exported(OLD_ROWS, OLD_HEADER), f"{name}.csv", layout=layouts.get(name)
        )
    for each in list_imports(database):
        assert (stored(db, "app, domain, ip, port, rtt_ms"), rows_by_device(db)) == (expected, [7])
        undo_import(database, each.number)
    assert rows_by_device(db) == []


def test_a_file_that_shows_two_devices_to_be_one_is_refused_until_they_are_joined(load, db):
    first, last, all_three = ([CONNECT | {"rtt_ms": ms} for ms in times] for times in ([1], [3], [1, 2, 3]))
    load(as_lines(first), "first.jsonl")
    load(as_lines(last), "last.jsonl")
    with pytest.raises(PinglessError, match="those are one device") as refusal:
        load(as_lines(all_three), "all.jsonl")
    name = str(refusal.value).partition("--set device=")[2].partition(".")[0]
    load(as_lines(last), "last.jsonl", layout=Layout(constants={"device": name}))
    load(as_lines(all_three), "all.jsonl")
    assert rows_by_device(db) == [3]


@pytest.mark.parametrize(("clock_error_s", "is_archived"), [(0, False), (-3700, False), (0, True)])
def test_a_volunteers_own_file_is_refused_beside_their_uploads(
    database, load, server, url, tmp_path, clock_error_s, is_archived
):
    def lines(times_us):
        moments = (datetime.fromtimestamp(first_s + clock_error_s + 2 * i + 0.9, UTC) for i in range(4))
        pairs = zip(moments, times_us, strict=True)
        return as_lines(CONNECT | {"time": moment.isoformat(), "rtt_ms": us / 1000} for moment, us in pairs)

    first_s, uploaded = NOW_S - 60 * 86_400, [20_251, 1_007, 33_333]
    columns = {"time_delta_s": [first_s, 2, 2], "rtt_us": uploaded}
    assert Phone(server).enrol().joined_days_ago(61, url).upload(make_batch(3, 1, columns)) == (1, 3, 0)
    if is_archived:
        moving.move(database, 35, str(tmp_path / "archive"))
    with pytest.raises(PinglessError, match="has their uploads"):
        load(lines([*uploaded, 5_000]), "own.jsonl", layout=Layout(constants={"device": "laptop"}))
    assert load(lines([*uploaded[::-1], 5_000]), "anothers.jsonl").measurements == 4


def test_two_phones_stay_two_devices_and_one_phones_overlapping_files_one(load, db):
    load(exported(ROWS[2:]), "pingless.csv")
    load(exported(row.replace("20.000", "31.000") for row in ROWS), "pingless.csv")
    assert rows_by_device(db) == [5, 7]
    assert load(exported(ROWS[:4]).replace("phone", "Phone"), "pingless.csv").held_measurements == 2
    assert rows_by_device(db) == [7, 7]


def test_a_table_that_is_not_the_apps_keeps_its_device_and_its_rows(load, db):
    load("time,device,kind,ip,rtt_ms,flags\n2027-01-15,phone,tcp,192.168.0.9,1,Slept\n", "theirs.csv")
    assert db.execute("SELECT name FROM devices").fetchall() == [{"name": "phone"}]
    assert stored(db, "host(ip), flags") == [("192.168.0.9", record.FLAG_SLEPT)]


def test_the_agents_lines_are_stored_as_their_upload_would_be(load, db):
    assert "it is called computer-" in load(as_lines(LINES), "run.jsonl").notes[-1]
    assert stored(db, "app, domain, alpn, tls_version, tls_resumed, flags, rtt_ms, wait_ms, resolver") == [
        (
            "curl",
            "api.example.com",
            "h2",
            "1.0",
            False,
            record.FLAG_RETRANSMITTED | record.FLAG_SLEPT,
            20.25,
            None,
            None,
        ),
        ("firefox", None, None, None, None, 0, 20.25, None, None),
        (None, None, None, None, None, 0, None, 5000, "local"),
    ]
    load(as_lines(LINES), "run.jsonl", layout=Layout(constants={"device": "laptop"}))
    assert db.execute("SELECT name FROM devices").fetchall() == [{"name": "laptop"}]
    assert load(as_lines(LINES[:2]), "part.txt").is_repeat
    with pytest.raises(PinglessError, match=r"line 4 is not JSON.* --skip-bad-rows"):
        load(as_lines(LINES)[:-9], "killed.jsonl")


def test_any_value_in_any_field_is_read_or_refused(tmp_path):
    chance, path, refused = random.Random(7), tmp_path / "odd.jsonl", 0
    for _ in range(200):
        lines = [dict(line) for line in LINES]
        line = chance.choice(lines)
        line[chance.choice(list(line))] = chance.choice([None, True, -1, 1e300, "", "\0", "\ud800", [], {}, "x" * 300])
        path.write_text(as_lines([*lines, *chance.choice([[], [], [], [7], [{}]])]))
        try:
            rows = Contents(AgentLines(path, Layout()), Layout(), skip_bad_rows=False).batches()
            assert sum(len(columns["time"]) for columns, _ in rows) <= len(LINES)
        except ValueError:
            refused += 1
    assert 50 < refused < 190
