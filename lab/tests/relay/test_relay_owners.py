"""Answers wait until their socket's owner is known, and no owner can take all places."""

import errno
import socket
import time

import pytest
from datagrams import DNS_ANSWER, DNS_QUERY, look_up, round_trip
from streams import converse, is_silent

UDP = socket.SOCK_DGRAM
PORTS_OF_AN_APP = 1000


def socket_of(scene, app, number, kind=socket.SOCK_STREAM):
    """The host takes each thousand ports for one app's."""
    end = scene.app(kind)
    end.bind(("", (10 + app) * PORTS_OF_AN_APP + number))
    return end


def test_no_answer_reaches_an_app_before_the_owner_of_its_socket_is_known(own_relay, ip_version):
    host, scene = own_relay(ip_version, connectOffLoop=True)
    host.order("owners", 50, PORTS_OF_AN_APP)
    listener, resolver = scene.listener(), scene.server(UDP, port=53)
    for attempt in (
        lambda: scene.connect(listener),
        lambda: scene.app().connect_ex(scene.closed_port()),
        lambda: scene.app().connect_ex(scene.closed_port("no-host")),
        lambda: look_up(scene.app(UDP), resolver),
    ):
        began = time.monotonic()
        attempt()
        assert time.monotonic() - began >= 0.05


def test_stuck_look_ups_hold_up_no_connection_for_good(own_relay):
    host, scene = own_relay(4)
    host.order("owners", 3_600_000, PORTS_OF_AN_APP)
    listener = scene.listener()
    # At a quarter of a second each, these would outlast the case's patience.
    began = time.monotonic()
    for _ in range(200):
        converse(*scene.connect(listener))
    look_up(scene.app(UDP), scene.server(UDP, port=53))
    assert time.monotonic() - began < listener.gettimeout()


def test_app_with_too_many_connections_leaves_places_for_others(own_relay):
    host, scene = own_relay(4, maxTcpFlows=50)
    host.order("owners", 0, PORTS_OF_AN_APP)
    listener = scene.listener()
    results = [socket_of(scene, 0, number).connect_ex(listener.getsockname()) for number in range(60)]
    assert results == [0] * 40 + [errno.ECONNREFUSED] * 20
    assert host["refusedFlows"] == 20
    converse(*scene.connect(app=socket_of(scene, 1, 0)))


def test_app_with_too_many_ports_gives_up_its_own(own_relay):
    host, scene = own_relay(4, maxDatagramFlows=60)
    host.order("owners", 0, PORTS_OF_AN_APP)
    server = scene.server(UDP)
    others = {}
    for number in range(300):
        round_trip(socket_of(scene, 0, number, UDP), server)
        if number % 30 == 0:
            other = socket_of(scene, 1, number, UDP)
            others[other] = round_trip(other, server)
    assert {other: round_trip(other, server) for other in others} == others
    assert host["refusedFlows"] == 0


@pytest.mark.parametrize("ip_version", [4])
def test_flood_of_spent_sockets_costs_neither_dns_nor_a_waiting_port(scene):
    waiting, server = scene.datagram_pair()
    outside = round_trip(waiting, server)

    def flood():
        for _ in range(6000):
            with socket.socket(scene.family, UDP) as spent:
                spent.sendto(b"once", server.getsockname())
            server.recv(100)

    scene.apps.call(flood)
    look_up(scene.app(UDP), scene.server(UDP, port=53))
    server.sendto(b"a call", outside)
    assert waiting.recv(100) == b"a call"


def test_tunnel_on_the_port_of_dns_keeps_its_place(own_relay):
    _, scene = own_relay(4, maxDatagramFlows=5)
    tunnel, server = scene.datagram_pair(port=53)
    outside = round_trip(tunnel, server, b"\4\0\0\0" + bytes(60))
    for _ in range(20):
        look_up(scene.app(UDP), server)
    server.sendto(b"still there?", outside)
    assert tunnel.recv(100) == b"still there?"


def test_stream_of_queries_does_not_hold_answers_back_for_ever(own_relay):
    host, scene = own_relay(4)
    host.order("owners", 50, PORTS_OF_AN_APP)
    app, resolver = scene.datagram_pair(port=53)
    for _ in range(500):
        app.send(DNS_QUERY)
        resolver.sendto(DNS_ANSWER, resolver.recvfrom(100)[1])
        if not is_silent(app, 0.01):
            break
    assert not is_silent(app, 0)
