"""The CPU that one small upload costs, when it comes as a phone's does: alone, on a connection of its own."""

import gzip
import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from statistics import median

from h2.connection import H2Connection
from h2.events import StreamEnded
from pingless.errors import PinglessError
from pingless.storage.database import Database

from bench.process import Process
from bench.server.fleet import AN_HOUR, Device, Server, enrolled, serving, stored_rows, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Run, Target
from labnet.certificates import write_chain
from labnet.topology import LabError

_RECORDS = 80

_SENDERS = 4
# As the agent sends them.
_HEADERS = {
    ":method": "POST",
    ":path": "/pingless.v1.StudyService/Upload",
    ":authority": "study.example.org",
    ":scheme": "https",
    "te": "trailers",
    "grpc-encoding": "gzip",
    "grpc-accept-encoding": "identity",
    "content-type": "application/grpc",
    "user-agent": "okhttp/5.5.1",
}


def _send(server: Server, tls: ssl.SSLContext | None, message: bytes) -> None:
    host, _, port = server.address.rpartition(":")
    plain = socket.create_connection((host, int(port)), timeout=60)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    with tls.wrap_socket(plain, server_hostname=host) if tls else plain as link:
        frames = H2Connection()
        frames.initiate_connection()
        frames.increment_flow_control_window(1 << 24)
        link.sendall(frames.data_to_send())
        frames.send_headers(1, list(_HEADERS.items()))
        frames.send_data(1, b"\1" + len(message).to_bytes(4) + message)
        frames.end_stream(1)
        while True:
            link.sendall(frames.data_to_send())
            if not (answer := link.recv(4096)):
                raise PinglessError("the server hung up on an upload")
            if any(isinstance(event, StreamEnded) for event in frames.receive_data(answer)):
                return


def _postgres_seconds(database: Database) -> dict[int, float]:
    """The CPU time of each of PostgreSQL's processes, its writers included."""
    seconds = {}
    with database.connect() as connection:
        for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"):
            with suppress(LabError):
                seconds[pid] = Process(pid).cpu_seconds()
    return seconds


def _round(database: Database, server: Server, devices: list[Device], hour: int) -> tuple[float, float]:
    """Has each device upload once. Returns the server's and PostgreSQL's milliseconds for each upload."""
    messages = [
        gzip.compress(device.upload_request(unnumbered_batch(_RECORDS, hour * 10**4 + i, AN_HOUR)).SerializeToString())
        for i, device in enumerate(devices)
    ]
    tls = ssl.create_default_context(cafile=server.authority) if server.authority else None
    if tls:
        tls.set_alpn_protocols(["h2"])
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # Android offers no larger key.
        tls.set_ecdh_curve("X25519")
    rows, postgres_s, server_s = stored_rows(database), _postgres_seconds(database), Process(server.pid).cpu_seconds()
    with ThreadPoolExecutor(_SENDERS) as senders:
        list(senders.map(partial(_send, server, tls), messages))
    server_s = Process(server.pid).cpu_seconds() - server_s
    spent_s = sum(seconds - postgres_s.get(pid, 0) for pid, seconds in _postgres_seconds(database).items())
    if (added := stored_rows(database) - rows) != _RECORDS * len(devices):
        raise PinglessError(f"{added} rows were stored instead of {_RECORDS * len(devices)}")
    return 1000 * server_s / len(devices), 1000 * spent_s / len(devices)


def phones(run: Run) -> Iterator[Figure]:
    count, rounds = (200, 3) if run.quick else (1000, 5)
    chain = write_chain(run.folder, "127.0.0.1")
    with (
        run.database() as database,
        serving(run, database) as plain,
        serving(run, database, chain=chain) as secure,
    ):
        devices = enrolled(plain, count)
        costs = [_round(database, server, devices, hour) for hour, server in enumerate([plain, secure] * (rounds + 1))]
    # The first round of each warms it up.
    (plain_ms, postgres_ms), (secure_ms, postgres_too_ms) = (
        map(median, zip(*costs[first::2], strict=True)) for first in (2, 3)
    )

    method = (
        f"Medians of {rounds} rounds in which {count:,} devices each send {_RECORDS} records, {_SENDERS} at a time, on"
        " a new connection.\nThe deployment ends TLS in its proxy. The last two rows are for a server that does it"
        " itself, in a full handshake each time."
    )
    yield Figure("Server's CPU for an upload, ms", {PINGLESS: plain_ms}, 2, note=method)
    yield Figure("PostgreSQL's, ms", {PINGLESS: postgres_ms}, 2)
    yield Figure("Both, ms", {PINGLESS: plain_ms + postgres_ms}, 2, Target(4))
    yield Figure("TLS adds, ms", {PINGLESS: secure_ms - plain_ms}, 2)
    yield Figure("Both, with TLS, ms", {PINGLESS: secure_ms + postgres_too_ms}, 2, Target(4))
