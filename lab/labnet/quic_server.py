"""aioquic servers that echo a stream, or answer HTTP/3. Usage: python -m labnet.quic_server ADDRESS..."""

import asyncio
import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import IO, Any

from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.asyncio.server import QuicServer
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import QuicEvent, StreamDataReceived
from aioquic.quic.logger import QuicLogger
from aioquic.quic.packet import QuicProtocolVersion
from aioquic.tls import SessionTicket

from labnet import mvfst
from labnet.namespaces import INTERNET, background
from labnet.topology import LabError, lab_folder


class QuicPort(IntEnum):
    ECHO = 443
    """Versions 1 and 2, with resumption and early data."""
    RETRY = 4431
    ONLY_VERSION_1 = 4432
    FORGETFUL = 4433
    """Declines every ticket."""
    DEAF = 4434
    """Ignores each client's first two datagrams, which is the whole of aioquic's hello."""
    DEAF_RETRY = 4435
    WEB = 4436
    """HTTP/3. For each request it prints the offsets of the hello's pieces, packet by packet, as they arrived."""
    MVFST = 4437
    """Meta's versions."""


class _Deaf(QuicServer):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._arrivals: Counter[object] = Counter()

    def datagram_received(self, data: bytes | str, addr: Any) -> None:
        self._arrivals[addr] += 1
        if self._arrivals[addr] > 2:
            super().datagram_received(data, addr)


class _Echo(QuicConnectionProtocol):
    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, StreamDataReceived):
            self.quic_connection.send_stream_data(event.stream_id, event.data, event.end_stream)


class _Web(QuicConnectionProtocol):
    _http: H3Connection | None = None

    def quic_event_received(self, event: QuicEvent) -> None:
        self._http = self._http or H3Connection(self.quic_connection)
        for request in self._http.handle_event(event):
            if isinstance(request, HeadersReceived):
                print(json.dumps(self._hello_offsets()), flush=True)
                self._http.send_headers(request.stream_id, [(b":status", b"204")], end_stream=True)

    def _hello_offsets(self) -> list[list[int]]:
        logger = self.quic_connection.configuration.quic_logger
        assert logger
        return [
            [frame["offset"] for frame in event["data"]["frames"] if frame["frame_type"] == "crypto"]
            for event in logger.to_dict()["traces"][-1]["events"]
            if event["name"] == "quic:packet_received" and event["data"]["header"]["packet_type"] == "initial"
        ]


@contextmanager
def quic_servers(*addresses: str) -> Iterator[IO[str]]:
    """Serves every `QuicPort` on these addresses, and yields what the servers print."""
    program = ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m", "labnet.quic_server"]
    with background(INTERNET.command(*program, *addresses)) as servers:
        assert servers.stdout
        if not servers.stdout.readline():
            raise LabError("the QUIC servers did not start")
        yield servers.stdout


async def _listen(port: QuicPort, addresses: list[str]) -> None:
    configuration = QuicConfiguration(is_client=False, alpn_protocols=["echo"], initial_rtt=2)
    configuration.load_cert_chain(lab_folder() / "server.pem", lab_folder() / "server.key")
    if port == QuicPort.ONLY_VERSION_1:
        configuration.supported_versions = [QuicProtocolVersion.VERSION_1]
    if port == QuicPort.MVFST:
        mvfst.teach_aioquic()
        configuration.supported_versions = list(mvfst.SALTS)
    if port == QuicPort.WEB:
        configuration.alpn_protocols, configuration.quic_logger = ["h3"], QuicLogger()
    tickets: dict[bytes, SessionTicket] = {}
    server = partial(
        _Deaf if port in (QuicPort.DEAF, QuicPort.DEAF_RETRY) else QuicServer,
        configuration=configuration,
        create_protocol=_Web if port == QuicPort.WEB else _Echo,
        retry=port in (QuicPort.RETRY, QuicPort.DEAF_RETRY),
        session_ticket_handler=lambda ticket: tickets.update({ticket.ticket: ticket}),
        session_ticket_fetcher=None if port == QuicPort.FORGETFUL else tickets.get,
    )
    for address in addresses:
        await asyncio.get_running_loop().create_datagram_endpoint(server, (address, port.value))


async def _main() -> None:
    for port in QuicPort:
        await _listen(port, sys.argv[1:])
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_main())
