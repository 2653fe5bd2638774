"""The network changes, or the relay stops, under open flows. Directly there is no TUN to swap and no one to tell."""

import errno
import socket
from contextlib import contextmanager

import pytest
from datagrams import round_trip
from streams import (
    KB,
    MB,
    await_acknowledgement,
    begin_connect,
    converse,
    exchange,
    expect,
    expect_end,
    expect_reset,
    finish_connect,
    noise,
    reset,
    send,
    together,
    wait_until,
)

from labnet.topology import Host

OTHER_NETWORK = Host("198.51.100.3", "2001:db8:1::3")
UDP = socket.SOCK_DGRAM


def test_tun_is_swapped_under_traffic(own_relay, ip_version):
    host, scene = own_relay(ip_version, tuns=4)
    idle, busy, datagrams = scene.connect(), scene.connect(), scene.datagram_pair()
    outside = round_trip(*datagrams)
    data = noise(16 * MB)

    def swap_between_reads():
        for number in 1, 2, 3:
            for end in busy:
                expect(end, data[(number - 1) * 4 * MB : number * 4 * MB])
            scene.apps.route_through(f"tun{number}")
            host.order("attach", host.descriptors[number])
        for end in busy:
            expect(end, data[12 * MB :])

    together(swap_between_reads, lambda: send(busy[0], data), lambda: send(busy[1], data))
    converse(*idle)
    converse(*scene.connect())
    assert round_trip(*datagrams) == outside
    # A TUN goes when its descriptor is closed.
    assert [line.split()[0] for line in scene.apps.run("ip", "-brief", "link").splitlines()] == ["lo", "tun3"]


def test_flows_wait_while_there_is_no_tun(own_relay, ip_version):
    host, scene = own_relay(ip_version, tuns=2)
    app, server = scene.connect()
    scene.apps.ip("link del tun0")
    wait_until(lambda: host.descriptors[0] not in host.open_descriptors())
    assert not host["hasTun"]
    server.sendall(b"push message")
    await_acknowledgement(server)
    scene.apps.route_through("tun1")
    host.order("attach", host.descriptors[1])
    expect(app, b"push message")
    exchange(app, server, MB)


def test_reset_that_went_down_with_the_old_tun_reaches_the_server(own_relay, ip_version):
    host, scene = own_relay(ip_version, tuns=2)
    app, server = scene.connect()
    converse(app, server)
    await_acknowledgement(server)
    scene.apps.ip("link del tun0")
    reset(app)
    scene.apps.route_through("tun1")
    host.order("attach", host.descriptors[1])
    expect_reset(server)


@contextmanager
def second_network(scene, device, paths):
    """While it lasts, the device reaches `paths` from another address."""
    address, gateway = OTHER_NETWORK.address(scene.version), scene.topology.gateway.address(scene.version)
    routes = [f"{scene.address(path)} via {gateway} src {address}" for path in paths]
    flags = "nodad preferred_lft 0" if scene.version == 6 else ""
    device.ip(f"address add {address} dev eth0 {flags}", *[f"route add {it}" for it in routes], version=scene.version)
    try:
        yield
    finally:
        device.ip(*[f"route del {it}" for it in routes], f"address del {address} dev eth0", version=scene.version)


@pytest.mark.parametrize("off_loop", [False, True], ids=["on-loop", "off-loop"])
def test_connections_whose_path_is_gone_are_reset(own_relay, device, topology, ip_version, off_loop):
    host, scene = own_relay(ip_version, connectOffLoop=off_loop)
    kept = [scene.connect(scene.listener("near")), scene.over(10 - ip_version).connect()]
    with second_network(scene, device, ["plain", "black-hole"]):
        connecting = scene.app()
        begin_connect(connecting, scene.closed_port("black-hole"))
        stranded, _ = scene.connect()
        datagrams = scene.datagram_pair()
        assert round_trip(*datagrams)[0] == OTHER_NETWORK.address(ip_version)
    host.order("retain", topology.device.ipv4, topology.device.ipv6)
    expect_reset(stranded)
    assert finish_connect(connecting) == errno.ENETUNREACH
    for ends in [*kept, scene.connect()]:
        converse(*ends)
    assert round_trip(*datagrams)[0] == topology.device.address(ip_version)


def test_stopping_resets_open_connections_and_completes_closed_ones(own_relay, ip_version):
    host, scene = own_relay(ip_version)
    open_ends = scene.connect()
    begin_connect(scene.app(), scene.closed_port("black-hole"))
    # The server has no room for these bytes, so they are still in the relay's socket when it stops.
    listener = scene.listener("near")
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * KB)
    app, server = scene.connect(listener)
    app.sendall(noise(8 * KB))
    app.shutdown(socket.SHUT_WR)
    await_acknowledgement(app)
    wait_until(lambda: host["undeliveredBytes"] == 0)
    host.stop()
    for end in open_ends:
        expect_reset(end)
    expect(server, noise(8 * KB))
    expect_end(server)


def test_resolver_answers_under_the_address_that_was_asked(own_relay, topology, ip_version):
    aliases = ["192.0.2.53", "2001:db8:3::53"]
    real = topology["plain"].spare.address(ip_version)
    _, scene = own_relay(ip_version, resolverAliases=dict.fromkeys(aliases, real))
    resolver = scene.server(UDP, port=53)
    for address in [*aliases, real]:
        app = scene.over(6 if ":" in address else 4).app(UDP)
        app.sendto(b"question", (address, 53))
        resolver.sendto(b"answer", resolver.recvfrom(100)[1])
        assert app.recvfrom(100)[1][:2] == (address, 53)
    resolver.close()
    for address in [*aliases, real]:
        app = scene.over(6 if ":" in address else 4).app(UDP)
        app.connect((address, 53))
        app.send(b"question")
        with pytest.raises(ConnectionRefusedError):
            app.recv(100)


def test_other_ports_of_a_made_up_resolver_are_closed_without_asking_the_network(own_relay, topology):
    host, scene = own_relay(4, resolverAliases={"198.19.255.53": topology["plain"].server.ipv4})
    assert scene.app().connect_ex(("198.19.255.53", 853)) == errno.ECONNREFUSED
    app = scene.app(UDP)
    app.connect(("198.19.255.53", 853))
    app.send(b"hello")
    with pytest.raises(ConnectionRefusedError):
        app.recv(100)
    assert (host["attempts"], host["datagramFlows"]) == (0, 0)
    assert scene.app().connect_ex(("198.19.255.53", 53)) == 0
