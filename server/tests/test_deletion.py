"""An operator's `devices` and `delete`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psycopg
import pytest
from commands import eventually, fail, succeed
from phones import Phone, make_batch, status_of
from traces import contents, marked_batch, tables_with

from pingless.deletion import ledger, tombstones


def load(connection, source, name, app):
    connection.execute(
        "WITH device AS (INSERT INTO devices (source, name) VALUES (%s, %s) RETURNING id) "
        "INSERT INTO measurements (time, device_id, app) SELECT now(), id, %s FROM device",
        [source, name, app],
    )


@pytest.mark.parametrize("way", ["leave", "withdraw", "delete"])
def test_each_way_out_empties_every_table_of_the_device_and_of_its_imported_copy(server, db, url, way):
    Phone(server).enrol().upload(marked_batch("stayer"))
    before = contents(url)
    phone = Phone(server).enrol(model="leaver")
    phone.upload(marked_batch("leaver"))
    load(db, "import", phone.id.hex(), "leaver")
    assert tables_with(url, "leaver") >= {"enrolments", "batches", "sessions", "measurements"}
    if way == "leave":
        phone.leave()
    else:
        succeed(way, *([phone.code] if way == "withdraw" else ["--yes", phone.id.hex()]), "--database-url", url)
    assert status_of(phone.upload, make_batch(number=2)) == grpc.StatusCode.PERMISSION_DENIED
    assert contents(url) == before | {"withdrawals": [json.dumps({"key_hash": f"\\x{phone.id.hex()}"})]}


def test_a_device_can_leave_a_study_that_has_only_an_imported_copy_of_it(server, db, url):
    phone = Phone(server)
    load(db, "import", phone.id.hex(), "leaver")
    phone.leave()
    assert tables_with(url, "leaver", phone.id.hex()) == {"withdrawals"}


def test_devices_lists_the_names_that_delete_takes(server, db, url, tmp_path):
    phone = Phone(server).enrol(model="=Pixel")
    phone.upload(make_batch())
    load(db, "import", "7", "imported")
    load(db, "atlas", "7", "probed")
    listed = json.loads(succeed("devices", "--format", "json", "--database-url", url).stdout)
    assert [(row["device"], row["source"], row["model"], row["measurements"]) for row in listed] == [
        (phone.id.hex(), "agent", "=Pixel", 3),
        ("7", "atlas", None, 1),
        ("7", "import", None, 1),
    ]
    assert "no device is named 8" in fail("delete", "--yes", phone.id.hex(), "8", "--database-url", url)
    assert "give --source" in fail("delete", "--yes", "7", "--database-url", url)
    result = succeed(
        "delete", "--yes", "7", "--source", "atlas", "--ledger", tmp_path / "ledger", "--database-url", url
    )
    assert result.stdout == "Deleted 1 device and 1 measurement.\n"
    assert {row["app"] for row in db.execute("SELECT app FROM measurements")} == {"curl", "imported"}
    assert len(ledger.read(tmp_path / "ledger").tombstones) == 1


def test_a_load_does_not_bring_back_a_device_that_left_before_it_or_as_it_ended(server, db, url):
    early, late = Phone(server).enrol(), Phone(server).enrol()
    with psycopg.connect(url) as loading, ThreadPoolExecutor() as threads:
        load(loading, "import", early.id.hex(), "leaver")
        load(loading, "import", late.id.hex(), "leaver")
        early.leave()
        assert tombstones.delete_withdrawn(loading) == (1, 1)
        leaving = threads.submit(late.leave)
        eventually(lambda: db.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        loading.commit()
        leaving.result()
    assert tables_with(url, "leaver", early.id.hex(), late.id.hex()) == {"withdrawals"}


def test_the_ethics_page_explains_every_column_that_a_volunteer_fills(db):
    reference = Path(__file__).parents[2] / "docs/reference"
    page = (reference / "ethics.md").read_text() + (reference / "fields.md").read_text()
    columns = db.execute(
        "SELECT attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped AND attrelid = ANY(%s::regclass[])",
        [["devices", "enrolments", "batches", "sessions", "coverage", "measurements"]],
    )
    assert {row["attname"] for row in columns} - set(re.findall(r"`(\w+)`", page)) == set()
