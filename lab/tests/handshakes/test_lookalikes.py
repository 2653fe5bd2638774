"""What is not TLS or QUIC, or is broken, arrives untouched and is not taken for them."""

import json
import random
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection

NOISE = random.Random(1).randbytes(200_000)
FIRST_PORT = 6000


def tls_hello():
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="a.example.com").do_handshake()
    return outgoing.read()


def quic_initial():
    connection = QuicConnection(configuration=QuicConfiguration(server_name="a.example.com"))
    connection.connect(("192.0.2.1", 443), time.monotonic())
    return connection.datagrams_to_send(time.monotonic())[0][0]


def answer(listener, greeting, reply):
    stream, _ = listener.accept()
    with stream, stream.makefile("rb") as reader:
        stream.sendall(greeting)
        heard = reader.read()
        stream.sendall(reply)
        return heard


def test_streams(device, script, topology, internet):
    hello = tls_hello()
    # The server's greeting, what the client says, and the server's reply.
    exchanges = [
        (b"", b"GET / HTTP/1.0\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n"),
        (b"", NOISE, NOISE),
        (b"", b"", b""),
        (b"220 Ready\r\n", hello, b"500 What?\r\n"),
        (b"", hello[:100], b""),
        (b"", hello[:5] + NOISE, NOISE),
        (b"", hello[:3] + b"\xff\xff" + NOISE, NOISE),
        (b"", hello[:6] + b"\xff\xff\xff" + hello[9:] + NOISE, NOISE),
        (b"", hello[:43] + b"\xff" * (len(hello) - 43), NOISE),
        (b"", b"\x16\x03\x01\x00\x00" * 40_000, b""),
        (b"", hello, b"HTTP/1.0 400 Bad Request\r\n\r\n"),
    ]
    address = topology["near"].spare.ipv4
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(len(exchanges)))
        heard, parts = [], []
        for port, (greeting, says, reply) in enumerate(exchanges, FIRST_PORT):
            listener = internet.socket()
            stack.callback(listener.close)
            listener.settimeout(60)
            listener.bind((address, port))
            listener.listen()
            heard.append(threads.submit(answer, listener, greeting, reply))
            parts.append([address, port, bool(greeting), says.hex()])
        measured = device.run(*script("exchange_bytes.py"), "tcp", stdin=json.dumps(parts)).checked()
        assert [each.result() for each in heard] == [says for _, says, _ in exchanges]
    assert json.loads(measured.stdout) == [(greeting + reply).hex() for greeting, _, reply in exchanges]

    records = sorted(measured.records, key=lambda record: record["port"])
    assert [record["port"] for record in records] == [part[1] for part in parts]
    for record in records:
        assert (record["kind"], record["outcome"]) == ("tcp", "ok")
        assert record["rtt_ms"] >= topology["near"].rtt_ms
        assert not [field for field in record if field.startswith("tls_")], record
    assert not any("domain" in record for record in records[:-1])


def test_datagrams(device, script, topology, internet):
    initial = quic_initial()
    datagrams = [
        NOISE[:1200],
        b"\xc0\x00\x00\x00\x01\x08" + NOISE[:8] + b"\x00\x00\x44\x9e" + NOISE[:1182],
        b"\xd0\x6b\x33\x43\xcf\x08" + NOISE[:8] + b"\x00\x00\x44\x9e" + NOISE[:1182],
        initial[:100] + bytes([initial[100] ^ 1]) + initial[101:],
        initial[:1] + b"\x12\x34\x56\x78" + initial[5:],
        initial[:200],
        b"\x40" + NOISE[:1199],
        # RTP, STUN and DTLS.
        b"\x80\xe0\x00\x00\x00\x01" + NOISE[:1200],
        b"\x00\x01\x00\x00\x21\x12\xa4\x42" + NOISE[:12],
        b"\x16\xfe\xfd" + NOISE[:1200],
    ]
    address = topology["near"].spare.ipv4

    def echo():
        for _ in datagrams:
            server.sendto(*server.recvfrom(65536))

    with internet.socket(kind=socket.SOCK_DGRAM) as server, ThreadPoolExecutor(1) as thread:
        server.settimeout(60)
        server.bind((address, 443))
        thread.submit(echo)
        parts = [[address, 443, False, datagram.hex()] for datagram in datagrams]
        measured = device.run(*script("exchange_bytes.py"), "udp", stdin=json.dumps(parts)).checked()
    assert json.loads(measured.stdout) == [datagram.hex() for datagram in datagrams]
    assert measured.records == []
