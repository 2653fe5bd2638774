"""Packets are lost, reordered, repeated and malformed on a TUN of MTU 1500.

The direct way has the same link, with the internet's own kernel in the relay's place.
"""

import errno
import os
import random
import socket
import struct
from contextlib import ExitStack, contextmanager

import pytest
from app_spaces import APP, Space
from datagrams import round_trip
from faulty_link import ACK, FIN, RST, SYN, FaultyLink
from relay_host import RelayHost
from scene import Scene
from streams import (
    KB,
    MB,
    await_acknowledgement,
    converse,
    exchange,
    expect,
    expect_end,
    fill,
    noise,
    reset,
    segments_sent_again,
    together,
    wait_until,
)

MTU = 1500
TCP_CLOSE = 7


@contextmanager
def relay_behind_link():
    """A pair of packet sockets stands between the real TUN and the relay."""
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in near, far:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MB)
    with ExitStack() as stack:
        space = stack.enter_context(Space(relayed=True))
        # The test keeps the relay's end open too, so that the link never sees it hang up.
        stack.enter_context(far)
        link = stack.enter_context(FaultyLink(space.open_tun("tun0", MTU), near.detach()))
        space.route_through("tun0")
        yield stack.enter_context(RelayHost(space, [os.dup(far.fileno())])), link


@pytest.fixture(scope="module", params=["direct", "relayed"])
def wiring(request, servers):
    if request.param == "relayed":
        with relay_behind_link() as (host, link):
            yield host.space, link
        return
    with Space() as space, FaultyLink(space.open_tun("tun0", MTU), servers.open_tun("faulty", MTU)) as link:
        space.route_through("tun0")
        for version in 4, 6:
            servers.ip(f"route add {APP.address(version)} dev faulty", version=version)
        yield space, link


@pytest.fixture
def apps(wiring):
    return wiring[0]


@pytest.fixture
def link(wiring):
    wiring[1].repair()
    yield wiring[1]
    wiring[1].fault_rate = 0


@pytest.mark.parametrize(("sack", "size"), [("1", 4 * MB), ("0", 256 * KB)], ids=["sack", "no sack"])
def test_two_percent_lost_and_as_many_reordered(scene, link, sack, size):
    with scene.apps.setting("ipv4/tcp_sack", sack):
        app, server = scene.connect()
    link.fault_rate = 0.02
    exchange(app, server, size)
    assert link.lost > 0


def test_whole_short_connections_under_loss(scene, link):
    def fetch():
        app, server = scene.connect()
        for sender, receiver in (app, server), (server, app):
            sender.sendall(noise(10 * KB))
            sender.shutdown(socket.SHUT_WR)
            expect(receiver, noise(10 * KB))
            expect_end(receiver)

    link.fault_rate = 0.02
    together(*[fetch] * 40)
    assert link.lost > 0


CHOSEN_LOSSES = {
    "SYN-ACK": lambda segment: segment.to_app and segment.flags & SYN,
    "ACK of the SYN-ACK": lambda segment: not segment.to_app and segment.flags == ACK,
    "greeting": lambda segment: segment.to_app and segment.length,
    "request": lambda segment: not segment.to_app and segment.length,
    "server's FIN": lambda segment: segment.to_app and segment.flags & FIN,
    "app's FIN": lambda segment: not segment.to_app and segment.flags & FIN,
}


@pytest.mark.parametrize("loss", CHOSEN_LOSSES)
def test_one_chosen_loss(scene, link, loss):
    link.lose_next(CHOSEN_LOSSES[loss])
    app, server = scene.connect()
    converse(server, app)
    for closer, other in (server, app), (app, server):
        closer.shutdown(socket.SHUT_WR)
        expect_end(other)
    await_acknowledgement(app)
    assert link.lost == 1


def test_bytes_repeated_after_both_ends_have_closed_are_acknowledged(scene, link):
    app, server = scene.connect()
    server.shutdown(socket.SHUT_WR)
    expect_end(app)
    link.lose_next(lambda segment: segment.to_app, count=1000)
    app.sendall(noise(4 * KB))
    app.shutdown(socket.SHUT_WR)
    expect(server, noise(4 * KB))
    expect_end(server)
    # The first repeat is of the FIN. Later ones are of the oldest bytes alone.
    wait_until(lambda: segments_sent_again(app) >= 2)
    link.repair()
    wait_until(lambda: app.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == TCP_CLOSE)
    assert app.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


@pytest.mark.parametrize("to_app", [False, True], ids=["download", "upload"])
def test_lost_update_that_opens_a_window(scene, link, to_app):
    app, listener = scene.app(), scene.listener()
    for end in app, listener:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * KB)
    ends = scene.connect(listener, app)
    sender, receiver = ends if to_app else ends[::-1]
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32 * KB)
    [size] = fill(sender)
    link.lose_next(lambda segment: segment.to_app == to_app and segment.window > 0)
    expect(receiver, noise(64 * MB)[:size])
    assert link.lost == 1


def test_lost_reset_is_repeated_when_the_app_next_speaks(scene, link):
    app, server = scene.connect()
    link.lose_next(lambda segment: segment.to_app and segment.flags & RST)
    reset(server)
    wait_until(lambda: link.lost)
    with pytest.raises(ConnectionResetError):
        app.sendall(b"hello")
        app.recv(1)


def test_lost_refusal_is_repeated(scene, link):
    link.lose_next(lambda segment: segment.to_app and segment.flags & RST)
    assert scene.app().connect_ex(scene.closed_port()) == errno.ECONNREFUSED
    assert link.lost == 1


def test_fragments_in_both_directions(scene, link):
    app, server = scene.datagram_pair()
    for size in 1452, 1453, 1472, 1473, 3000, 60000:
        round_trip(app, server, noise(size))


def checksum(data):
    return (0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF) % 0xFFFF


def ip_packet(scene, protocol, payload):
    addresses = b"".join(socket.inet_pton(scene.family, text) for text in (APP.address(scene.version), scene.address()))
    if scene.version == 6:
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload
    header = struct.pack("!HHIBB", 0x4500, 20 + len(payload), 0, 64, protocol)
    return header + checksum(header + addresses).to_bytes(2) + addresses + payload


def test_malformed_packets_are_counted_while_traffic_goes_on(servers, topology, ip_version):
    with relay_behind_link() as (host, link), Scene(host.space, servers, topology, ip_version) as scene:
        syn = struct.pack("!HHIIBBHHH", 1000, 9, 1, 0, 5 << 4, SYN, 1000, 1, 0)
        malformed = [
            b"\x45",
            bytes(60),
            ip_packet(scene, 6, syn)[:-1],
            ip_packet(scene, 6, syn[:10]),
            ip_packet(scene, 6, syn),
            ip_packet(scene, 6, syn[:12] + bytes([15 << 4, ACK]) + syn[14:]),
            ip_packet(scene, 6, syn[:12] + bytes([6 << 4, ACK]) + syn[14:] + b"\x02\x00\x00\x00"),
            ip_packet(scene, 17, b"short"),
            ip_packet(scene, 17, struct.pack("!4H", 1000, 9, 100, 1)),
            ip_packet(scene, 17, struct.pack("!4H", 1000, 9, 8, 1)),
            ip_packet(scene, {4: 1, 6: 58}[ip_version], b"\x08\x00"),
        ]
        app, server = scene.connect()
        for count, packet in enumerate(malformed, start=1):
            link.inject(packet)
            converse(app, server)
            assert host["malformedPackets"] == count

        unsupported = host["unsupportedPackets"]
        link.inject(ip_packet(scene, 132, bytes(20)))
        converse(app, server)
        assert host["unsupportedPackets"] > unsupported

        chance = random.Random(1)
        for _ in range(100):
            for protocol in 0, 1, 6, 17, 44, 58:
                link.inject(ip_packet(scene, protocol, chance.randbytes(chance.randrange(80))))
            converse(app, server)
        assert (host["tcpFlows"], host["attempts"]) == (1, 1)
        exchange(app, server, MB)
