"""Where an app can tell the relay from a direct connection. Each case pins both results."""

import errno
import platform
import re
import select
import socket

import pytest
from datagrams import MTU_DISCOVERY, NEVER_FRAGMENT, round_trip
from streams import begin_connect, expect, expect_reset, is_silent, noise


def test_server_accepts_an_abandoned_connect_and_is_reset(scene, topology):
    """Happy Eyeballs' loser. The relay learns that the app has left only from the answer to its SYN-ACK."""
    listener, loser = scene.listener(), scene.app()
    with scene.server_cut_off(topology.device):
        begin_connect(loser, listener.getsockname())
        loser.close()
    if scene.apps.relayed:
        expect_reset(scene.accept(listener))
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


def test_segmentation_offload(scene):
    """Before Linux 6.11 it needs checksum offload, which Android's TUN lacks. QUIC libraries then do without."""
    app, server = scene.datagram_pair()
    segment_size = 103
    app.setsockopt(socket.IPPROTO_UDP, segment_size, 1200)
    try:
        app.send(noise(12000))
    except OSError as failure:
        kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        assert (failure.errno, scene.apps.relayed, kernel < (6, 11)) == (errno.EIO, True, True)
        app.setsockopt(socket.IPPROTO_UDP, segment_size, 0)
        for start in range(0, 12000, 1200):
            app.send(noise(12000)[start : start + 1200])
    assert b"".join(server.recv(1200) for _ in range(10)) == noise(12000)


def test_first_datagram_too_big_for_the_link_is_fragmented_where_the_tun_is_wider(own_relay, ip_version):
    _, scene = own_relay(ip_version, mtu=10000)
    app, server = scene.datagram_pair()
    MTU_DISCOVERY.set(app, NEVER_FRAGMENT)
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
