"""Unbound as a resolver for DNS over TLS, in the internet namespace."""

import random
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dns.message
import dns.rrset

from labnet.namespaces import INTERNET, await_pid_file, background
from labnet.programs import built
from labnet.topology import lab_folder

CACHED = "cached.example.net"
"""Unbound answers this name and those under it at once. For any other it asks a server that takes `MISS_MS`."""
MISS_MS = (30, 120)

_CONFIGURATION = """
server:
    interface: {address}@853
    tls-service-pem: "{lab}/server.pem"
    tls-service-key: "{lab}/server.key"
    access-control: 0.0.0.0/0 allow
    module-config: iterator
    do-not-query-localhost: no
    local-zone: {cached} redirect
    local-data: "{cached} A 192.0.2.1"
    username: ""
    chroot: ""
    directory: "{folder}"
    pidfile: "{folder}/unbound.pid"
    use-syslog: no
    logfile: "{folder}/unbound.log"
    verbosity: 0
forward-zone:
    name: .
    forward-addr: 127.0.0.1@{upstream_port}
"""


def _answer_slowly(upstream: socket.socket) -> None:
    def send(answer: bytes, asker: object) -> None:
        with suppress(OSError):
            upstream.sendto(answer, asker)  # type: ignore[call-overload]

    delays = random.Random(1)
    while (received := upstream.recvfrom(4096))[0]:
        answer = dns.message.make_response(dns.message.from_wire(received[0]), recursion_available=True)
        answer.answer.append(dns.rrset.from_text(answer.question[0].name, 60, "IN", "A", "192.0.2.2"))
        threading.Timer(delays.uniform(*MISS_MS) / 1000, send, (answer.to_wire(), received[1])).start()


@contextmanager
def unbound(address: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as name, INTERNET.socket(kind=socket.SOCK_DGRAM) as upstream:
        upstream.bind(("127.0.0.1", 0))
        answering = threading.Thread(target=_answer_slowly, args=(upstream,), daemon=True)
        answering.start()
        file = Path(name, "unbound.conf")
        places = {"lab": lab_folder(), "folder": name, "upstream_port": upstream.getsockname()[1]}
        file.write_text(_CONFIGURATION.format(address=address, cached=CACHED, **places))
        with background(INTERNET.command(built("tools/unbound"), "-d", "-c", file)) as server:
            await_pid_file(server, Path(name, "unbound.pid"))
            yield
        # An empty datagram ends the thread.
        upstream.sendto(b"", upstream.getsockname())
        answering.join()
