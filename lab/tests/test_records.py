"""What `run` records of real programs. A path's delay is a floor, as the delay line is never early."""

import shutil
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

PYTHON = Path(sys.executable).resolve().name


def python(agent, script, **keywords):
    return agent.run(sys.executable, "-c", f"import socket, time\n{script}", **keywords).checked()


def test_quickest_answers_keep_their_app(agent, topology):
    """Each program closes its socket and ends as soon as it has the answer, which takes no time on this path."""
    path = topology["plain"]
    script = f"""
for i in {{1..50}}; do
  (exec 3<>/dev/tcp/{path.server.ipv4}/80)
  (exec 3<>/dev/tcp/{path.spare.ipv4}/9) 2>/dev/null
  getent ahostsv4 $i.plain.example.com >/dev/null
done
"""
    records = agent.run("bash", "-c", script, options=["--dns", path.server.ipv4]).records
    found = Counter((record["kind"], record["outcome"], record.get("app")) for record in records)
    assert found == {("tcp", "ok", "bash"): 50, ("tcp", "refused", "bash"): 50, ("dns", "ok", "getent"): 50}


def test_connection_and_its_look_ups(agent, topology, ip_version):
    path = topology["distant"]
    before = datetime.now(UTC).replace(microsecond=0)
    options = ["--dns", path.server.ipv4]
    measured = agent.run("curl", f"-{ip_version}fsS", "https://Mixed.DISTANT.example.com/small", options=options)
    (tcp,) = measured.of_kind("tcp")
    assert (tcp["ip"], tcp["port"], tcp["timing"]) == (path.server.address(ip_version), 443, "kernel_tcp")
    assert "retransmitted" not in tcp
    assert {each["timing"] for each in measured.of_kind("dns")} == {"kernel_receive"}
    for record in measured.records:
        assert (record["app"], record["domain"], record["outcome"]) == ("curl", "mixed.distant.example.com", "ok")
        assert path.rtt_ms <= record["rtt_ms"] <= record["wait_ms"]
        assert before <= datetime.fromisoformat(record["time"]) <= datetime.now(UTC)
    assert "curl" in measured.stderr


@pytest.mark.parametrize(
    ("path", "outcome", "timed"),
    [("far", "refused", True), ("no-host", "unreachable", False), ("no-net", "unreachable", False)],
)
def test_failed_connection(agent, topology, ip_version, path, outcome, timed):
    address = topology[path].spare.address(ip_version)
    (record,) = agent.run("bash", "-c", f"exec 3<>/dev/tcp/{address}/9").records
    assert (record["ip"], record["outcome"], "rtt_ms" in record) == (address, outcome, timed)
    assert record["wait_ms"] >= topology[path].rtt_ms
    assert "no_route" not in record


def test_silence_is_a_timeout_only_if_the_app_sat_through_it(agent, topology):
    measured = python(
        agent,
        f"""
for port, patience in ((1, 0.1), (2, 2.5)):
    with socket.socket() as client:
        client.settimeout(patience)
        client.connect_ex(({topology["black-hole"].spare.ipv4!r}, port))
""",
    )
    assert sorted((each["port"], each["outcome"], "rtt_ms" in each) for each in measured.records) == [
        (1, "aborted", False),
        (2, "timeout", False),
    ]


def test_app_that_left_before_the_answer_aborted_and_its_time_is_kept(agent, topology):
    path = topology["distant"]
    script = f"""
with socket.socket() as client:
    client.setblocking(False)
    client.connect_ex(({path.server.ipv4!r}, 80))
time.sleep(1)
"""
    (record,) = python(agent, script).records
    assert record["outcome"] == "aborted"
    assert record["rtt_ms"] >= path.rtt_ms


def test_repeated_syn_is_one_record_with_a_true_round_trip(agent, topology):
    lossy, slow = topology["drop-first"], topology["slow"]
    script = f"for ip in {[lossy.server.ipv4, slow.server.ipv4]}: socket.create_connection((ip, 80)).close()"
    first, second = python(agent, script).records
    assert first["retransmitted"] and second["retransmitted"]
    # The lost SYN's second counts in the wait and not in the round trip.
    assert lossy.rtt_ms <= first["rtt_ms"] + 1 < first["wait_ms"] - 900
    assert second["rtt_ms"] + 1 >= slow.rtt_ms


def test_device_without_a_route_is_marked_and_is_no_failure(agent, topology):
    address = topology["near"].server.ipv4
    offline = ["unshare", "--net", *agent.command("run", "--jsonl", "/dev/stdout", "--", "curl", "-s", address)]
    measured = subprocess.run(offline, capture_output=True, text=True, timeout=120, check=False)
    assert '"no_route":true' in measured.stdout
    failures = measured.stderr.splitlines()[1].split()[2]
    assert failures == "0"


def test_domain_is_the_name_asked_for_and_not_the_cdns(agent, topology):
    measured = agent.run("curl", "-4fsS", "www.example.org/small")
    assert {record["domain"] for record in measured.records} == {"www.example.org"}


def test_two_programs_sharing_a_server_keep_their_own_names(agent, topology, tmp_path):
    other = shutil.copy(shutil.which("curl"), tmp_path / "other")
    script = f"for i in 1 2 3 4 5; do curl -4s one.example.org/small & {other} -4s two.example.org/small & done; wait"
    measured = agent.run("sh", "-c", script)
    assert Counter((each["app"], each["domain"]) for each in measured.of_kind("tcp")) == {
        ("curl", "one.example.org"): 5,
        ("other", "two.example.org"): 5,
    }


def test_bare_address_gets_another_apps_name_only_while_that_is_the_only_one(agent, topology):
    connect = f"exec 3<>/dev/tcp/{topology['far'].server.ipv4}/80"
    script = f"({connect}); getent ahostsv4 one.example.org; ({connect}); getent ahostsv4 two.example.org; ({connect})"
    records = agent.run("bash", "-c", script).of_kind("tcp")
    assert [(each.get("domain"), each.get("domain_source")) for each in records] == [
        (None, None),
        ("one.example.org", "shared_dns"),
        (None, None),
    ]


def test_owner_of_a_dual_stack_socket_in_a_daemon(agent, topology):
    script = f"""
import os
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        socket.socket(socket.AF_INET6).connect(("::ffff:{topology["distant"].server.ipv4}", 80))
    os._exit(0)
time.sleep(1.5)
"""
    (record,) = python(agent, script).records
    assert (record["app"], record["ip"]) == (PYTHON, topology["distant"].server.ipv4)


@pytest.mark.parametrize("descriptors", [0, 500])
def test_socket_held_by_two_programs_has_no_owner(agent, topology, descriptors):
    script = f"""
import os, subprocess
for _ in range({descriptors}):
    os.dup(0)
client = socket.socket()
heir = subprocess.Popen(["sleep", "60"], pass_fds=[client.fileno()])
client.connect(({topology["distant"].server.ipv4!r}, 80))
heir.kill()
"""
    (record,) = python(agent, script).records
    assert "app" not in record


def test_owners_beside_and_in_a_process_with_many_descriptors(agent, topology):
    address = topology["distant"].server.ipv4
    script = f"""
import os, subprocess
spare = [os.dup(0) for _ in range(500)]
subprocess.run(["curl", "-so", "/dev/null", {address!r}])
os.close(spare[0])
socket.create_connection(({address!r}, 80))
"""
    assert [record["app"] for record in python(agent, script).records] == ["curl", PYTHON]


def test_every_dns_outcome(agent, topology):
    asked = {
        "ok": ("near.example.com", topology["near"].server.ipv4),
        "nxdomain": ("missing.example.net", topology["near"].server.ipv6),
        "servfail": ("servfail.example.com", topology["near"].server.ipv4),
        "refused": ("closed.example.com", topology["near"].spare.ipv4),
        "unreachable": ("nowhere.example.com", topology["no-host"].spare.ipv6),
        "timeout": ("silent.example.com", topology["black-hole"].spare.ipv4),
    }
    script = f"""
import dns.message, dns.query
for name, resolver in {list(asked.values())}:
    try:
        dns.query.udp(dns.message.make_query(name, "A"), resolver, timeout=1.2)
    except dns.exception.Timeout:
        pass
"""
    records = python(agent, script).records
    assert [(each["outcome"], (each["domain"], each["ip"])) for each in records] == list(asked.items())
    assert ["rtt_ms" in each for each in records] == [True, True, True, True, False, False]


def test_repeated_dns_query_is_one_record_without_a_time(agent, topology):
    script = f"""
import dns.message
client = socket.socket(type=socket.SOCK_DGRAM)
query = dns.message.make_query("near.example.com", "A").to_wire()
for _ in range(2):
    client.sendto(query, ({topology["drop-first"].server.ipv4!r}, 53))
    time.sleep(0.2)
client.recv(512)
"""
    (record,) = python(agent, script).records
    assert (record["outcome"], record["retransmitted"], "rtt_ms" in record) == ("ok", True, False)


def test_truncated_answer_is_followed_over_tcp(agent, topology):
    measured = agent.run("curl", "-4fsS", "truncated.example.org/small")
    # The C library may ask all over again with a larger buffer.
    queries = [each for each in measured.of_kind("dns") if each["dns_type"] == 1][:2]
    assert [("dns_truncated" in each, "dns_over_tcp" in each) for each in queries] == [(True, False), (False, True)]
    assert [each["domain"] for each in measured.of_kind("tcp") if each["port"] == 80] == ["truncated.example.org"]


def test_burst_has_exactly_one_record_for_each_attempt(agent, topology):
    script = f"for port in range(1000, 3000): socket.socket().connect_ex(({topology['plain'].spare.ipv4!r}, port))"
    assert sorted(record["port"] for record in python(agent, script).records) == list(range(1000, 3000))
