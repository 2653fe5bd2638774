"""UDP, DNS and ping behave as they would without the relay."""

import errno
import socket

import dns.message
import dns.query
import dns.resolver
import pytest
from datagrams import (
    HOP_LIMIT,
    MTU_DISCOVERY,
    NEVER_FRAGMENT,
    PATH_MTU,
    RECEIVE_ERRORS,
    RECEIVE_HOP_LIMIT,
    RECEIVE_TRAFFIC_CLASS,
    TRAFFIC_CLASS,
    ping_socket,
    receive_header_field,
    receive_pong,
    round_trip,
    send_ping,
    take_error,
)
from streams import PATIENCE, is_silent, noise, wait_until

UDP = socket.SOCK_DGRAM


@pytest.fixture(autouse=True)
def fresh_paths(scene, device):
    """No case learns a path's MTU from the one before."""
    for space in {device, scene.apps}:
        space.ip("route flush cache", version=scene.version)


@pytest.fixture
def ping(scene):
    return ping_socket(scene)


@pytest.mark.parametrize("falling", [False, True], ids=["rising", "falling"])
def test_datagrams_from_0_to_60000_bytes(scene, falling):
    app, server = scene.datagram_pair()
    sizes = [0, 1, 2, 511, 1232, 1452, 1453, 1472, 1473, 9952, 9953, 9972, 9973, 20001, 60000]
    for size in sorted(sizes, reverse=falling):
        round_trip(app, server, noise(size))


def test_largest_datagram(scene):
    round_trip(*scene.datagram_pair(), noise({4: 65507, 6: 65527}[scene.version]))


def test_burst_keeps_its_order_and_boundaries(scene):
    app, server = scene.datagram_pair()
    outside = round_trip(app, server)
    burst = [noise(100 + number) for number in range(100)]
    for sender, address, receiver in (app, server.getsockname(), server), (server, outside, app):
        for datagram in burst:
            sender.sendto(datagram, address)
        assert [receiver.recv(2048) for _ in burst] == burst


def test_datagram_sized_by_the_paths_mtu_goes_out_whole(scene):
    app, server = scene.datagram_pair()
    MTU_DISCOVERY.set(app, NEVER_FRAGMENT)
    assert PATH_MTU.get(app) == 1500
    largest = 1500 - {4: 28, 6: 48}[scene.version]
    round_trip(app, server, noise(largest))
    with pytest.raises(OSError, match="Message too long"):
        app.send(noise(largest + 1))


def test_one_outside_port_whatever_the_destination(scene):
    app = scene.app(UDP)
    peers = [scene.server(UDP), scene.server(UDP), scene.server(UDP, "near"), scene.server(UDP, "near", port=53)]
    assert len({round_trip(app, peer) for peer in peers}) == 1


def test_sockets_do_not_share_an_outside_port(scene):
    server = scene.server(UDP)
    assert len({round_trip(scene.app(UDP), server) for _ in range(50)}) == 50


def test_one_socket_for_both_families(scene):
    app = scene.over(6).app(UDP)
    ports = set()
    for version, prefix in [(4, "::ffff:"), (6, "")][:: 1 if scene.version == 4 else -1]:
        server = scene.over(version).server(UDP)
        address, port = server.getsockname()[:2]
        app.sendto(b"question", (prefix + address, port))
        outside = server.recvfrom(100)[1]
        server.sendto(b"answer", outside)
        assert app.recvfrom(100) == (b"answer", (prefix + address, port, 0, 0))
        ports.add(outside[1])
    assert len(ports) == 1


def test_reply_from_another_address(scene):
    app, stranger = scene.app(UDP), scene.server(UDP, "near")
    stranger.sendto(b"hello", round_trip(app, scene.server(UDP)))
    assert app.recvfrom(100) == (b"hello", stranger.getsockname())


def test_connected_socket_ignores_a_stranger(scene):
    app, server = scene.datagram_pair()
    scene.server(UDP).sendto(b"stranger", round_trip(app, server))
    round_trip(app, server)


def test_hairpin_between_two_apps(scene):
    one, other, server = scene.app(UDP), scene.app(UDP), scene.server(UDP)
    one_outside, other_outside = round_trip(one, server), round_trip(other, server)
    one.sendto(b"hello", other_outside)
    assert other.recvfrom(100) == (b"hello", one_outside)


def test_closed_port(scene):
    app = scene.app(UDP)
    app.connect(scene.closed_port())
    for size in 0, 100, 20000:
        app.send(noise(size))
        with pytest.raises(ConnectionRefusedError):
            app.recv(100)


@pytest.mark.parametrize(
    ("path", "error"), [("plain", errno.ECONNREFUSED), ("no-host", errno.EHOSTUNREACH), ("no-net", errno.ENETUNREACH)]
)
def test_error_names_its_datagram_and_its_sender(scene, path, error):
    app = scene.app(UDP)
    RECEIVE_ERRORS.set(app, 1)
    app.sendto(b"hello", scene.closed_port(path))
    sender = scene.address() if path == "plain" else {4: "198.51.100.130", 6: "2001:db8:2::2"}[scene.version]
    assert take_error(app) == (error, 0, sender, scene.closed_port(path), b"hello")


def test_errors_for_one_peer_fail_no_other(scene):
    app, server = scene.app(UDP), scene.server(UDP)
    for number in range(100):
        app.sendto(b"lost", scene.closed_port())
        app.sendto(b"%d" % number, server.getsockname())
    assert [server.recv(100) for _ in range(100)] == [b"%d" % number for number in range(100)]
    round_trip(app, server)


def test_narrow_path_is_reported_with_its_mtu(scene):
    app, server = scene.datagram_pair("narrow")
    MTU_DISCOVERY.set(app, NEVER_FRAGMENT)
    app.send(noise(1400))
    with pytest.raises(OSError, match="Message too long"):
        app.recv(100)
    assert PATH_MTU.get(app) == 1280
    with pytest.raises(OSError, match="Message too long"):
        app.send(noise(1400))
    round_trip(app, server, noise(1232))


def test_narrow_path_carries_fragments_once_it_is_known(scene):
    app, server = scene.app(UDP), scene.server(UDP, "narrow")

    def arrives():
        app.sendto(noise(1400), server.getsockname())
        return not is_silent(server, 0.1)

    wait_until(arrives)
    assert server.recv(2048) == noise(1400)


def test_traceroute(scene):
    app = scene.app(UDP)
    RECEIVE_ERRORS.set(app, 1)
    hops = []
    for limit in 1, 2:
        HOP_LIMIT.set(app, limit)
        app.sendto(b"probe", scene.closed_port())
        error = take_error(app)
        hops.append((error.router, error.errno))
    gateway = scene.topology.gateway.address(scene.version)
    assert hops == [(gateway, errno.EHOSTUNREACH), (scene.address(), errno.ECONNREFUSED)]


@pytest.mark.parametrize(
    ("option", "report", "values", "arriving"),
    [
        (TRAFFIC_CLASS, RECEIVE_TRAFFIC_CLASS, [0xB8, 2, 3, 0], [0xB8, 2, 3, 0]),
        (HOP_LIMIT, RECEIVE_HOP_LIMIT, [9, 64], [8, 63]),
    ],
    ids=["traffic class and ECN", "hop limit"],
)
def test_header_fields_arrive_both_ways(scene, option, report, values, arriving):
    app, server = scene.datagram_pair()
    outside = round_trip(app, server)
    for sender, address, receiver in (app, server.getsockname(), server), (server, outside, app):
        report.set(receiver, 1)
        for value in values:
            option.set(sender, value)
            sender.sendto(b"hello", address)
        assert [receive_header_field(receiver) for _ in values] == arriving


@pytest.mark.parametrize("address", ["255.255.255.255", "198.51.100.127", "224.0.0.1"])
@pytest.mark.parametrize("ip_version", [4])
def test_discovery_on_the_local_network(scene, router, address):
    app, neighbour = scene.app(UDP), scene.own(router.socket(socket.AF_INET, UDP))
    neighbour.bind(("", 0))
    port = neighbour.getsockname()[1]
    app.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    app.sendto(b"anyone?", (address, port))
    question, outside = neighbour.recvfrom(100)
    neighbour.sendto(question, outside)
    assert app.recvfrom(100) == (b"anyone?", (scene.topology.gateway.ipv4, port))


def test_socket_works_again_when_its_route_returns(scene, without_route):
    app, server = scene.datagram_pair()
    outside = round_trip(app, server)
    with without_route(), pytest.raises(OSError, match=r"unreachable|denied"):
        app.send(b"lost")
        app.recv(100)
    assert round_trip(app, server) == outside


def test_truncated_dns_answer_is_asked_again_over_tcp(scene):
    query = dns.message.make_query("truncated.example.org", "A")
    resolver = scene.topology["resolver"].server.address(scene.version)
    answer, over_tcp = scene.apps.call(dns.query.udp_with_fallback, query, resolver, timeout=PATIENCE)
    assert over_tcp
    assert answer.answer[-1][0].address == scene.topology["near"].server.ipv4


@pytest.mark.parametrize("dead", ["plain", "no-host", "black-hole"])
def test_dead_first_resolver(scene, dead):
    resolver = dns.resolver.Resolver(configure=False)
    resolver.nameservers = [scene.address(dead), scene.topology["resolver"].server.address(scene.version)]
    resolver.timeout = 0.2
    answer = scene.apps.call(resolver.resolve, "near.example.com", "A", lifetime=PATIENCE)
    assert answer[0].address == scene.topology["near"].server.ipv4


@pytest.mark.parametrize("name", ["near.example.com", "truncated.example.org"])
def test_system_resolver(scene, name):
    found = scene.apps.run("getent", f"ahostsv{scene.version}", name)
    assert found.split()[0] == scene.topology["near"].server.address(scene.version)


def test_ping(scene, ping):
    for sequence, size in enumerate([0, 1, 56, 1400, 2000, 20000]):
        send_ping(ping, scene.address(), sequence, noise(size))
        assert receive_pong(ping) == (scene.address(), sequence, noise(size))


def test_pings_of_two_apps_stay_apart(scene, ping):
    other = ping_socket(scene)
    send_ping(ping, scene.address("near"), payload=b"one")
    send_ping(other, scene.address("near"), payload=b"other")
    assert [receive_pong(end)[2] for end in (ping, other)] == [b"one", b"other"]


def test_ping_into_a_black_hole_is_not_answered(scene, ping):
    send_ping(ping, scene.address("black-hole"), sequence=1)
    send_ping(ping, scene.address("near"), sequence=2)
    assert receive_pong(ping)[:2] == (scene.address("near"), 2)


def test_ping_errors(scene, ping):
    RECEIVE_ERRORS.set(ping, 1)
    send_ping(ping, scene.address("no-net"), sequence=7)
    error = take_error(ping)
    assert (error.errno, error.quoted[6:]) == (errno.ENETUNREACH, b"\0\7hello")
    HOP_LIMIT.set(ping, 1)
    send_ping(ping, scene.address())
    error = take_error(ping)
    assert (error.errno, error.router) == (errno.EHOSTUNREACH, scene.topology.gateway.address(scene.version))
