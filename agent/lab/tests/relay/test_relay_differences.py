"""Where an app can tell the relay from a direct connection. Each case pins both results."""

import errno
import fcntl
import select
import socket
import termios

import pytest
from datagrams import (
    MTU_DISCOVERY,
    NEVER_FRAGMENT,
    RECEIVE_HOP_LIMIT,
    RECEIVE_TRAFFIC_CLASS,
    TRAFFIC_CLASS,
    receive_header_field,
    round_trip,
)
from streams import await_acknowledgement, begin_connect, expect, is_silent, noise


def test_bytes_are_acknowledged_before_the_server_has_them(scene, topology):
    app, _ = scene.connect()
    with scene.server_cut_off(topology.device):
        app.sendall(b"hello")
        if scene.apps.relayed:
            await_acknowledgement(app)
        else:
            assert is_silent(app, 0.1)
            assert fcntl.ioctl(app, termios.TIOCOUTQ, bytes(4)) != bytes(4)


def test_server_accepts_an_abandoned_connect_and_is_reset(scene, topology):
    """Happy Eyeballs' loser. The relay learns that the app has left only from the answer to its SYN-ACK."""
    listener, loser = scene.listener(), scene.app()
    with scene.server_cut_off(topology.device):
        begin_connect(loser, listener.getsockname())
        loser.close()
    if scene.apps.relayed:
        with pytest.raises(ConnectionResetError):
            scene.accept(listener).recv(1)
    else:
        assert is_silent(listener, 1.2)


def test_urgent_byte_from_the_server_is_lost(scene):
    app, server = scene.connect()
    server.send(b"!", socket.MSG_OOB)
    server.sendall(b"after")
    select.select([app], [], [], app.gettimeout())
    assert bool(select.select([], [], [app], 0)[2]) != scene.apps.relayed
    expect(app, b"after")


def test_outside_port_is_not_the_apps_own(scene):
    app = scene.app(socket.SOCK_DGRAM)
    app.bind(("", 5060))
    assert (round_trip(app, scene.server(socket.SOCK_DGRAM))[1] == 5060) != scene.apps.relayed


@pytest.mark.parametrize(
    ("field", "direct", "relayed"),
    [(RECEIVE_HOP_LIMIT, 63, 64), (RECEIVE_TRAFFIC_CLASS, 2, 0)],
    ids=["hop limit", "traffic class and ECN"],
)
def test_header_fields_of_replies_are_the_relays(scene, field, direct, relayed):
    app, server = scene.datagram_pair()
    outside = round_trip(app, server)
    field.set(app, 1)
    TRAFFIC_CLASS.set(server, 2)
    server.sendto(b"hello", outside)
    assert receive_header_field(app) == (relayed if scene.apps.relayed else direct)


def test_first_datagram_too_big_for_the_link_is_fragmented_against_the_apps_wish(scene):
    scene.apps.ip("route flush cache", version=scene.version)
    app, server = scene.datagram_pair()
    MTU_DISCOVERY.set(app, NEVER_FRAGMENT)
    if scene.apps.relayed:
        round_trip(app, server, noise(2000))
    with pytest.raises(OSError, match="Message too long"):
        app.send(noise(2000))


def test_datagram_without_a_route_fails_the_next_call(scene, without_route):
    app, server = scene.app(socket.SOCK_DGRAM), scene.server(socket.SOCK_DGRAM)
    with without_route():
        if not scene.apps.relayed:
            assert app.connect_ex(server.getsockname()) == errno.ENETUNREACH
            return
        app.connect(server.getsockname())
        app.send(b"hello")
        with pytest.raises(OSError, match={4: "Network is unreachable", 6: "Permission denied"}[scene.version]):
            app.recv(100)
