"""An open TCP connection carries its bytes and ends as it would without the relay."""

import select
import socket
import threading
import time

import pytest
from app_spaces import Space
from scene import Scene
from streams import (
    KB,
    MB,
    await_acknowledgement,
    await_error,
    await_event,
    converse,
    drain,
    exchange,
    expect,
    expect_end,
    expect_reset,
    fill,
    is_silent,
    noise,
    reset,
    segments_received,
    send,
    together,
    transfer,
    vanish,
    wait_until,
)


def keep_alive(end, probes=100):
    end.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (socket.TCP_KEEPIDLE, 1), (socket.TCP_KEEPINTVL, 1), (socket.TCP_KEEPCNT, probes):
        end.setsockopt(socket.IPPROTO_TCP, option, value)


def test_64_mb_each_way(scene):
    exchange(*scene.connect(), 64 * MB)


@pytest.mark.parametrize("path", ["near", "narrow"])
def test_delayed_and_narrow_paths(scene, path):
    exchange(*scene.connect(scene.listener(path)), 512 * KB)


def test_messages_of_every_awkward_size(scene):
    app, server = scene.connect()
    for end in app, server:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for size in (1, 2, 3, 1439, 1461, 16383, 16384, 16385, 30987, 30988, 30989, 31001, 65535, 65537):
        transfer(app, server, noise(size))
        transfer(server, app, noise(size))


@pytest.mark.parametrize("port", [0, 443])
def test_server_speaks_first(scene, port):
    app, server = scene.connect(scene.listener(port=port))
    server.sendall(b"220 ready\r\n")
    expect(app, b"220 ready\r\n")


def test_half_close_while_the_other_goes_on_sending(ends):
    closer, other = ends
    closer.sendall(b"request")
    closer.shutdown(socket.SHUT_WR)
    expect(other, b"request")
    expect_end(other)
    transfer(other, closer, noise(4 * MB))
    other.close()
    expect_end(closer)


def test_close_without_a_byte(ends):
    closer, other = ends
    closer.close()
    expect_end(other)


def test_simultaneous_close(scene):
    ends = scene.connect(scene.listener("near"))
    for end in ends:
        end.sendall(b"bye")
        end.shutdown(socket.SHUT_WR)
    for end in ends:
        expect(end, b"bye")
        expect_end(end)
        await_acknowledgement(end)
        assert end.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


@pytest.mark.parametrize("half_closed", [False, True], ids=["open", "half-closed"])
def test_close_with_every_buffer_on_the_way_full(ends, half_closed):
    sender, receiver = ends
    if half_closed:
        receiver.shutdown(socket.SHUT_WR)
        expect_end(sender)
    [size] = fill(sender)
    sender.close()
    expect(receiver, noise(64 * MB)[:size])
    expect_end(receiver)


def test_slow_readers_whose_peers_have_long_gone(scene):
    app, server = scene.app(), scene.listener()
    for end in app, server:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * KB)
    pairs = [scene.connect(app=app), scene.connect(server)[::-1]]
    for _, sender in pairs:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200 * KB)
        sender.sendall(noise(100 * KB))
        sender.close()
    time.sleep(1)
    for reader, _ in pairs:
        expect(reader, noise(100 * KB), step=100)
        expect_end(reader)


def test_zero_window_in_both_directions(scene):
    app, server = scene.connect()
    up, down = fill(app, server)
    expect(app, noise(64 * MB)[:down])
    # One direction flows while the other is still shut.
    transfer(server, app, noise(MB))
    expect(server, noise(64 * MB)[:up])
    converse(app, server)


def test_download_comes_in_segments_far_larger_than_the_mtu(own_relay, ip_version):
    _, scene = own_relay(ip_version)
    app, server = scene.connect()
    transfer(server, app, noise(8 * MB))
    assert segments_received(app) < 8 * MB / 5000


def test_download_reaches_an_app_behind_another_link(own_relay, servers, topology):
    """As in a container. A segment larger than that link's MTU would not be forwarded."""
    host, _ = own_relay(4)
    with Space() as inner, Scene(inner, servers, topology, 4) as scene, host.space.setting("ipv4/ip_forward", "1"):
        thread = inner.call(threading.get_native_id)
        host.space.ip(f"link add outer type veth peer name inner netns {thread}", "link set outer up")
        host.space.ip("address add 10.9.0.1/24 dev outer")
        inner.ip("link set inner up", "address add 10.9.0.2/24 dev inner", "route add default via 10.9.0.1")
        exchange(*scene.connect(), MB)


def test_tiny_receive_buffers(scene):
    app, listener = scene.app(), scene.listener()
    for end in app, listener:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    exchange(*scene.connect(listener, app), 32 * KB)


def test_receive_buffer_that_shrinks_under_a_download(scene):
    app, server = scene.connect()
    transfer(server, app, noise(MB))
    app.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * KB)
    transfer(server, app, noise(MB))


def test_small_segments(scene):
    app = scene.app()
    app.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 100)
    exchange(*scene.connect(app=app), 256 * KB)


@pytest.mark.parametrize(
    ("name", "value"), [("tcp_window_scaling", "0"), ("tcp_sack", "0"), ("tcp_timestamps", "0"), ("tcp_ecn", "1")]
)
def test_other_tcp_options(scene, name, value):
    with scene.apps.setting(f"ipv4/{name}", value):
        exchange(*scene.connect(), 2 * MB)


def test_urgent_byte_stays_out_of_the_stream(ends):
    sender, receiver = ends
    sender.sendall(b"before")
    sender.send(b"!", socket.MSG_OOB)
    sender.sendall(b"after")
    expect(receiver, b"beforeafter")
    converse(sender, receiver)


def test_urgent_bytes_as_a_check_that_the_server_is_there(scene):
    app, server = scene.connect()
    for _ in range(3):
        app.send(b"\xff", socket.MSG_OOB)
        await_event(server, select.POLLPRI)
        server.setblocking(False)
        assert server.recv(1, socket.MSG_OOB) == b"\xff"
        server.settimeout(app.gettimeout())
        converse(app, server)


def test_urgent_byte_behind_full_buffers(scene):
    app, server = scene.connect()
    [size] = fill(app)
    together(
        lambda: (app.send(b"!", socket.MSG_OOB), send(app, noise(MB))),
        lambda: expect(server, noise(64 * MB)[:size] + noise(MB)),
    )


def test_reset_arrives_as_a_reset(ends):
    resetter, other = ends
    converse(resetter, other)
    reset(resetter)
    expect_reset(other)


def test_data_before_a_reset_arrives(ends):
    resetter, other = ends
    resetter.sendall(noise(5 * KB))
    reset(resetter)
    await_error(other)
    expect(other, noise(5 * KB))
    expect_reset(other)


def test_close_with_unread_data_is_a_reset(ends):
    closer, other = ends
    other.sendall(b"unread")
    await_event(closer, select.POLLIN)
    closer.close()
    expect_reset(other)


def test_reset_passes_full_buffers_and_never_looks_like_the_end(ends):
    resetter, other = ends
    fill(resetter, other)
    reset(resetter)
    await_error(other)
    with pytest.raises(ConnectionResetError):
        drain(other)


def test_reset_after_a_half_close(ends):
    resetter, other = ends
    resetter.shutdown(socket.SHUT_WR)
    expect_end(other)
    reset(resetter)
    await_error(other)
    with pytest.raises(BrokenPipeError):
        other.send(b"late")


def test_reset_reaches_an_end_that_has_half_closed(ends):
    resetter, other = ends
    other.shutdown(socket.SHUT_WR)
    expect_end(resetter)
    reset(resetter)
    expect_reset(other)


def test_writing_to_a_closed_end_breaks_the_pipe(ends):
    closer, other = ends
    closer.close()
    expect_end(other)
    other.sendall(b"late")
    await_error(other)
    with pytest.raises(BrokenPipeError):
        other.send(b"later")


def test_server_turns_an_upload_down_half_way(scene):
    app, server = scene.connect()
    fill(app)
    server.sendall(b"413 too large")
    server.close()
    with pytest.raises(ConnectionResetError):
        send(app, noise(64 * MB))
    expect(app, b"413 too large")


def test_cancelled_download_stops_the_server(scene):
    app, server = scene.connect()

    def serve():
        with pytest.raises((ConnectionResetError, BrokenPipeError)):
            send(server, noise(64 * MB))

    together(serve, lambda: (expect(app, noise(64 * MB)[:MB]), app.close()))


def test_idle_connections_and_keep_alives(scene, topology):
    """The four cases share one wait."""
    idle_app, idle_server = scene.connect()
    live_app, live_server = scene.connect()
    forgotten_app, forgetful_server = scene.connect()
    stranded_app, _ = scene.connect(scene.listener("narrow"))
    await_acknowledgement(idle_app)
    heard_when_idle, heard_when_live = segments_received(idle_server), segments_received(live_server)
    vanish(forgetful_server)
    with scene.server_cut_off(topology.device, "narrow"):
        keep_alive(live_app, probes=2)
        keep_alive(forgotten_app)
        keep_alive(stranded_app, probes=1)
        expect_reset(forgotten_app)
        with pytest.raises(TimeoutError, match="Connection timed out"):
            stranded_app.recv(1)
    wait_until(lambda: segments_received(live_server) >= heard_when_live + 2)
    assert segments_received(idle_server) == heard_when_idle
    assert is_silent(idle_app, 0)
    converse(live_server, live_app)
    converse(idle_server, idle_app)
