"""The lab is sealed, cleans up after itself, and its paths and servers behave as docs/reference/testing.md says."""

import errno
import ipaddress
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import dns.flags
import dns.message
import dns.query
import dns.rcode
import pytest

from labnet.namespaces import DEVICE, INTERNET, ROUTER
from labnet.programs import launcher

FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
DOCUMENTATION = [
    ipaddress.ip_network(network) for network in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32")
]


def connect_ms(address, port=80, timeout=20):
    with socket.socket(FAMILIES[ipaddress.ip_address(address).version]) as client:
        client.settimeout(timeout)
        began = time.perf_counter()
        client.connect((address, port))
        return (time.perf_counter() - began) * 1000


def fetch(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read()


def in_new_lab(*command, **options):
    return subprocess.run([launcher("pingless-lab"), "--", *command], capture_output=True, text=True, **options)


@pytest.fixture
def datagram_pair(internet, ip_version):
    """Returns a device's socket connected to a server's socket at a host."""
    family = FAMILIES[ip_version]
    with internet.socket(family, socket.SOCK_DGRAM) as server, socket.socket(family, socket.SOCK_DGRAM) as client:

        def connect(host):
            server.settimeout(20)
            client.settimeout(20)
            server.bind((host.address(ip_version), 0))
            client.connect(server.getsockname())
            return client, server

        yield connect


@pytest.mark.parametrize(
    ("namespace", "links"),
    [(DEVICE, {"eth0"}), (ROUTER, {"lan", "wan", "line0"}), (INTERNET, {"core", "line1"})],
    ids=["device", "router", "internet"],
)
def test_has_only_its_own_links_and_documentation_addresses(namespace, links):
    found = [link for link in json.loads(namespace.run("ip", "-json", "address")) if "UP" in link["flags"]]
    assert {link["ifname"] for link in found} == links | {"lo"}
    for link in found:
        for address in (ipaddress.ip_address(entry["local"]) for entry in link["addr_info"]):
            assert address.is_loopback or address.is_link_local or any(address in net for net in DOCUMENTATION)


def test_cannot_reach_the_network_it_was_started_from(topology, internet):
    address = topology["plain"].spare.ipv4
    with socket.create_server(("127.0.0.1", 0)) as local, internet.socket() as remote:
        remote.bind((address, 0))
        remote.listen()
        for host, port in (local.getsockname(), remote.getsockname()):
            connect_ms(host, port)
            inside = in_new_lab(sys.executable, "-c", f"import socket; socket.create_connection(('{host}', {port}))")
            assert "ConnectionRefusedError" in inside.stderr


def test_passes_on_streams_and_status_but_no_proxy():
    proxies = dict.fromkeys(["http_proxy", "HTTPS_PROXY", "ALL_PROXY"], "http://192.0.2.1:3128")
    script = "cat; env | grep -i _proxy=; echo complaint >&2; exit 42"
    done = in_new_lab("sh", "-c", script, input="greeting", env=os.environ | proxies)
    assert (done.returncode, done.stdout, done.stderr) == (42, "greeting", "complaint\n")


def test_names_a_missing_command():
    done = in_new_lab("no-such-program")
    assert done.returncode == 127
    assert "no-such-program" in done.stderr


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL], ids=["exit", "term", "kill"])
def test_leaves_no_process_or_file(start, ending):
    script = "setsid sleep 600 & mktemp; readlink /proc/self/ns/pid; read -r line"
    lab = start(launcher("pingless-lab"), "--", "sh", "-c", script)
    file, pid_namespace = lab.stdout.readline().strip(), lab.stdout.readline().strip()

    def survivors():
        listing = subprocess.run("readlink /proc/[0-9]*/ns/pid", shell=True, capture_output=True, text=True)
        return listing.stdout.split().count(pid_namespace)

    assert survivors() >= 5
    if ending:
        lab.send_signal(ending)
    else:
        lab.stdin.close()
    lab.wait(30)
    deadline = time.monotonic() + 30
    while survivors() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert survivors() == 0
    assert not Path(file).exists()


def test_leaves_ctrl_c_to_the_command(start):
    script = "trap 'curl -s http://plain.example.com/small; exit 7' INT; echo ready; read -r line"
    lab = start("env", "--default-signal=INT", launcher("pingless-lab"), "--", "sh", "-c", script)
    lab.stdout.readline()
    os.killpg(lab.pid, signal.SIGINT)
    assert lab.wait(30) == 7
    assert lab.stdout.read().startswith("Hello")


@pytest.mark.parametrize("name", ["plain", "resolver", "near", "mid", "far", "distant", "slow"])
def test_round_trip_is_the_stated_one(topology, name, ip_version):
    # Load only ever adds time, so the quickest of several tries shows the path itself.
    path = topology[name]
    for _ in range(50):
        elapsed = connect_ms(path.server.address(ip_version))
        assert elapsed >= path.rtt_ms
        if elapsed < path.rtt_ms + 2:
            return
    pytest.fail(f"never within 2 ms of {path.rtt_ms} ms")


def test_closed_ports_refuse_without_a_rate_limit(topology, ip_version):
    address = topology["plain"].spare.address(ip_version)
    with pytest.raises(ConnectionRefusedError):
        connect_ms(address)
    with socket.socket(FAMILIES[ip_version], socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.connect((address, 9))
        for _ in range(200):
            client.send(b"?")
            with pytest.raises(ConnectionRefusedError):
                client.recv(1)


def test_black_hole_is_silent(topology, ip_version):
    with pytest.raises(TimeoutError):
        connect_ms(topology["black-hole"].server.address(ip_version), timeout=0.5)


@pytest.mark.parametrize(("name", "error"), [("no-host", errno.EHOSTUNREACH), ("no-net", errno.ENETUNREACH)])
def test_router_answers_every_syn_with_unreachable(topology, name, error, ip_version):
    for _ in range(12):
        with pytest.raises(OSError) as failure:
            connect_ms(topology[name].server.address(ip_version))
        assert failure.value.errno == error


def test_first_syn_is_lost(topology, ip_version):
    assert connect_ms(topology["drop-first"].server.address(ip_version)) >= 1000


def test_first_datagram_is_lost(topology, datagram_pair):
    client, server = datagram_pair(topology["drop-first"].spare)
    for message in (b"first", b"second", b"third"):
        client.send(message)
    assert [server.recv(10), server.recv(10)] == [b"second", b"third"]


def test_narrow_hop_reports_its_mtu(topology, datagram_pair, ip_version):
    client, _ = datagram_pair(topology["narrow"].spare)
    DEVICE.run("ip", f"-{ip_version}", "route", "flush", "cache")
    client.send(bytes(1400))
    with pytest.raises(OSError) as failure:
        client.recv(1)
    assert failure.value.errno == errno.EMSGSIZE
    ip_mtu, ipv6_mtu = (socket.IPPROTO_IP, 14), (socket.IPPROTO_IPV6, 24)
    assert client.getsockopt(*(ip_mtu if ip_version == 4 else ipv6_mtu)) == 1280


def test_delay_line_carries_fragments_both_ways(topology, datagram_pair):
    client, server = datagram_pair(topology["near"].spare)
    message = os.urandom(60_000)
    client.send(message)
    server.sendto(*server.recvfrom(65_535))
    assert client.recv(65_535) == message


@pytest.mark.parametrize("name", ["plain", "narrow", "near"])
def test_download_arrives_whole(topology, name, ip_version):
    address = topology[name].server.address(ip_version)
    host = address if ip_version == 4 else f"[{address}]"
    assert fetch(f"https://{host}/random") == (topology.folder / "www/random").read_bytes()


def test_curl_git_and_python_trust_the_web_server(topology, tmp_path):
    greeting = (topology.folder / "www/small").read_text()
    assert DEVICE.run("curl", "-fsS", "https://any.near.example.com/small") == greeting
    DEVICE.run("git", "clone", "--quiet", "https://near.example.com/repository.git", tmp_path)
    assert (tmp_path / "README").read_text() == greeting
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with urllib.request.urlopen("https://www.example.org/peer", context=context) as response:
        assert response.read().decode().split()[0] in (topology.device.ipv4, topology.device.ipv6)


@pytest.mark.parametrize(
    ("domain", "path"),
    [
        ("far.example.com", "far"),
        ("any.distant.example.com", "distant"),
        ("www.example.org", "mid"),
        ("one.example.org", "far"),
        ("two.example.org", "far"),
        ("truncated.example.org", "near"),
    ],
)
def test_system_resolver_finds(topology, domain, path):
    server = topology[path].server
    assert {entry[4][0] for entry in socket.getaddrinfo(domain, 80)} == {server.ipv4, server.ipv6}


@pytest.mark.parametrize("ask", [dns.query.udp, dns.query.tcp], ids=["udp", "tcp"])
def test_resolver_answers(topology, ask, ip_version):
    def answer(name, kind="A"):
        query = dns.message.make_query(name, kind, use_edns=0, payload=4096)
        return ask(query, topology["resolver"].server.address(ip_version), timeout=20)

    assert answer("www.example.org").canonical_name().to_text() == "edge.example.net."
    assert answer("missing.example.com").rcode() == dns.rcode.NXDOMAIN
    assert answer("servfail.example.com").rcode() == dns.rcode.SERVFAIL
    empty = answer("ipv4.example.org", "AAAA")
    assert (empty.rcode(), empty.answer) == (dns.rcode.NOERROR, [])
    assert bool(answer("truncated.example.org").flags & dns.flags.TC) == (ask is dns.query.udp)


def test_resolver_survives_what_is_not_dns(topology):
    address = topology["resolver"].server.ipv4
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for junk in (b"", b"?", bytes(12), b"\xff" * 600):
            client.sendto(junk, (address, 53))
    assert dns.query.udp(dns.message.make_query("near.example.com", "A"), address, timeout=20).answer
