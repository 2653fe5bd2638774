"""DNS over TLS against Unbound, STUN and TURN between coturn's programs, and curl's plain HTTP."""

import json
import time

from labnet.programs import built
from labnet.unbound import MISS_MS, unbound


def test_dns_over_tls_is_timed_from_its_records(device, script, topology):
    path = topology["near"]
    with unbound(path.spare.ipv4):
        measured = device.run(*script("private_dns.py"), path.spare.ipv4).checked()
    handshakes, queries = measured.of_kind("tcp"), measured.of_kind("dns")
    assert [each["tls_version"] for each in handshakes] == ["1.3", "1.3", "1.2"]
    assert all(each["dns_over_tls"] and each["resolver_scope"] == "public" for each in handshakes + queries)
    assert all(each["inferred"] and "domain" not in each for each in queries)
    own = [time_ms for connection in json.loads(measured.stdout) for _, time_ms in sorted(connection)]
    for number, (query, own_ms) in enumerate(zip(queries, own, strict=True)):
        assert path.rtt_ms + (MISS_MS[0] if number % 5 == 0 else 0) <= query["rtt_ms"] <= own_ms


def test_stun_and_turn_servers_are_timed(device, topology, internet, start_in_internet, tmp_path):
    path = topology["near"]
    address = path.spare.ipv4
    start_in_internet(
        *(built("tools/turnserver"), "-n", "--no-cli", "--no-tls", "--no-dtls", "--no-stdout-log", "-m", "1"),
        *(f"--listening-ip={address}", "--lt-cred-mech", "--user=alice:secret", "--realm=example.com"),
        *(f"--{name}={tmp_path / name}" for name in ("log-file", "pidfile", "userdb")),
    )
    with internet.socket() as probe:
        deadline = time.monotonic() + 60
        while probe.connect_ex((address, 3478)) and time.monotonic() < deadline:
            time.sleep(0.05)
    # The second program would go on to make a call, but ends when grep has seen its allocation.
    both = '"$1" "$3" && "$2" -u alice -w secret -y -c -v "$3" | grep -m 1 "relay addr"'
    programs = built("tools/turnutils_stunclient"), built("tools/turnutils_uclient")
    measured = device.run("sh", "-c", both, "sh", *programs, address).checked()
    assert "reflexive addr" in measured.stdout
    assert {record["app"] for record in measured.records} == {program.name for program in programs}
    for record in measured.records:
        assert (record["kind"], record["outcome"], record["ip"], record["port"]) == ("stun", "ok", address, 3478)
        assert record["rtt_ms"] >= path.rtt_ms


def test_host_header_names_a_connection_without_dns(device, topology):
    server = topology["near"].server.ipv4
    requests = [
        ("--resolve", f"Secret.Near.example.com:80:{server}", "http://Secret.Near.example.com/?password=hunter2"),
        ("--next", f"http://{server}/"),
        ("--next", "--proxy", f"{server}:80", "--noproxy", "", "http://beyond.example.com/"),
    ]
    measured = device.run("curl", "--silent", *(part for request in requests for part in request)).checked()
    assert [(record.get("domain"), record.get("domain_source")) for record in measured.records] == [
        ("secret.near.example.com", "http_host"),
        (None, None),
        (None, None),
    ]
    assert b"hunter2" not in (device.state / "store.sqlite").read_bytes()
