"""Callers of a test's own server that need not finish a request, or read an answer."""

import gzip
import resource
import socket
import ssl
from collections import deque
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import hpack
from commands import PATIENCE_S
from h2 import events
from h2.connection import H2Connection

DATA, HEADERS, RESET, SETTINGS, PING, CONTINUATION, UNKNOWN = 0, 1, 3, 4, 6, 9, 0xF0
END_STREAM, END_HEADERS = 1, 4
FRAME_BYTES = 16_384


def frame(kind, stream=0, payload=b"", flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def headers_of(method, encoding="gzip"):
    path = f"/pingless.v1.StudyService/{method}"
    fixed = {":method": "POST", ":scheme": "http", ":authority": "study", ":path": path}
    return [*fixed.items(), ("content-type", "application/grpc"), ("grpc-encoding", encoding)]


def beginning(stream, method="Upload"):
    never_indexed = [hpack.NeverIndexedHeaderTuple(*header) for header in headers_of(method)]
    return frame(HEADERS, stream, hpack.Encoder().encode(never_indexed, huffman=False), END_HEADERS)


def prefixed(message, packed=False):
    body = gzip.compress(message) if packed else message
    return bytes([packed]) + len(body).to_bytes(4) + body


class Dialler(ExitStack):
    """Connections from one loopback address, which stay open until the end, or until descriptors run short."""

    def __init__(self, server, source, authority=None):
        super().__init__()
        self._ports = {"h2": urlsplit(server.grpc_url).port, "http/1.1": urlsplit(server.web_url).port}
        self._source = source
        self._contexts = {}
        self._flooding = deque()
        for protocol in self._ports if authority else ():
            self._contexts[protocol] = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
            self._contexts[protocol].set_alpn_protocols([protocol])

    def bare(self, protocol="h2"):
        address = ("127.0.0.1", self._ports[protocol])
        return self.enter_context(socket.create_connection(address, PATIENCE_S, (self._source, 0)))

    def connect(self, protocol="h2"):
        connection = self.bare(protocol)
        if context := self._contexts.get(protocol):
            return self.enter_context(context.wrap_socket(connection, server_hostname="127.0.0.1"))
        return connection

    def send(self, sent=b"", protocol="h2", bare=False):
        """On a new connection, for as long as the server puts up with it."""
        with suppress(ConnectionError, ssl.SSLError):
            connection = self.bare(protocol) if bare else self.connect(protocol)
            self._flooding.append(connection)
            if len(self._flooding) > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
                self._flooding.popleft().close()
            if protocol == "h2" and not bare:
                connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))
            for piece in [sent] if isinstance(sent, bytes) else sent:
                connection.sendall(piece)


class RawCall:
    """One call on a connection of its own, sent in whatever pieces the test likes."""

    def __init__(self, connection, headers):
        self._connection, self._frames = connection, H2Connection()
        self._frames.initiate_connection()
        self._frames.send_headers(1, headers)
        connection.sendall(self._frames.data_to_send())

    def send(self, piece):
        self._frames.send_data(1, piece)
        self._connection.sendall(self._frames.data_to_send())

    def finish(self):
        self._frames.end_stream(1)
        self._connection.sendall(self._frames.data_to_send())
        return self.answer()

    def answer(self):
        """The status, and the message."""
        message = b""
        while received := self._connection.recv(1 << 16):
            for event in self._frames.receive_data(received):
                if isinstance(event, events.DataReceived):
                    message += event.data
                elif getattr(event, "stream_ended", None):
                    return int(dict(event.headers)[b"grpc-status"]), message[5:]
        raise ConnectionError("the server hung up")
