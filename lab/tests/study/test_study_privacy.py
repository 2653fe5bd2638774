"""What a study learns of a volunteer, looked for in its database, in its logs and in the bytes on the wire."""

import ipaddress
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pingless.record.labels import FLAGS
from pingless.v1 import batch_pb2, study_pb2
from study_tables import devices_with, every_row, stored, tables_that_know
from volunteer import call, failure, fetch, join

from labnet.geoip import write_asn_file
from labnet.namespaces import DEVICE, INTERNET, ROUTER
from labnet.unbound import unbound

OTHER_ADDRESS, OTHER_GATEWAY = "198.51.100.77", "198.51.100.78"
CALL_AND_ASK = Path(__file__).with_name("programs") / "call_and_ask.py"


@pytest.fixture(scope="module")
def link(serve, data, topology):
    """A server out on the internet, which sees the device's own address. The look-up data is synthetic."""
    networks = {topology.device.ipv4: "Carrier", OTHER_ADDRESS: "Cable", topology["near"].server.ipv4: "Cloud"}
    geoip = write_asn_file(data.with_name("asn.mmdb"), networks | {topology["near"].spare.ipv4: "Carrier"})
    facts = ["stun", "encrypted_dns", "http_host"]
    with serve("--geoip", geoip, host=topology["plain"].spare.ipv4, namespace=INTERNET, facts=facts) as link:
        yield link


@pytest.fixture
def assert_nowhere(query, log, data, tap):
    def check(*secrets):
        logs = [log, *data.rglob("*.log")]
        assert len(logs) > 1, "PostgreSQL's log was not found"
        kept = "\n".join([every_row(query), *(file.read_text() for file in logs)])
        for secret in secrets:
            assert secret not in kept
            assert secret.encode() not in tap.sent
            if secret[0].isdigit() and "." in secret:
                packed = ipaddress.ip_address(secret).packed
                assert packed.hex() not in kept
                assert packed not in tap.sent

    return check


def batches(tap):
    """The uploads that follow the two calls of joining. A network's call holds only a hash of 32 bytes."""
    later = [
        each for each in tap.messages[2:] if len(study_pb2.IdentifyNetworkRequest.FromString(each).commitment) > 32
    ]
    signed = [study_pb2.UploadRequest.FromString(message).upload for message in later]
    return [batch_pb2.Batch.FromString(study_pb2.Upload.FromString(each.payload).batch) for each in signed]


def test_nothing_that_the_filter_withholds_leaves_the_device(agent, tap, query, topology, tmp_path, assert_nowhere):
    early, browsed, shown = topology["mid"], topology["far"], topology["near"]
    fetch(agent, early)
    code = join(agent, tap.link)
    browser = fetch(agent, browsed, program=shutil.copy(shutil.which("curl"), tmp_path / "firefox"))
    hosts = ["mistyped.example.com", "printer.lan", "192.168.77.1"]
    urls = [*(f"http://{host}/" for host in hosts), f"http://{shown.domain}/small?rate=200&secret-in-the-request"]
    private = agent.run("curl", "-4s", "--connect-timeout", "2", *urls)
    assert {(record["domain"], record["owner_kind"]) for record in browser.records} == {(browsed.domain, "browser")}
    assert {record.get("domain", record["ip"]) for record in private.records} == {*hosts, shown.domain}
    preview = [json.loads(line) for line in call(agent, "upload", "--dry-run").stdout.splitlines()]
    assert not batches(tap)
    call(agent, "upload")

    # What may be sent is found by the same search that must not find the rest.
    for allowed in (shown.domain, shown.server.ipv4):
        with pytest.raises(AssertionError):
            assert_nowhere(allowed)
    (batch,) = batches(tap)
    assert list(batch.strings) == [shown.domain]
    assert_nowhere(*hosts, early.domain, early.server.ipv4, browsed.domain, browsed.server.ipv4)
    assert_nowhere("secret-in-the-request", "Hello from", topology.device.ipv4, topology.device.ipv6)
    assert_nowhere(code, code.replace("-", ""))

    rows = stored(query, code) + stored(query, code, "dns")
    resolver = browser.of_kind("dns")[0]["ip"]
    found = {(row["kind"], row["outcome"], row["domain"], row["ip"] and str(row["ip"])) for row in rows}
    assert found == {(each["kind"], each["outcome"], each.get("domain"), each.get("ip")) for each in preview}
    assert len(rows) == len(preview) == 5
    assert {("tcp", "ok", None, None), ("dns", "ok", None, resolver), ("dns", "nxdomain", None, resolver)} < found
    assert (rows[0]["app"], rows[0]["rtt_ms"]) == ("firefox", browser.of_kind("tcp")[0]["rtt_ms"])
    assert (rows[0]["port"], rows[0]["alpn"]) == (None, None)


def test_calls_private_dns_and_host_headers_reach_the_study_but_no_peer(agent, tap, query, topology, assert_nowhere):
    server, resolver, site, peer = topology["near"], topology["near"].spare.ipv4, topology["mid"], topology["far"].spare
    code = join(agent, tap.link)
    with unbound(resolver):
        program = "env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, CALL_AND_ASK
        measured = agent.run(*program, server.domain, peer.ipv4, resolver, site.domain, site.server.ipv4).checked()
    assert [record["ip"] for record in measured.of_kind("stun")] == [server.server.ipv4, peer.ipv4]
    call(agent, "upload")

    assert_nowhere(peer.ipv4)
    calls = {(row["domain"], row["hosting"], row["outcome"]) for row in stored(query, code, "stun")}
    assert calls == {(server.domain, "Cloud", "refused"), (None, None, "refused")}
    rows = {(row["kind"], row["port"]): row for row in stored(query, code) + stored(query, code, "dns")}
    assert rows["dns", 853]["flags"] == FLAGS["inferred"] | FLAGS["dns_over_tls"]
    for row in (rows["dns", 853], rows["tcp", 853]):
        assert (row["resolver"], str(row["ip"]), row["domain"]) == ("isp", resolver, None)
        assert row["rtt_ms"] >= server.rtt_ms
    assert (rows["tcp", 80]["domain"], rows["tcp", 80]["domain_source"]) == (site.domain, "http_host")


def test_a_browser_that_no_list_names_uploads_no_site(agent, link, topology, tmp_path, monkeypatch):
    join(agent, link)
    registered, windowed, plain = topology["far"], topology["mid"], topology["near"]
    (tmp_path / "applications").mkdir()
    (tmp_path / "applications/surf.desktop").write_text(
        "[Desktop Entry]\nExec=surf %u\nMimeType=x-scheme-handler/http;"
    )
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    fetch(agent, registered, program=shutil.copy(shutil.which("curl"), tmp_path / "surf"))
    windows = tmp_path / "libwayland-client.so.0"
    subprocess.run(["cc", "-shared", "-xc", "-o", windows, os.devnull], check=True)
    agent.run("env", f"LD_PRELOAD={windows}", "curl", "-4sSf", f"http://{windowed.domain}/small").checked()
    fetch(agent, plain)
    preview = [json.loads(line) for line in call(agent, "upload", "--dry-run").stdout.splitlines()]
    sent = [(record["app"], record.get("domain")) for record in preview if record["kind"] == "tcp"]
    assert sent == [("surf", None), ("curl", None), ("curl", plain.domain)]
    assert {record.get("domain") for record in preview} == {None, plain.domain}


@pytest.fixture
def move(topology):
    """Puts the device on another network, where it has another address."""
    ROUTER.run("ip", "address", "add", f"{OTHER_GATEWAY}/32", "dev", "lan")
    DEVICE.run("ip", "address", "add", f"{OTHER_ADDRESS}/32", "dev", "eth0")
    yield lambda: DEVICE.run("ip", "route", "replace", "default", "via", OTHER_GATEWAY, "src", OTHER_ADDRESS)
    DEVICE.run("ip", "route", "replace", "default", "via", topology.gateway.ipv4)
    DEVICE.run("ip", "address", "delete", f"{OTHER_ADDRESS}/32", "dev", "eth0")
    ROUTER.run("ip", "address", "delete", f"{OTHER_GATEWAY}/32", "dev", "lan")


def test_records_name_the_network_they_were_measured_on(agent, tap, query, topology, move, start, assert_nowhere):
    code = join(agent, tap.link)
    script = 'while read -r name; do curl -4sSf "http://$name/small?rate=200"; done'
    run = start(*agent.command("run", "--", "sh", "-c", script))

    def fetch_until_named(path):
        named = threading.Event()
        tap.at("answered", named.set)
        for _ in range(30):
            print(path.domain, file=run.stdin, flush=True)
            assert run.stdout.readline()
            if named.wait(5):
                return
        pytest.fail("the agent never asked about the network")

    fetch_until_named(topology["near"])
    move()
    fetch_until_named(topology["mid"])
    run.stdin.close()
    assert run.wait(120) == 0
    call(agent, "upload")

    first, second = asked = [study_pb2.IdentifyNetworkRequest.FromString(each).commitment for each in tap.messages[2:4]]
    assert (first != second, [len(each) for each in asked]) == (True, [32, 32])
    rows = [row for row in stored(query, code) if row["domain"] == topology["near"].domain]
    assert {(row["isp"], row["isp_grade"], row["hosting"]) for row in rows} == {("Carrier", "proved", "Cloud")}
    assert stored(query, code)[-1]["isp"] == "Cable"
    assert_nowhere(topology.device.ipv4, OTHER_ADDRESS)


def test_a_deleted_device_comes_back_by_no_late_batch_and_no_backup(
    agent, tap, query, topology, operator, tmp_path, log
):
    code = join(agent, tap.link)
    (device,) = devices_with(query, code)
    (name,) = [row["name"] for row in query("SELECT * FROM devices WHERE id = %s", device)]
    path = topology["distant"]
    fetch(agent, path)
    call(agent, "upload")
    assert path.domain in every_row(query)
    operator("backup", "-o", tmp_path / "backup", "--ledger", tmp_path / "ledger")
    fetch(agent, path)
    operator("delete", name, "--yes", "--ledger", tmp_path / "ledger")
    operator("restore", tmp_path / "backup", "--replace", "--ledger", tmp_path / "ledger")

    assert "was withdrawn" in failure(agent, "upload")
    assert tables_that_know(query, device) == set()
    kept = every_row(query) + log.read_text()
    assert path.domain not in kept
    # The device's name is the hash of its key, which stays as its tombstone and nowhere else.
    assert kept.count(name) == 1
    assert bytes.fromhex(name) in [row["key_hash"] for row in query("SELECT key_hash FROM withdrawals")]
