"""A network change marks the handshakes that it interrupts, and all results reach the study's database."""

import subprocess
import time

import pytest
from pingless.storage.database import open_database
from psycopg.rows import dict_row

from labnet.namespaces import DEVICE, ROUTER, background
from labnet.programs import read_records
from labnet.study import study_server

NETWORK_CHANGED = 4
OTHER_GATEWAY = "198.51.100.3"


@pytest.fixture(scope="module")
def study(device, tmp_path_factory):
    """The database of a study that the device has joined."""
    data = tmp_path_factory.mktemp("study") / "data"
    with open_database(data) as database, study_server(data, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0") as link:
        subprocess.run(device.command("join", link, "--yes"), check=True)
        yield database


@pytest.fixture(scope="module")
def records(study, device, script, topology, views, quic_output, tmp_path_factory):
    jsonl = tmp_path_factory.mktemp("records") / "records.jsonl"
    ROUTER.run("ip", "address", "add", f"{OTHER_GATEWAY}/32", "dev", "lan")
    try:
        with background(device.command("run", "--jsonl", jsonl, "--", *script("interrupted.py"))) as run:
            assert run.stdout.readline() == "paused\n"
            # Nothing tells when the agent has seen the hellos, or the change.
            time.sleep(1)
            DEVICE.run("ip", "route", "replace", "default", "via", OTHER_GATEWAY)
            time.sleep(1.5)
            run.communicate("\n", timeout=60)
            assert run.returncode == 0
    finally:
        DEVICE.run("ip", "route", "replace", "default", "via", topology.gateway.ipv4)
        ROUTER.run("ip", "address", "delete", f"{OTHER_GATEWAY}/32", "dev", "lan")
    return read_records(jsonl)


def test_only_handshakes_that_span_a_network_change_are_flagged(records):
    assert len(records) == 6
    assert all("tls_handshake_ms" in record for record in records)
    assert {(each["kind"], each["domain"].split(".")[0]) for each in records if each.get("network_changed")} == {
        ("tcp", "during"),
        ("quic", "during"),
    }


def test_handshakes_reach_the_database(records, study, device):
    subprocess.run(device.command("upload"), check=True)
    with study.connect() as connection:
        connection.row_factory = dict_row
        rows = {(row["kind"], row["domain"]): row for row in connection.execute("SELECT * FROM measurements")}
    assert len(rows) == len(records)
    for record in records:
        row = rows[record["kind"], record["domain"]]
        assert (row["tls_version"], row["tls_resumed"], row["domain_source"]) == ("1.3", False, "sni")
        assert (row["quic_version"], row["alpn"]) == ((1, "echo") if record["kind"] == "quic" else (None, None))
        for field in ("rtt_ms", "tls_first_byte_ms", "tls_handshake_ms"):
            assert row[field] == record.get(field)
        assert bool(row["flags"] & NETWORK_CHANGED) == ("network_changed" in record)
