"""At a bound new flows are refused and open ones go on, stuck flows delay no other, and nothing leaks."""

import errno
import resource
import socket
from functools import partial

import pytest
from datagrams import look_up, round_trip
from streams import (
    KB,
    MB,
    PATIENCE,
    begin_connect,
    converse,
    exchange,
    expect,
    expect_end,
    expect_reset,
    fill,
    finish_connect,
    noise,
    reset,
    segments_sent_again,
    together,
    transfer,
    wait_until,
)

UDP = socket.SOCK_DGRAM
POOL = 32 * MB
LONGEST_RETRANSMISSION_TIMEOUT = 120


def expect_refused_datagram(scene):
    app, _ = scene.datagram_pair()
    app.send(b"hello")
    with pytest.raises(OSError, match={4: "No route to host", 6: "Permission denied"}[scene.version]):
        app.recv(100)


def replace_at_once(host, scene, old, listener):
    """The relay finds the reset and the SYN in the TUN together."""
    new = scene.app()
    with host.paused():
        reset(old)
        begin_connect(new, listener.getsockname())
    assert finish_connect(new) == 0
    converse(new, scene.accept(listener))


def test_bound_on_connections(own_relay, ip_version):
    host, scene = own_relay(ip_version, maxTcpFlows=5)
    listener = scene.listener()
    pairs = [scene.connect(listener) for _ in range(5)]
    assert scene.app().connect_ex(listener.getsockname()) == errno.ECONNREFUSED
    assert host["refusedFlows"] == 1
    for ends in pairs:
        converse(*ends)
    round_trip(*scene.datagram_pair())
    replace_at_once(host, scene, pairs[0][0], listener)


def test_bound_on_datagram_sockets(own_relay, ip_version):
    host, scene = own_relay(ip_version, maxDatagramFlows=5)
    pairs = [scene.datagram_pair() for _ in range(5)]
    outside = [round_trip(*ends) for ends in pairs]
    expect_refused_datagram(scene)
    assert host["refusedFlows"] == 1
    assert [round_trip(*ends) for ends in pairs] == outside
    converse(*scene.connect())


def test_answered_dns_queries_make_way(own_relay, ip_version):
    host, scene = own_relay(ip_version, maxDatagramFlows=5)
    call = scene.datagram_pair()
    outside = round_trip(*call)
    resolver = scene.server(UDP, port=53)
    for _ in range(50):
        look_up(scene.app(UDP), resolver)
    assert round_trip(*call) == outside
    assert host["refusedFlows"] == 0


def test_burst_of_datagrams_outlasts_a_pause_of_the_relay(own_relay, ip_version):
    host, scene = own_relay(ip_version)
    app, server = scene.datagram_pair()
    app.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, MB)
    outside = round_trip(app, server)
    # More than a socket's default buffer holds, and less than the largest that a default Linux grants.
    burst = [noise(1200, seed) for seed in range(150)]
    with host.paused():
        for datagram in burst:
            server.sendto(datagram, outside)
    assert [app.recv(2048) for _ in burst] == burst


def leave_descriptors(host, count):
    taken = host.open_descriptors()
    free = [number for number in range(len(taken) + count + 1) if number not in taken]
    _, most = resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE, (free[count], most))


@pytest.mark.parametrize("off_loop", [False, True], ids=["on-loop", "off-loop"])
def test_out_of_descriptors(own_relay, ip_version, off_loop):
    host, scene = own_relay(ip_version, connectOffLoop=off_loop)
    listener, call = scene.listener(), scene.datagram_pair()
    round_trip(*call)
    leave_descriptors(host, 5)
    pairs = [scene.connect(listener) for _ in range(5)]
    for _ in range(20):
        assert scene.app().connect_ex(listener.getsockname()) == errno.ECONNREFUSED
    expect_refused_datagram(scene)
    assert host["refusedFlows"] == 21
    for ends in pairs:
        exchange(*ends, MB)
    round_trip(*call)
    replace_at_once(host, scene, pairs[0][0], listener)


def test_spent_dns_sockets_give_their_descriptors_to_connections(own_relay, ip_version):
    host, scene = own_relay(ip_version)
    resolver = scene.server(UDP, port=53)
    for _ in range(5):
        look_up(scene.app(UDP), resolver)
    leave_descriptors(host, 0)
    converse(*scene.connect())


def test_stalled_connect_call_delays_no_open_flow(own_relay, ip_version):
    host, scene = own_relay(ip_version, connectOffLoop=True)
    ends, waiting = scene.connect(), scene.app()
    host.order("stall-connects", 3_600_000)
    begin_connect(waiting, scene.closed_port())
    exchange(*ends, MB)
    round_trip(*scene.datagram_pair())
    assert host["tcpFlows"] == 2


def test_executor_that_turns_connects_down(own_relay, ip_version):
    host, scene = own_relay(ip_version, connectOffLoop=True)
    ends, listener = scene.connect(), scene.listener()
    descriptors = host.open_descriptors()
    host.order("reject-connects")
    assert scene.app().connect_ex(listener.getsockname()) == errno.ENETUNREACH
    converse(*ends)
    assert host.open_descriptors() == descriptors


def stuck_connections(scene, count):
    """Small buffers keep the kernels' share of the stuck bytes down."""
    listener = scene.listener()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * KB)
    pairs = [scene.connect(listener) for _ in range(count)]
    for ends in pairs:
        for end in ends:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * KB)
    return pairs


def test_stuck_flows_beside_a_healthy_one(scene):
    stuck = stuck_connections(scene, 80)
    ends = [end for pair in stuck for end in pair]
    sizes = fill(*ends)
    exchange(*scene.connect(), 8 * MB)
    round_trip(*scene.datagram_pair())
    for receiver, size in zip([end for pair in stuck for end in pair[::-1]], sizes, strict=True):
        expect(receiver, noise(64 * MB)[:size])


def stick_in_the_pool(host, scene, device, count, least):
    """Sticks `count` uploads, and more until the relay holds `least` bytes, as older kernels leave it less of each.

    With large segments and small outside sockets, the bytes wait in the relay. Returns the ends and the sizes.
    """
    stuck, sizes = [], []
    with device.setting("ipv4/tcp_wmem", "4096 8192 8192"):
        while host["residentBufferBytes"] <= least:
            assert len(stuck) < 2000, "the pool does not fill"
            more = stuck_connections(scene, count)
            # Long enough for the relay to learn that the servers' windows are shut, and to take the rest of its share.
            sizes += fill(*[app for app, _ in more], quiet_seconds=0.7)
            stuck += more
    return stuck, sizes


def test_stuck_uploads_cost_a_healthy_upload_no_timeouts(own_relay, device, ip_version):
    host, scene = own_relay(ip_version, mtu=10000)
    with scene.over(ip_version) as jam:
        stick_in_the_pool(host, jam, device, 160, POOL // 8)
        assert host["residentBufferBytes"] < POOL
        # Slower than the TUN, so that the relay has to hold the app back.
        app, server = scene.connect(scene.listener("near"))
        transfer(app, server, noise(4 * MB))
        # A busy machine can draw some needless probes. Segments that are turned away come to over a hundred.
        assert segments_sent_again(app) < 30
    wait_until(lambda: host["residentBufferBytes"] < 2 * MB)


def test_exhausted_pool_loses_no_byte_and_leaves_room_for_downloads(own_relay, device, ip_version):
    host, scene = own_relay(ip_version, mtu=10000)
    stuck, sizes = stick_in_the_pool(host, scene, device, 600, POOL * 0.4)
    assert host["residentBufferBytes"] < POOL * 0.6
    app, server = scene.connect()
    converse(app, server)
    transfer(server, app, noise(8 * MB))
    # What was turned away comes again on the apps' timers, which grow for as long as a server does not read.
    servers = [server for _, server in stuck]
    for server in servers:
        server.settimeout(LONGEST_RETRANSMISSION_TIMEOUT + PATIENCE)
    together(*(partial(expect, server, noise(64 * MB)[:size]) for server, size in zip(servers, sizes, strict=True)))


def test_resets_that_a_full_tun_drops_leave_no_flow(own_relay):
    host, scene = own_relay(4)
    listener = scene.listener()
    pairs = [scene.connect(listener) for _ in range(20)]
    for app, server in pairs:
        server.close()
        expect_end(app)
        # The acknowledgement of the FIN must not be lost as well, or the relay would send that again.
        app.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    converse(*scene.connect(listener))
    flood, _ = scene.datagram_pair()
    with host.paused():
        for _ in range(1000):
            flood.send(b"filler")
        for app, _ in pairs:
            reset(app)
    assert host["tcpFlows"] > 1
    scene.close()
    host.await_no_connections()


def test_nothing_is_left_after_100000_connections(own_relay):
    host, ipv4 = own_relay(4)
    scenes = [ipv4, ipv4.over(6)]
    listeners = [(scene, scene.listener()) for scene in scenes for _ in range(10)]

    def open_and_end(batches):
        for batch in range(batches):
            scene, listener = listeners[batch % len(listeners)]
            scene.apps.call(one_batch, scene, listener)

    open_and_end(20)
    host.await_no_connections()
    before, descriptors = host.order("collect"), host.open_descriptors()
    open_and_end(1000)
    host.await_no_connections()
    after = host.order("collect")
    assert after["closedAttempts"] - before["closedAttempts"] >= 100_000
    assert host.open_descriptors() == descriptors
    # Less than a byte for each connection.
    assert after["heapBytes"] - before["heapBytes"] < 100_000
    assert after["residentBufferBytes"] < 2 * MB


def one_batch(scene, listener):
    """Makes 100 connections that end in five ways. Runs on the thread in the apps' namespace."""
    address = listener.getsockname()
    apps = [socket.socket(scene.family) for _ in range(100)]
    for app in apps[:80]:
        begin_connect(app, address)
    for app in apps[80:]:
        begin_connect(app, scene.closed_port())
    for number, app in enumerate(apps[:80]):
        app.send(bytes([number]))
    servers = {}
    for _ in range(80):
        server = listener.accept()[0]
        server.settimeout(PATIENCE)
        servers[server.recv(1)[0]] = server
    pairs = [(apps[number], servers[number])[:: 1 if number % 2 else -1] for number in range(80)]
    for first, _ in pairs[:40]:
        reset(first)
    for first, _ in pairs[40:]:
        first.close()
    for _, second in pairs[:40]:
        expect_reset(second)
        second.close()
    for _, second in pairs[40:]:
        expect_end(second)
        second.close()
    for app in apps[80:]:
        assert finish_connect(app) == errno.ECONNREFUSED
        app.close()
