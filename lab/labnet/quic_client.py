"""An aioquic client that lets its caller decide how its datagrams go on the wire."""

import os
import select
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.events import ConnectionTerminated, HandshakeCompleted, StreamDataReceived
from aioquic.tls import SessionTicket


@dataclass
class QuicAccount:
    """The client's own account. Times run from just before it sent its first datagram."""

    datagrams_in_hello: int = 0
    first_answer_ms: float | None = None
    handshake_ms: float | None = None
    echo_ms: float | None = None
    version: int | None = None
    resumed: bool = False
    early_data_accepted: bool = False
    error: str | None = None


@dataclass
class QuicCall:
    """One connection, which ends when the server has echoed a message. With a ticket, that goes as early data."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    """For aioquic's `QuicConfiguration`."""
    arrange_hello: Callable[[list[bytes]], list[bytes]] = list
    after_hello: Callable[[], object] = lambda: None
    account: QuicAccount = field(default_factory=QuicAccount)
    ticket: SessionTicket | None = None

    def __post_init__(self) -> None:
        # The first repeat comes after twice `initial_rtt`, which must not pass just because the machine is busy.
        defaults: dict[str, Any] = {"alpn_protocols": ["echo"], "initial_rtt": 2, "cafile": os.environ["SSL_CERT_FILE"]}
        configuration = QuicConfiguration(server_name=self.name, **defaults | self.settings)
        self.quic = QuicConnection(
            configuration=configuration, session_ticket_handler=lambda ticket: setattr(self, "ticket", ticket)
        )
        self.finished = False

    def begin(self, link: socket.socket) -> None:
        self.quic.connect(link.getpeername(), time.monotonic())
        self.quic.send_stream_data(0, b"Hello", end_stream=True)
        hello = [datagram for datagram, _ in self.quic.datagrams_to_send(time.monotonic())]
        self.account.datagrams_in_hello = len(hello)
        self._began = time.monotonic()
        for datagram in self.arrange_hello(hello):
            link.send(datagram)
        self.after_hello()

    def advance(self, link: socket.socket, datagram: bytes) -> None:
        account, now = self.account, time.monotonic()
        if datagram:
            account.first_answer_ms = account.first_answer_ms or self._elapsed_ms()
            self.quic.receive_datagram(datagram, link.getpeername(), now)
            # aioquic's public face does not say which version it settled on.
            account.version = self.quic._version
        if (due := self.quic.get_timer()) and due <= now:
            self.quic.handle_timer(now)
        while event := self.quic.next_event():
            if isinstance(event, HandshakeCompleted):
                account.handshake_ms = self._elapsed_ms()
                account.resumed, account.early_data_accepted = event.session_resumed, event.early_data_accepted
            elif isinstance(event, StreamDataReceived):
                account.echo_ms = self._elapsed_ms()
            elif isinstance(event, ConnectionTerminated):
                account.error, self.finished = event.reason_phrase, True
        self._send(link)
        if account.echo_ms and account.handshake_ms:
            self.quic.close()
            self._send(link)
            self.finished = True

    def _send(self, link: socket.socket) -> None:
        for datagram, _ in self.quic.datagrams_to_send(time.monotonic()):
            link.send(datagram)

    def _elapsed_ms(self) -> float:
        return (time.monotonic() - self._began) * 1000


def call_over_quic(address: tuple[str, int], *calls: QuicCall, patience: float = 30) -> None:
    """Makes the calls at once, from one socket."""
    family, *_, server = socket.getaddrinfo(address[0], int(address[1]), type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as link:
        link.connect(server)
        for call in calls:
            call.begin(link)
        deadline = time.monotonic() + patience
        error = "gave up"
        try:
            while (waiting := [call for call in calls if not call.finished]) and time.monotonic() < deadline:
                due = min(deadline, *(call.quic.get_timer() or deadline for call in waiting))
                ready = select.select([link], [], [], max(due - time.monotonic(), 0))[0]
                datagram = link.recv(65536) if ready else b""
                for call in waiting:
                    # The destination's id begins at the second byte, or at the seventh in a long header.
                    call.advance(link, datagram if call.quic.host_cid in datagram[:16] else b"")
        except OSError as failure:
            error = os.strerror(failure.errno or 0)
        for call in calls:
            if not call.finished:
                call.account.error = error
