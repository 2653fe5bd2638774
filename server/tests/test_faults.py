"""Kills and starves the server and PostgreSQL during uploads. Each record must end up stored exactly once."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import psycopg
import pytest
from commands import PATIENCE_S, eventually, finish, serving, succeed
from disks import fill, small_disk
from holding import held_at
from phones import Phone, make_batch, status_of
from psycopg.conninfo import make_conninfo
from watching import health

ROWS = 200
NO_RATES = ("--rate", "batches=off", "--rate", "records=off", "--rate", "upload=off")


def numbered(number):
    """Each record has a time of its own, so that a lost one cannot hide behind a doubled one."""
    return make_batch(ROWS, number, {"rtt_us": range(number * ROWS, (number + 1) * ROWS)})


def send(phone, number, on_failure=lambda: None):
    """Tries again as an agent does."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return phone.upload(numbered(number))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE or time.monotonic() > deadline:
                raise
        on_failure()
        time.sleep(0.05)


def assert_stored_once(url, batches_of):
    with psycopg.connect(url) as connection:
        found = connection.execute(
            "SELECT name, array_agg(round(rtt_ms * 1000)::int ORDER BY rtt_ms) "
            "FROM measurements JOIN devices ON id = device_id GROUP BY name"
        )
        assert dict(found.fetchall()) == {
            phone.id.hex(): list(range(ROWS, (count + 1) * ROWS)) for phone, count in batches_of.items()
        }


def private_url(data):
    return make_conninfo(host=str(data / "postgres-17"), user="pingless", dbname="postgres")


def postmaster(data):
    return int((data / "postgres-17/postmaster.pid").read_text().split()[0])


def test_a_server_killed_at_each_step_of_an_upload_leaves_it_to_another(server, db, url):
    phone = Phone(server).enrol()
    for number, step in enumerate(["rows", "receipt", "commit"], 1):
        with serving("--database-url", url) as doomed, held_at(url, step) as backend:
            call = doomed.stub.Upload.future(phone.upload_request(numbered(number)))
            backend()
            doomed.process.kill()
            assert call.exception().code() == grpc.StatusCode.UNAVAILABLE
        # The commit is asked for with the rows, so once they have gone only the acknowledgement can be lost.
        assert send(phone, number) == (number, ROWS if step == "receipt" else 0, 0)
    assert_stored_once(url, {phone: 3})


def test_two_servers_given_the_same_batches_at_once_store_each_once(server, db, url):
    phones = [Phone(server).enrol() for _ in range(4)]
    with serving("--database-url", url) as second:
        for number in range(1, 6):
            requests = [phone.upload_request(numbered(number)) for phone in phones]
            calls = [each.stub.Upload.future(request) for request in requests for each in (server, second, server)]
            assert sum(call.result().stored_records for call in calls) == ROWS * len(phones)
    assert_stored_once(url, dict.fromkeys(phones, 5))


def test_postgres_killed_at_any_moment_loses_and_doubles_nothing_and_the_server_carries_on(tmp_path_factory):
    data = tmp_path_factory.mktemp("k")
    chance = random.Random(9)
    with serving("--data", data, *NO_RATES) as server, ThreadPoolExecutor() as threads:
        sent = {Phone(server).enrol(): 0 for _ in range(3)}
        stop, failures = threading.Event(), []

        def stream(phone):
            while not stop.is_set():
                send(phone, sent[phone] + 1, lambda: failures.append(phone))
                sent[phone] += 1

        def await_progress():
            before = dict(sent)
            eventually(lambda: any(s.done() for s in streams) or all(sent[p] > before[p] + 1 for p in sent))

        streams = [threads.submit(stream, phone) for phone in sent]
        try:
            for victim in ("all", "backend", "postmaster", "all"):
                await_progress()
                time.sleep(chance.random() / 20)
                kill(data, victim)
            await_progress()
        finally:
            stop.set()
        for each in streams:
            each.result()
        assert failures
        assert_stored_once(private_url(data), sent)


def kill(data, victim):
    leader = postmaster(data)
    with psycopg.connect(private_url(data), autocommit=True) as connection:
        others = connection.execute(
            "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() ORDER BY backend_xid::text NULLS LAST"
        )
        children = [pid for (pid,) in others]
    for pid in {"all": [leader, *children], "backend": children[:1], "postmaster": [leader]}[victim]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def disk(tmp_path_factory):
    """Its path for the commands that `wrapper` runs, that wrapper, and its path from here."""
    with small_disk(inside := tmp_path_factory.mktemp("d"), 400) as (wrapper, outside):
        yield inside, wrapper, outside


def test_uploads_stop_short_of_a_full_disk_and_leaving_goes_on(disk):
    inside, wrapper, outside = disk
    with serving("--data", inside / "s", wrapper=wrapper) as server:
        stays, leaves = Phone(server).enrol(), Phone(server).enrol()
        send(leaves, 1)
        filler = fill(outside, leaving=50 << 20)
        assert status_of(stays.upload, numbered(1)) == status_of(Phone(server).enrol) == grpc.StatusCode.UNAVAILABLE
        assert (health(server), health(server, "/readyz")) == (503, 200)
        assert "down to its reserve" in succeed("status", "--data", inside / "s", wrapper=wrapper).stdout
        leaves.leave()
        filler.unlink()
        assert stays.upload(numbered(1)) == (1, ROWS, 0)
        assert health(server) == 200


def test_a_full_disk_turns_uploads_away_until_there_is_room_again(disk):
    inside, wrapper, outside = disk
    succeed("setup", "--data", inside / "s", wrapper=wrapper)
    # The server is told of more room than there is, so it learns only from the writes that fail.
    with serving("--data", inside / "s", "--database-disk", "1TB", *NO_RATES, wrapper=wrapper) as server:
        phone = Phone(server).enrol()
        send(phone, 1)
        filler = fill(outside)
        refused = []

        def make_room():
            refused.append(number)
            if len(refused) == 3:
                assert health(server) == 503
                filler.unlink()

        number = 1
        while filler.exists():
            number += 1
            assert number < 100
            send(phone, number, make_room)
        send(phone, number + 1)
        assert health(server) == 200
        descriptor = os.open(outside / "s", os.O_RDONLY)
        assert_stored_once(private_url(Path(f"/proc/self/fd/{descriptor}")), {phone: number + 1})
        os.close(descriptor)
        server.process.terminate()
        assert "No space left on device" in finish(server.process).stderr
