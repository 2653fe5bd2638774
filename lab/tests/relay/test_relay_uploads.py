"""An app's bytes are acknowledged as the server acknowledges them, so its buffer and its timeouts fit the real path."""

import select
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from scene import Scene
from streams import (
    KB,
    MB,
    await_acknowledgement,
    await_error,
    converse,
    expect,
    fill,
    is_silent,
    noise,
    reset,
    segments_in_flight,
    segments_sent_again,
    transfer,
    unacknowledged_bytes,
    wait_until,
)

# BBR is a module that only the machine's root can load.
AVAILABLE = Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()
CONGESTION_CONTROLS = sorted({"bbr", "cubic"} & set(AVAILABLE)) or ["reno"]


@contextmanager
def uplink(scene, router, device, kilobits, congestion_control):
    """Slows the way to `near`, behind a queue of a second, and gives the device's sockets there that control."""
    route = f"{scene.address('near')} via {scene.topology.gateway.ipv4}"
    device.ip(f"route add {route} congctl {congestion_control}")
    router.run(*f"tc qdisc add dev line0 root tbf rate {kilobits}kbit burst 4000 latency 1s".split())
    try:
        yield
    finally:
        router.run(*["tc", "qdisc", "del", "dev", "line0", "root"])
        device.ip(f"route del {route}")


def furthest_ahead(scene, congestion_control, size):
    """The most bytes that an app had written and the server not read, by the time that it had read `size`."""
    app = scene.app()
    app.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, congestion_control.encode())
    _, server = scene.connect(scene.listener("near"), app)
    written = read = most = 0
    while read < size:
        readable, writable, _ = select.select([server], [app], [], app.gettimeout())
        assert readable or writable
        written += app.send(bytes(64 * KB)) if writable else 0
        read += len(server.recv(MB)) if readable else 0
        most = max(most, written - read)
    reset(app)
    return most


@pytest.mark.parametrize("congestion_control", CONGESTION_CONTROLS)
@pytest.mark.parametrize("kilobits", [200, 600])
def test_app_is_at_most_two_seconds_further_ahead_of_a_slow_uplink(
    off_loop, device, router, servers, topology, kilobits, congestion_control
):
    """An app starts to wait for its answer once it has written the request."""
    bytes_a_second = kilobits * 1000 // 8
    ahead = []
    for apps in device, off_loop:
        with Scene(apps, servers, topology, 4) as scene, uplink(scene, router, device, kilobits, congestion_control):
            ahead.append(furthest_ahead(scene, congestion_control, 3 * bytes_a_second))
    direct, relayed = ahead
    assert relayed <= direct + 2 * bytes_a_second


def test_bytes_are_acknowledged_once_the_server_has_them(scene, topology):
    app, server = scene.connect()
    with scene.server_cut_off(topology.device):
        app.sendall(b"hello")
        assert is_silent(app, 0.1)
        assert unacknowledged_bytes(app) == 5
    await_acknowledgement(app)
    expect(server, b"hello")


def test_acknowledgement_needs_neither_an_answer_nor_a_retransmission(scene):
    """Under Nagle's algorithm, an app's next small write waits for it."""
    app, _ = scene.connect(scene.listener("near"))
    for _ in range(5):
        app.sendall(b"hello")
        await_acknowledgement(app)
    # One may meet a busy machine.
    assert segments_sent_again(app) <= 1


def test_user_timeout_ends_connections_on_a_dead_path(scene, topology):
    """After a short request, a long one, and a fast upload. The three share one wait."""
    pairs = [scene.connect() for _ in range(3)]
    transfer(*pairs[2], noise(64 * MB))
    await_acknowledgement(pairs[2][0])
    time.sleep(0.5)
    with scene.server_cut_off(topology.device):
        for (app, _), size in zip(pairs, [5, 20 * KB, 5], strict=True):
            app.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 500)
            app.sendall(noise(size))
        for app, _ in pairs:
            await_error(app)
            with pytest.raises(TimeoutError, match="Connection timed out"):
                app.recv(1)


def test_server_that_stops_reading_leaves_the_app_nothing_to_time_out_on(scene):
    listener = scene.listener()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KB)
    app, server = scene.connect(listener)
    [size] = fill(app)
    wait_until(lambda: segments_in_flight(app) == 0)
    assert unacknowledged_bytes(app) > 0
    expect(server, noise(64 * MB)[:size])


def test_request_and_answer_wake_the_relay_once_each(own_relay):
    host, scene = own_relay(4)
    ends = scene.connect(scene.listener("near"))
    # At first the server's kernel acknowledges each request before the answer is written.
    for _ in range(20):
        converse(*ends)
    before = host.wake_ups()
    for _ in range(40):
        converse(*ends)
    assert host.wake_ups() - before < 40 * 2.5


def test_linux_agent_takes_an_upload_in_unsplit_segments(under_run, servers, topology, ip_version):
    def packets_sent():
        links = under_run.call(Path("/proc/thread-self/net/dev").read_text)
        return int(links.split("pingless0:")[1].split()[9])

    with Scene(under_run, servers, topology, ip_version) as scene:
        before = packets_sent()
        transfer(*scene.connect(), noise(8 * MB))
        assert packets_sent() - before < 8 * MB / 1500 / 2
