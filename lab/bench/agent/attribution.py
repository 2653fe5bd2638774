"""Whether each attempt has one record, with the right app and domain.

Four programs run side by side against the same servers, each started anew for every request. Every run has a name
and a port of its own, which say whose each record is; a packet capture says how many attempts there were.
"""

import selectors
import shlex
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from bench.agent.capture import capture
from bench.agent.contenders import PINGLESS
from bench.agent.listeners import listeners
from bench.report import Figure, Settings, Target
from labnet.programs import Agent, Record
from labnet.topology import LabError, load_topology

_FIRST_PORT = 20_000
_PATHS = ("near", "near", "mid", "far", "no-host")

# By the name of the executable that opens the socket. bash and Python exit as soon as they are connected.
_PROGRAMS = {
    "curl": "curl -s http://{domain}:{port}/",
    "git-remote-http": "git ls-remote http://{domain}:{port}/",
    "bash": "bash -c ': </dev/tcp/{domain}/{port}'",
    Path(sys.executable).resolve().name: shlex.quote(sys.executable)
    + """ -Sc 'import socket; socket.create_connection(("{domain}", {port}))'""",
}


@dataclass(frozen=True)
class _Run:
    app: str
    domain: str
    port: int


def _plan(runs_per_program: int) -> list[_Run]:
    topology = load_topology()
    turns = [(app, _PATHS[turn % len(_PATHS)]) for app in _PROGRAMS for turn in range(runs_per_program)]
    return [_Run(app, f"r{port}.{topology[path].domain}", port) for port, (app, path) in enumerate(turns, _FIRST_PORT)]


def _script(runs: list[_Run]) -> str:
    lanes = [
        "\n".join(command.format(domain=run.domain, port=run.port) for run in runs if run.app == app)
        for app, command in _PROGRAMS.items()
    ]
    return "".join(f"(\n{lane}\n) >/dev/null 2>&1 &\n" for lane in lanes) + "wait\n"


@contextmanager
def _answering_http(sockets: list[socket.socket]) -> Iterator[None]:
    finished = Event()

    def answer(connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.settimeout(5)
            while connection.recv(4096):
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    def accept() -> None:
        while not finished.is_set():
            for key, _ in selector.select(0.2):
                threads.submit(answer, key.data.accept()[0])

    with selectors.DefaultSelector() as selector, ThreadPoolExecutor(16) as threads:
        for listener in sockets:
            selector.register(listener, selectors.EVENT_READ, listener)
        threads.submit(accept)
        try:
            yield
        finally:
            finished.set()


def _key(record: Record) -> str:
    return str(record.get("domain", "") if record["kind"] == "dns" else record["port"])


def _grades(name: str, found_and_true: list[tuple[str | None, str]]) -> Iterator[Figure]:
    total = len(found_and_true) or 1
    right = sum(found == true for found, true in found_and_true)
    unknown = sum(found is None for found, _ in found_and_true)
    wrong = [f"{found} for {true}" for found, true in found_and_true if found not in (None, true)]
    yield Figure(f"{name} right, %", {PINGLESS: 100 * right / total}, 2, Target(99, at_least=True))
    yield Figure(f"{name} unknown", {PINGLESS: unknown}, 0)
    yield Figure(f"{name} wrong", {PINGLESS: len(wrong)}, 0, Target(0), f"{name}: {wrong[0]}" if wrong else "")


def attribution(settings: Settings) -> Iterator[Figure]:
    runs = _plan(settings.runs_per_program)
    # The targets are for paths of 20 ms or more, and the usual resolver is nearer.
    resolver = load_topology()["near"].server.ipv4
    with (
        listeners(_FIRST_PORT, len(runs)) as sockets,
        _answering_http(sockets),
        capture() as handshakes,
        tempfile.TemporaryDirectory() as state,
    ):
        agent = Agent(Path(state))
        records = agent.run("sh", options=["--dns", resolver], stdin=_script(runs), timeout=300).checked().records

    attempts = Counter(handshake.name or str(handshake.port) for handshake in handshakes)
    truth = {key: run for run in runs for key in (run.domain, str(run.port))}
    if attempts.keys() != truth.keys():
        raise LabError(f"the capture and the programs that ran differ in {min(attempts.keys() ^ truth.keys())}")
    recorded = Counter(map(_key, records))
    yield Figure("Attempts", {PINGLESS: len(records), "capture": attempts.total()}, 0)
    yield Figure("Attempts without a record", {PINGLESS: (attempts - recorded).total()}, 0, Target(0))
    yield Figure("Records without an attempt", {PINGLESS: (recorded - attempts).total()}, 0, Target(0))

    known = [(record, truth[_key(record)]) for record in records if _key(record) in truth]
    for kind, field in (("tcp", "app"), ("dns", "app"), ("tcp", "domain")):
        pairs = [(record.get(field), getattr(run, field)) for record, run in known if record["kind"] == kind]
        yield from _grades(f"{kind.upper()} {field}", pairs)
