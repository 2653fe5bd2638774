"""A TCP connect succeeds, fails or hangs as it would without the relay."""

import errno
import select
import socket
import time

import pytest
from streams import (
    await_acknowledgement,
    await_error,
    begin_connect,
    converse,
    expect,
    expect_end,
    finish_connect,
    reset,
    segments_sent_again,
    wait_until,
)


def test_refused(scene):
    assert scene.app().connect_ex(scene.closed_port()) == errno.ECONNREFUSED


@pytest.mark.parametrize(("path", "error"), [("no-host", errno.EHOSTUNREACH), ("no-net", errno.ENETUNREACH)])
def test_unreachable(scene, path, error):
    assert scene.app().connect_ex(scene.closed_port(path)) == error


def test_black_hole_hangs_until_the_app_gives_up(scene):
    app = scene.app()
    app.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 500)
    assert app.connect_ex(scene.closed_port("black-hole")) == errno.ETIMEDOUT


def test_connect_takes_a_round_trip(scene):
    listener = scene.listener("far")
    began = time.monotonic()
    scene.app().connect(listener.getsockname())
    assert time.monotonic() - began >= scene.topology["far"].rtt_ms / 1000


def test_repeated_syn_opens_one_connection(scene):
    listener = scene.listener("drop-first")
    converse(*scene.connect(listener))
    assert not select.select([listener], [], [], 0.1)[0]


def test_accepted_and_reset_at_once(scene):
    listener = scene.listener()
    for _ in range(20):
        app = scene.app()
        begin_connect(app, listener.getsockname())
        reset(scene.accept(listener))
        await_error(app)
        assert finish_connect(app) == errno.ECONNRESET


def test_accepted_greeted_and_closed_at_once(scene):
    listener = scene.listener()
    for _ in range(20):
        app = scene.app()
        begin_connect(app, listener.getsockname())
        with scene.accept(listener) as server:
            server.sendall(b"421 busy")
        expect(app, b"421 busy")
        expect_end(app)


def test_request_and_close_before_the_server_accepts(scene):
    listener = scene.listener()
    with scene.app() as app:
        app.connect(listener.getsockname())
        app.sendall(b"beacon")
    server = scene.accept(listener)
    expect(server, b"beacon")
    expect_end(server)


@pytest.mark.parametrize("data_in_syn", [False, True])
def test_fast_open(scene, data_in_syn):
    listener, app = scene.listener(), scene.app()
    without_cookie = 34
    app.setsockopt(socket.IPPROTO_TCP, without_cookie, data_in_syn)
    app.setblocking(True)
    assert app.sendto(b"early", socket.MSG_FASTOPEN, listener.getsockname()) == 5
    expect(scene.accept(listener), b"early")


@pytest.mark.parametrize("ending", ["app resets", "server closes first", "app closes first"])
def test_port_reused_at_once(scene, ending):
    listener = scene.listener()
    port = 0
    for _ in range(10):
        app = scene.app()
        app.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        app.bind(("", port))
        port = app.getsockname()[1]
        _, server = scene.connect(listener, app)
        converse(app, server)
        if ending == "app resets":
            reset(app)
            continue
        for closer, other in [(app, server), (server, app)][:: 1 if ending == "app closes first" else -1]:
            closer.shutdown(socket.SHUT_WR)
            expect_end(other)
        await_acknowledgement(app)
        app.close()
        server.close()


def test_port_reused_after_a_refusal(scene):
    app, server = scene.app(), scene.server(socket.SOCK_STREAM)
    app.bind(("", 0))
    port = app.getsockname()[1]
    assert app.connect_ex(server.getsockname()) == errno.ECONNREFUSED
    app.close()
    server.listen()
    app = scene.app()
    app.bind(("", port))
    converse(*scene.connect(server, app))


def test_1000_connections_together(scene):
    listener = scene.listener()
    apps = [scene.app() for _ in range(1000)]
    for app in apps:
        begin_connect(app, listener.getsockname())
    for number, app in enumerate(apps):
        assert finish_connect(app) == 0
        app.sendall(b"%04d" % number)
    for server in [scene.accept(listener) for _ in apps]:
        server.sendall(server.recv(4) * 1000)
        server.close()
    for number, app in enumerate(apps):
        expect(app, b"%04d" % number * 1000)
        expect_end(app)


def test_happy_eyeballs_passes_over_a_dead_family(scene):
    dead = scene.app()
    begin_connect(dead, scene.closed_port("black-hole"))
    converse(*scene.over(10 - scene.version).connect())
    assert not select.select([], [dead], [], 0)[1]


def test_without_a_route_connects_fail_at_once_and_the_other_family_goes_on(scene, without_route):
    address = scene.listener().getsockname()
    apps = [scene.app() for _ in range(50)]
    with without_route():
        assert {app.connect_ex(address) for app in apps} == {errno.ENETUNREACH}
        converse(*scene.over(10 - scene.version).connect())
    # A SYN is sent again after a second, so this says "at once" without a clock. One may meet a busy machine.
    assert sum(segments_sent_again(app) > 0 for app in apps) <= 1


def test_connection_outlives_a_short_loss_of_its_route(scene, without_route):
    app, server = scene.connect()
    with without_route():
        app.sendall(b"hello")
        server.sendall(b"hello")
        wait_until(lambda: segments_sent_again(server) > 0)
    expect(server, b"hello")
    expect(app, b"hello")
