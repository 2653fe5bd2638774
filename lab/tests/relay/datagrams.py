"""What the cases do with their UDP and ping sockets."""

import socket
import struct
from typing import NamedTuple

import dns.message
from streams import await_error


class Option(NamedTuple):
    """A socket option as (level, number) in each family."""

    ipv4: tuple[int, int]
    ipv6: tuple[int, int]

    def set(self, end, value):
        end.setsockopt(*(self.ipv4 if end.family == socket.AF_INET else self.ipv6), value)

    def get(self, end):
        return end.getsockopt(*(self.ipv4 if end.family == socket.AF_INET else self.ipv6))


HOP_LIMIT = Option((0, 2), (41, 16))
TRAFFIC_CLASS = Option((0, 1), (41, 67))
MTU_DISCOVERY = Option((0, 10), (41, 23))
PATH_MTU = Option((0, 14), (41, 24))
RECEIVE_ERRORS = Option((0, 11), (41, 25))
RECEIVE_HOP_LIMIT = Option((0, 12), (41, 51))
RECEIVE_TRAFFIC_CLASS = Option((0, 13), (41, 66))
NEVER_FRAGMENT = 2

DNS_QUERY = dns.message.make_query("example.com", "A").to_wire()
DNS_ANSWER = dns.message.make_response(dns.message.from_wire(DNS_QUERY)).to_wire()


class QueuedError(NamedTuple):
    errno: int
    info: int
    router: str
    destination: tuple[str, int]
    quoted: bytes


def take_error(end):
    """Needs RECEIVE_ERRORS."""
    await_error(end)
    quoted, [(_, _, control)], _, destination = end.recvmsg(2048, 512, socket.MSG_ERRQUEUE)
    errno, info = struct.unpack_from("I4xI", control)
    router = control[20:24] if end.family == socket.AF_INET else control[24:40]
    return QueuedError(errno, info, socket.inet_ntop(end.family, router), destination[:2], quoted)


def receive_header_field(end):
    """Returns the one field that a RECEIVE_ option has asked for."""
    _, [(_, _, control)], _, _ = end.recvmsg(2048, 512)
    return control[0]


def round_trip(app, server, payload=b"hello"):
    """Returns the address that the server saw."""
    app.sendto(payload, server.getsockname())
    received, outside = server.recvfrom(65536)
    assert received == payload
    server.sendto(payload[::-1], outside)
    assert app.recvfrom(65536) == (payload[::-1], server.getsockname())
    return outside


def look_up(app, resolver):
    app.sendto(DNS_QUERY, resolver.getsockname())
    resolver.sendto(DNS_ANSWER, resolver.recvfrom(512)[1])
    assert app.recv(512) == DNS_ANSWER


def ping_socket(scene):
    return scene.app(socket.SOCK_DGRAM, {4: socket.IPPROTO_ICMP, 6: socket.IPPROTO_ICMPV6}[scene.version])


def send_ping(end, address, sequence=1, payload=b"hello"):
    end.sendto(struct.pack("!B5xH", 8 if end.family == socket.AF_INET else 128, sequence) + payload, (address, 0))


def receive_pong(end):
    """Returns the sender, the sequence number and the payload."""
    message, sender = end.recvfrom(65536)
    assert message[0] == (0 if end.family == socket.AF_INET else 129)
    return sender[0], int.from_bytes(message[6:8]), message[8:]
