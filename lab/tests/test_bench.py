"""The benchmark's instruments and rules. Its figures are not tested."""

import socket
import ssl
import time
from contextlib import ExitStack

import pytest

from bench.agent.capture import capture, capture_frames
from bench.agent.contenders import DIRECT, PASTA, PINGLESS, Contender, Round
from bench.agent.cost import Rounds
from bench.agent.encrypted_capture import read_handshakes
from bench.agent.load import load_server
from bench.report import Target
from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort, quic_servers
from labnet.tls_client import fetch_over_tls, tls_context


def test_capture_times_each_handshake_once_and_from_its_first_packet(topology, ip_version):
    near, lossy = (topology[name].server.address(ip_version) for name in ("near", "drop-first"))
    with capture() as handshakes:
        socket.getaddrinfo("far.example.com", 80, socket.AF_INET)
        for address in (near, lossy):
            socket.create_connection((address, 80)).close()
    assert [(each.kind, each.ip, each.port, each.name) for each in handshakes] == [
        ("dns", topology["resolver"].server.ipv4, 53, "far.example.com"),
        ("tcp", near, 80, ""),
        ("tcp", lossy, 80, ""),
    ]
    assert all(each.rtt_ms >= least for each, least in zip(handshakes, (10, 20, 1000), strict=True))


def test_capture_leaves_out_the_ignored_port(topology):
    with capture(ignored_port=80) as handshakes:
        for port in (80, 443):
            socket.create_connection((topology["plain"].server.ipv4, port)).close()
    assert [each.port for each in handshakes] == [443]


def test_capture_times_tls_by_its_round_trips(topology):
    path = topology["near"]
    with capture_frames() as frames:
        for name, version in (("tls13-1", ssl.TLSVersion.TLSv1_3), ("tls12-1", ssl.TLSVersion.TLSv1_2)):
            own = fetch_over_tls(tls_context(version), f"{name}.{path.domain}", (path.server.ipv4, 443))
    new, old = read_handshakes(frames).values()
    assert path.rtt_ms <= new[0] <= new[1]
    assert path.rtt_ms <= old[0] <= old[1] - path.rtt_ms <= own.handshake_ms - path.rtt_ms


def test_capture_times_quic_from_the_first_datagram_of_the_hello(topology):
    def with_pauses(datagrams):
        for datagram in datagrams:
            yield datagram
            time.sleep(0.2)

    path = topology["near"]
    call = QuicCall(f"quic-1.{path.domain}", arrange_hello=with_pauses)
    with quic_servers(path.server.ipv4), capture_frames() as frames:
        call_over_quic((path.server.ipv4, QuicPort.ECHO), call)
    first_answer, handshake = read_handshakes(frames)[call.name]
    assert path.rtt_ms <= first_answer <= call.account.first_answer_ms
    assert handshake >= 200 * call.account.datagrams_in_hello


def test_load_generator_does_every_job(topology):
    address = topology["plain"].spare.ipv4
    with load_server(address), ExitStack() as resources:
        client = Contender(DIRECT, address, resources)
        for job in ("download", "upload", "gentle-upload", "connect", "echo", "churn"):
            assert client.run(job, 0.05).amount > 0
        for job in ("tcp-video", "udp-video"):
            assert 0 < client.run(job, 0.2).amount <= 5e6 / 8 * 0.2 < client.run(f"hurried-{job}", 0.02).amount


def test_only_a_peers_stalled_rounds_are_left_out():
    rounds = [Round(1, 1, stalled=True), Round(2, 1, stalled=True), Round(9, 1, stalled=False)]
    results = Rounds("upload", 3, {PINGLESS: rounds, PASTA: rounds})
    assert results.medians(lambda each: each.amount) == {PINGLESS: 2, PASTA: 9}
    assert results.note().count("stalled in 2 of 3") == 2


@pytest.mark.parametrize(
    ("target", "values", "verdict"),
    [
        (Target(0.7, of_pasta=True), {PINGLESS: 1, PASTA: 2}, "met (0.50x)"),
        (Target(1.3, at_least=True, of_pasta=True), {PINGLESS: 5, PASTA: 4}, "MISSED (1.25x)"),
        (Target(1.2, of_pasta=True), {PINGLESS: 1}, "not compared"),
        (Target(1, of_pasta=True, column="ART"), {PINGLESS: 1, "ART": 3, PASTA: 2}, "MISSED (1.50x)"),
        (Target(0), {PINGLESS: 0}, "met"),
        (Target(0), {PINGLESS: 0.1}, "MISSED"),
    ],
)
def test_verdict(target, values, verdict):
    assert target.verdict(values) == verdict
