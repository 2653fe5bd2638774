"""An OpenSSL client that lets its caller decide how its bytes go on the wire."""

import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

_Result = TypeVar("_Result")
SendHello = Callable[[socket.socket, bytes], None]


@dataclass(frozen=True)
class TlsFetch:
    """The client's own account. Times run from just before it sent its hello."""

    first_byte_ms: float
    handshake_ms: float
    answer_ms: float
    session: ssl.SSLSession | None


def tls_context(newest: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.maximum_version = newest
    context.set_alpn_protocols(["http/1.1"])
    return context


def fetch_over_tls(
    context: ssl.SSLContext,
    name: str,
    address: tuple[str, int],
    session: ssl.SSLSession | None = None,
    send_hello: SendHello = socket.socket.sendall,
) -> TlsFetch:
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=name, session=session)
    sendings: list[float] = []
    arrivals: list[float] = []

    def complete(operation: Callable[[], _Result]) -> _Result:
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                sendings.append(time.perf_counter())
                if outgoing.pending:
                    (socket.socket.sendall if arrivals else send_hello)(stream, outgoing.read())
                if received := stream.recv(65536):
                    arrivals.append(time.perf_counter())
                    incoming.write(received)
                else:
                    incoming.write_eof()

    with socket.create_connection(address, timeout=30) as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        complete(tls.do_handshake)
        has_keys = time.perf_counter()
        tls.write(b"GET /small HTTP/1.0\r\n\r\n")
        if not (answer := complete(partial(tls.read, 4096))).startswith(b"HTTP/1.1 200"):
            raise ConnectionError(f"{name} answered {answer!r}")
    first_byte, handshake, answered = ((at - sendings[0]) * 1000 for at in (arrivals[0], has_keys, arrivals[-1]))
    return TlsFetch(first_byte, handshake, answered, tls.session)
