"""The real agent against the real server and database: joining, uploading, faults and leaving."""

import json
import os
import pty
import re
import shutil
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from study_tables import devices_with, stored, tables_that_know
from volunteer import call, failure, fetch, join, open_store
from wiretap import allow, cut, grpc_address

from labnet.programs import Agent


def test_records_from_after_consent_arrive_as_measured(agent, link, query, topology):
    fetch(agent, topology["near"])
    code = join(agent, link)
    measured = fetch(agent, topology["mid"], topology["far"])
    assert call(agent, "upload").stdout == f"Uploaded {len(measured.records)} records.\n"
    assert call(agent, "upload").stdout == "No records were waiting.\n"

    fields = ("app", "domain", "ip", "port", "outcome", "rtt_ms", "timing")
    for kind in ("tcp", "dns"):
        rows = stored(query, code, kind)
        assert len(rows) == 2
        assert {tuple(str(row[field]) for field in fields) for row in rows} == {
            tuple(str(record[field]) for field in fields) for record in measured.of_kind(kind)
        }
        assert all(row["time"].microsecond == 0 and row["clock_checked"] for row in rows)
    (enrolment,) = query("SELECT * FROM enrolments WHERE device_id = %s", *devices_with(query, code))
    coverage = query("SELECT * FROM coverage WHERE device_id = %s", enrolment["device_id"])
    # The device and the server each round to a second.
    assert min((row["start"] - enrolment["enrolled_at"]).total_seconds() for row in coverage) >= -1
    (curl,) = json.loads(call(agent, "stats", "--format", "json").stdout)
    assert (curl["app"], curl["attempts"]) == ("curl", 3)


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
def test_joining_needs_a_typed_yes(agent, link, query, typed, status):
    before = len(query("SELECT * FROM enrolments"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    done = call(agent, "join", link, status=status, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "trial without TLS" in done.stdout
    assert "Join this study? [y/N]" in done.stderr
    assert len(query("SELECT * FROM enrolments")) - before == len(list(agent.state.glob("*.key"))) == 1 - status


def test_joining_twice_changes_nothing(agent, link, tap, query):
    assert "no consent" in failure(agent, "join", link)
    code = join(agent, link)
    assert join(agent, link) == code
    assert len(devices_with(query, code)) == 1
    assert "already in another study" in failure(agent, "join", tap.link, "--yes")


def test_with_the_server_down_records_wait_and_are_then_stored_once(agent, serve, query, topology):
    with serve() as link:
        code = join(agent, link)
    fetch(agent, topology["near"])
    assert re.search("cannot reach the study's server.*kept 2 records", failure(agent, "upload"))
    assert code in failure(agent, "leave", "--yes")
    fetch(agent, topology["mid"])
    with serve(port=grpc_address(link)[1]):
        call(agent, "upload")
        call(agent, "upload")
    assert [row["domain"] for row in stored(query, code)] == [topology["near"].domain, topology["mid"].domain]


def test_a_lost_acknowledgement_stores_nothing_twice_and_hides_no_rejection(agent, tap, query, topology):
    code = join(agent, tap.link)
    fetch(agent, topology["near"])
    with open_store(agent) as store:
        store.execute("UPDATE record SET time_ms = 0 WHERE dns_type IS NOT NULL")
    tap.at("answer", cut)
    assert "no valid answer" in failure(agent, "upload")
    assert len(stored(query, code)) == 1
    fetch(agent, topology["mid"])
    assert "left out 1 record" in failure(agent, "upload")
    assert (len(stored(query, code)), len(stored(query, code, "dns"))) == (2, 1)


def test_an_agent_killed_at_each_point_of_an_upload_stores_each_record_once(agent, tap, query, topology, start):
    code = join(agent, tap.link)
    fetch(agent, topology["near"], topology["mid"])

    def kill():
        upload.kill()
        upload.wait()
        return False

    for point, arrived in [("connection", 0), ("request", 0), ("answer", 2)]:
        tap.at(point, kill)
        upload = start(*agent.command("upload"))
        assert upload.wait(120) == -9
        assert len(stored(query, code)) == arrived

    # A reader holds up the commit that notes the acknowledgement, so the agent dies with its journal on disk.
    with open_store(agent) as store:
        tap.at("answer", lambda: store.executescript("BEGIN; SELECT * FROM ledger"))
        upload = start(*agent.command("upload"))
        deadline = time.monotonic() + 120
        while tap.actions["answer"] or not store.in_transaction or not (agent.state / "store.sqlite-journal").exists():
            assert upload.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        kill()

    assert call(agent, "upload").stdout == "Uploaded 4 records.\n"
    assert (len(stored(query, code)), len(stored(query, code, "dns"))) == (2, 2)


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--no-mtab", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2**20))


def test_a_full_disk_on_the_device_stops_no_traffic_and_stores_nothing_twice(small_disk, tap, query, topology):
    agent = Agent(small_disk / "state")

    code = join(agent, tap.link)
    fetch(agent, topology["near"])
    tap.at("answer", lambda: fill(small_disk))
    assert "disk is full" in failure(agent, "upload")
    assert "records that were not stored: 2" in fetch(agent, topology["mid"]).stderr
    (small_disk / "filler").unlink()
    fetch(agent, topology["far"])
    call(agent, "upload")
    assert [row["domain"] for row in stored(query, code)] == [topology["near"].domain, topology["far"].domain]


@pytest.mark.parametrize("way", [[], ["--forget"]], ids=["leave", "forget"])
@pytest.mark.parametrize("trouble", ["full disk", "bad header", "bad records"])
def test_a_volunteer_gets_out_whatever_befell_the_store(small_disk, link, query, topology, trouble, way):
    agent = Agent(small_disk / "state")
    code = join(agent, link)
    fetch(agent, topology["near"])
    call(agent, "upload")
    if trouble == "full disk":
        fill(small_disk)
    else:
        damage(agent, "record" if trouble == "bad records" else None)

    said = call(agent, "leave", "--yes", *way).stdout
    kept = b"".join(file.read_bytes() for file in agent.state.iterdir() if file.name != "store.damaged")
    assert not list(agent.state.glob("*.key"))
    assert code.encode() not in kept
    assert (code in said) == bool(devices_with(query, code)) == bool(way)
    if not way:
        assert [file.name for file in agent.state.iterdir()] == ["store.sqlite"]
        assert topology["near"].domain.encode() not in kept
    elif trouble == "full disk":
        assert topology["near"].domain in call(agent, "stats", "--by", "domain").stdout
    assert call(agent, "status").stdout == "In no study.\n"


def test_forgetting_works_on_a_damaged_store_that_has_no_copy_of_its_membership(agent, link):
    code = join(agent, link)
    (agent.state / "membership.properties").unlink()
    damage(agent)
    assert "leave --forget" in failure(agent, "leave", "--yes")
    assert "Forgot the study" in call(agent, "leave", "--forget", "--yes").stdout
    assert [file.name for file in agent.state.iterdir()] == ["store.damaged"]
    assert join(agent, link) != code


def damage(agent, table=None):
    """Overwrites the start of a table's first page, or of the file."""
    with open_store(agent) as store:
        pages = dict(store.execute("SELECT name, rootpage - 1 FROM sqlite_master"))
        (size,) = store.execute("PRAGMA page_size").fetchone()
    with (agent.state / "store.sqlite").open("r+b") as file:
        file.seek(pages[table] * size if table else 0)
        file.write(b"\xff" * 100)


def test_a_wrong_clock_is_corrected(agent, link, query, topology):
    code = join(agent, link)
    (record,) = fetch(agent, topology["near"]).of_kind("tcp")
    # The lab cannot set the clock, so the store gets what a clock that is 30 years slow would have written.
    with open_store(agent) as store:
        store.execute("UPDATE record SET time_ms = time_ms - 946080000000")
        store.execute("UPDATE clock SET boot_time_s = boot_time_s - 946080000")
    call(agent, "upload")
    (row,) = stored(query, code)
    # The time that an upload is on its way counts as part of the clock's error.
    assert abs(row["time"] - datetime.fromisoformat(record["time"]).astimezone(UTC)) < timedelta(seconds=60)


def test_a_device_whose_enrolment_was_not_confirmed_can_leave(agent, tap, query):
    tap.at("answer", allow, cut)
    code = re.search(r"withdrawal code is ([\w-]+)", failure(agent, "join", tap.link, "--yes"))[1]
    assert devices_with(query, code)
    call(agent, "leave", "--yes")
    assert not devices_with(query, code)


def test_two_runs_and_two_uploads_at_once_store_each_record_once(agent, link, query, topology, start):
    code = join(agent, link)
    urls = f"http://{topology['plain'].domain}/small?[1-50]"
    run = agent.command("run", "--", "curl", "-4sSf", "-H", "Connection: close", "-o", os.devnull, urls)
    upload = agent.command("upload")
    for commands in ([run, run, upload], [upload, upload]):
        processes = [start(*command) for command in commands]
        assert [process.wait(120) for process in processes] == [0] * len(commands)
    assert len(stored(query, code)) == 100


def test_a_restored_state_folder_is_noticed(agent, link, query, topology, tmp_path):
    code = join(agent, link)
    shutil.copytree(agent.state, tmp_path / "copy")
    fetch(agent, topology["near"])
    call(agent, "upload")
    shutil.copytree(tmp_path / "copy", agent.state, dirs_exist_ok=True)
    fetch(agent, topology["mid"])
    assert "another copy" in failure(agent, "upload")
    call(agent, "upload", "--renumber")
    assert [row["domain"] for row in stored(query, code)] == [topology["near"].domain, topology["mid"].domain]


def test_leaving_deletes_both_sides(agent, link, query, topology):
    code = join(agent, link)
    (device,) = devices_with(query, code)
    fetch(agent, topology["near"])
    call(agent, "upload")
    assert "nothing was changed" in failure(agent, "leave")
    assert tables_that_know(query, device) >= {"measurements", "sessions", "coverage", "enrolments"}

    call(agent, "leave", "--yes")
    assert tables_that_know(query, device) == set()
    (store,) = agent.state.iterdir()
    assert topology["near"].domain.encode() not in store.read_bytes()
    assert "has not joined" in failure(agent, "upload")


def test_a_withdrawn_device_stays_deleted_and_may_join_afresh(agent, link, query, topology, operator):
    code = join(agent, link)
    (device,) = devices_with(query, code)
    fetch(agent, topology["near"])
    call(agent, "upload")
    fetch(agent, topology["mid"])
    operator("withdraw", code)
    assert "was withdrawn" in failure(agent, "upload")
    assert tables_that_know(query, device) == set()

    assert "no consent" in failure(agent, "join", link)
    new_code = join(agent, link)
    fetch(agent, topology["far"])
    call(agent, "upload")
    assert new_code != code
    assert [row["domain"] for row in stored(query, new_code)] == [topology["far"].domain]
