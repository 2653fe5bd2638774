"""The command learns the MTU that it would have learnt directly, and datagrams of that size arrive in one piece."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from own_host import own_host

from labnet.namespaces import background

PROGRAM = [sys.executable, Path(__file__).with_name("programs") / "largest_datagram.py"]
SERVER = {4: "192.0.2.99", 6: "2001:db8:99::99"}
PORT = 7000
HEADERS = {4: 28, 6: 48}
SINK = f"""
import socket
server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
server.bind(("::", {PORT}))
server.settimeout(60)
print("ready")
while True:
    print(len(server.recv(65536)))
"""


class Network:
    """A host with two links, `link1` and `link2`, to one server. It has no route to the server yet."""

    def __init__(self, stack):
        self.stack = stack
        self.host, self.server = (stack.enter_context(own_host("--net")) for _ in range(2))
        self.server.ip("link set lo up", f"address add {SERVER[4]} dev lo")
        self.server.ip(f"address add {SERVER[6]} dev lo nodad", version=6)
        for n in (1, 2):
            self.host.ip(f"link add link{n} type veth peer name link{n} netns {self.server.pid}")
            for end, side in enumerate((self.server, self.host), start=1):
                side.ip(f"link set link{n} up", f"address add 10.0.{n}.{end}/24 dev link{n}")
                side.ip(f"address add fd00:{n}::{end}/64 dev link{n} nodad", version=6)
            self.server.ip(f"link set link{n} mtu 65535")
        self.sink = stack.enter_context(background(self.server.command(sys.executable, "-uc", SINK)))
        self.sink.stdout.readline()

    def route(self, version, link, options=""):
        gateway = f"10.0.{link}.1" if version == 4 else f"fd00:{link}::1"
        self.host.ip(f"route replace default via {gateway} {options}", version=version)

    def start(self, *command):
        return self.stack.enter_context(background(self.host.command(*command), stderr=subprocess.DEVNULL))

    def send(self, program, version):
        """Returns the MTU that the program read, once its datagram has arrived."""
        print(SERVER[version], PORT, file=program.stdin)
        mtu, one_more = program.stdout.readline().split()
        assert one_more == "EMSGSIZE"
        assert int(self.sink.stdout.readline()) == int(mtu) - HEADERS[version]
        return int(mtu)

    def fragments(self):
        counts = self.host.run("nstat", "--ignore", "--noupdate", "--zeros", "IpFragCreates", "Ip6FragCreates").stdout
        ipv4, ipv6 = (int(line.split()[1]) for line in counts.splitlines()[1:])
        return ipv4 + ipv6


@pytest.fixture
def network():
    with ExitStack() as stack:
        yield Network(stack)


def await_mtu(program, network, version, mtu):
    deadline = time.monotonic() + 30
    while network.send(program, version) != mtu:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("links", "routes", "expected"),
    [
        pytest.param((1500, 1500), {4: (1,), 6: (1,)}, {4: 1500, 6: 1500}, id="Ethernet"),
        pytest.param((9000, 1500), {4: (1,), 6: (1,)}, {4: 9000, 6: 9000}, id="jumbo"),
        pytest.param((65535, 1500), {4: (1,), 6: (1,)}, {4: 65535, 6: 65535}, id="the largest"),
        pytest.param((1500, 1480), {4: (1,), 6: (2,)}, {4: 1500, 6: 1480}, id="IPv6 through a tunnel"),
        pytest.param((1000, 1500), {4: (1,), 6: (2,)}, {4: 1000, 6: 1500}, id="IPv4 on a link too narrow for IPv6"),
        pytest.param((576, 1500), {4: (1,)}, {4: 576}, id="only a narrow IPv4"),
        pytest.param((1400, 1500), {6: (1,)}, {6: 1400}, id="only IPv6"),
        pytest.param((1500, 1500), {4: (1, "mtu 1300"), 6: (1, "mtu 1350")}, {4: 1300, 6: 1350}, id="the routes' own"),
    ],
)
def test_command_learns_the_hosts_mtu(agent, network, links, routes, expected):
    network.host.ip(*(f"link set link{n} mtu {mtu}" for n, mtu in enumerate(links, start=1)))
    for version, route in routes.items():
        network.route(version, *route)
    for command in (PROGRAM, agent.command("run", "--", *PROGRAM)):
        program = network.start(*command)
        assert {version: network.send(program, version) for version in expected} == expected
    assert network.fragments() == 0


def test_command_follows_when_a_vpn_takes_over_by_rule_and_lets_go(agent, network, ip_version):
    """This is how wg-quick routes: the main table keeps its default route."""
    network.host.ip("link set link2 mtu 1420")
    network.route(ip_version, 1)
    network.route(ip_version, 2, "table 51820")
    program = network.start(*agent.command("run", "--", *PROGRAM))
    assert network.send(program, ip_version) == 1500
    network.host.ip("rule add not fwmark 51820 table 51820", version=ip_version)
    await_mtu(program, network, ip_version, 1420)
    network.host.ip("rule delete table 51820", version=ip_version)
    await_mtu(program, network, ip_version, 1500)


def test_command_that_starts_offline_follows_the_network_that_comes(agent, network, ip_version):
    script = 'ip -o link show pingless0; exec "$@"'
    program = network.start(*agent.command("run", "--", "sh", "-c", script, "sh", *PROGRAM))
    assert " mtu 1500 " in program.stdout.readline()
    network.host.ip("link set link1 mtu 9000")
    network.route(ip_version, 1)
    await_mtu(program, network, ip_version, 9000)
    network.host.ip("link set link1 mtu 1400")
    await_mtu(program, network, ip_version, 1400)


def test_chosen_mtu_stays_when_the_network_changes(agent, network, ip_version):
    network.route(ip_version, 1)
    program = network.start(*agent.command("run", "--mtu", "1300", "--", *PROGRAM))
    assert network.send(program, ip_version) == 1300
    network.host.ip("link set link1 mtu 1400")
    time.sleep(1)
    assert network.send(program, ip_version) == 1300
