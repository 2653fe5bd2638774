"""A link of a chosen speed and queue at the router, and traffic that loads it."""

import selectors
import socket
import statistics
import struct
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from labnet.namespaces import DEVICE, INTERNET, ROUTER, Namespace, background
from labnet.programs import Agent, Record, read_records
from labnet.topology import LabError

_PATIENCE_S = 60
_CHUNK = bytes(1 << 18)
_ROUTER_LINKS = ("lan", "line0", "wan")


@contextmanager
def bottleneck(megabits: float, queue_ms: int) -> Iterator[None]:
    """Limits each direction at the router. At a sender, TCP would notice its own queue and keep it short."""
    burst = max(3100, int(megabits * 250))
    for link in _ROUTER_LINKS:
        ROUTER.run(*f"tc qdisc add dev {link} root tbf rate {megabits}mbit burst {burst} latency {queue_ms}ms".split())
    try:
        yield
    finally:
        for link in _ROUTER_LINKS:
            ROUTER.run("tc", "qdisc", "del", "dev", link, "root")


@dataclass
class RelayedApps:
    """Makes sockets whose traffic an agent relays. The lists are filled when the agent has ended."""

    namespace: Namespace
    server: str
    resources: ExitStack
    records: list[Record] = field(default_factory=list)
    flows: list[Record] = field(default_factory=list)

    def listener(self, congestion_control: str = "") -> socket.socket:
        """Its port tells its records and flows from all others."""
        listener = self.resources.enter_context(INTERNET.socket())
        if congestion_control:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, congestion_control.encode())
        listener.bind((self.server, 0))
        listener.listen(1024)
        listener.settimeout(_PATIENCE_S)
        return listener

    @contextmanager
    def connected(self, listener: socket.socket) -> Iterator[tuple[socket.socket, socket.socket]]:
        """The app's end and the server's."""
        with self.namespace.socket() as app:
            app.settimeout(_PATIENCE_S)
            app.connect(listener.getsockname())
            with listener.accept()[0] as server:
                server.settimeout(_PATIENCE_S)
                yield app, server

    @contextmanager
    def handshakes(self, listener: socket.socket, interval_s: float = 0.1) -> Iterator[None]:
        """Begins connections that carry nothing at a steady pace, however long each takes."""

        def connect() -> None:
            app = self.resources.enter_context(self.namespace.socket())
            app.setblocking(False)
            app.connect_ex(listener.getsockname())

        with _every(interval_s, connect):
            yield

    def attempts(self, listener_port: int) -> list[Record]:
        return sorted((each for each in self.records if each["port"] == listener_port), key=lambda each: each["time"])

    def flow(self, listener_port: int) -> Record:
        (flow,) = (each for each in self.flows if each.get("port") == listener_port)
        return flow


@contextmanager
def relayed_apps(folder: Path, server: str) -> Iterator[RelayedApps]:
    records, flows = folder / "records.jsonl", folder / "flows.jsonl"
    options = ("--jsonl", records, "--flows", flows, "--", "sh", "-c", "echo $$; exec cat")
    with ExitStack() as sockets, background(Agent(folder / "state").command("run", *options)) as agent:
        assert agent.stdout
        apps = RelayedApps(Namespace(f"/proc/{int(agent.stdout.readline())}/ns/net"), server, sockets)
        yield apps
        agent.communicate(timeout=_PATIENCE_S)
        if agent.returncode != 0:
            raise LabError(f"the agent ended with status {agent.returncode}")
    apps.records += read_records(records)
    apps.flows += read_records(flows)


def port_of(listener: socket.socket) -> int:
    return int(listener.getsockname()[1])


def transfer(
    sender: socket.socket,
    receiver: socket.socket,
    size: int,
    *,
    pushes: tuple[int, float] | None = None,
    after_reading: Callable[[int], None] = lambda _: None,
) -> float:
    """Moves `size` bytes, and returns their goodput in Mb/s from the receiver's first read to its last.

    `pushes` are so many bytes at a time, and the seconds between them. `after_reading` gets the count so far.
    """
    step, pause_s = pushes or (len(_CHUNK), 0)

    def send() -> None:
        for sent in range(0, size, step):
            sender.sendall(memoryview(_CHUNK)[: min(step, size - sent)])
            time.sleep(pause_s)

    buffer = bytearray(1 << 16)
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        received = first = receiver.recv_into(buffer)
        began = time.monotonic()
        while received < size:
            after_reading(received)
            if not (count := receiver.recv_into(buffer)):
                raise LabError(f"a transfer ended after {received} of {size} bytes")
            received += count
        seconds = time.monotonic() - began
        sending.result()
    return (size - first) * 8 / seconds / 1e6


@contextmanager
def probe(server: str, interval_s: float = 0.05) -> Iterator[Callable[[float, float], float]]:
    """Echoes datagrams through the link, past the relay. Gives their median in ms between two wall-clock times."""
    stamp, times_ms = struct.Struct("d"), list[tuple[float, float]]()
    with (
        DEVICE.socket(kind=socket.SOCK_DGRAM) as client,
        INTERNET.socket(kind=socket.SOCK_DGRAM) as echo,
        selectors.DefaultSelector() as selector,
    ):
        for end in (client, echo):
            selector.register(end, selectors.EVENT_READ, end)
        echo.bind((server, 0))
        client.connect(echo.getsockname())

        def receive() -> None:
            for ready, _ in selector.select(0.1):
                payload, source = ready.data.recvfrom(stamp.size)
                if ready.data is echo:
                    echo.sendto(payload, source)
                else:
                    (sent,) = stamp.unpack(payload)
                    times_ms.append((sent, (time.time() - sent) * 1000))

        with _every(0, receive), _every(interval_s, lambda: client.send(stamp.pack(time.time()))):
            yield lambda since, until: statistics.median(ms for sent, ms in times_ms if since <= sent <= until)


@contextmanager
def _every(interval_s: float, action: Callable[[], object]) -> Iterator[None]:
    is_over = threading.Event()

    def repeat() -> None:
        while not is_over.wait(interval_s):
            action()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            is_over.set()
            repeating.result()
