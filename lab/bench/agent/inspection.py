"""`inspect` beside mitmproxy, on the same TLS traffic. Pingless searches all of it, and mitmproxy only carries it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.agent.contenders import PINGLESS
from bench.report import Figure, Settings, Target
from labnet.namespaces import INTERNET, Command, background
from labnet.programs import built, launcher, read_records
from labnet.topology import LabError, load_topology

_PORT, _PROXY_PORT = 7543, 7544
_CLEAN_BYTES = 10**9
_WATCHED = {
    "email": "synthetic.user@example.org",
    "advertising_id": "38400000-8cf0-11bd-b23e-10b96e40000d",
    "phone": "+15555550123",
    "person": "Jane Synthetic",
    "first_name": "Zelda",
    "serial": "R58M12ABCDE",
}
_CLIENT = [sys.executable, str(Path(__file__).with_name("inspection_app.py"))]


class _Contender:
    """One inspection_app.py, which makes a transfer or some handshakes for each line that it is sent."""

    def __init__(self, app: subprocess.Popen[str], carrier: int | None) -> None:
        self.app, self._carrier = app, carrier

    def ask(self, *request: object) -> tuple[float, float]:
        """The app's figure, and the processor seconds that its carrier took meanwhile."""
        assert self.app.stdin and self.app.stdout
        before = self._seconds()
        print(*request, file=self.app.stdin)
        if not (answer := self.app.stdout.readline()):
            raise LabError("the inspected program failed")
        return json.loads(answer), self._seconds() - before

    def _seconds(self) -> float:
        if self._carrier is None:
            return 0
        fields = Path(f"/proc/{self._carrier}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _start(stack: ExitStack, folder: Path) -> dict[str, _Contender]:
    roots = str(load_topology().folder / "ca.pem")
    app = [*_CLIENT, "bench.plain.example.com", str(_PORT)]
    watching = [f"--watch={name}={value}" for name, value in _WATCHED.items()]
    agent: Command = [launcher("pingless-agent"), "inspect", *watching, "--leaks", folder / "leaks", "--", *app]
    log = stack.enter_context((folder / "log").open("w"))
    pingless = stack.enter_context(background(["env", f"SSL_CERT_FILE={roots}", *agent], stderr=log))
    # Streaming is its fastest way with large bodies. As an explicit proxy, it has no TUN to pay for.
    options = [f"confdir={folder}", f"ssl_verify_upstream_trusted_ca={roots}", "stream_large_bodies=1"]
    mitmdump = [str(built("tools/mitmproxy/bin/mitmdump")), "--quiet", "--listen-host=127.0.0.1", f"-p{_PROXY_PORT}"]
    proxy = stack.enter_context(background([*mitmdump, *(f"--set={option}" for option in options)]))
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", _PROXY_PORT)) == 0:
                break
        if proxy.poll() is not None:
            raise LabError("mitmproxy did not start")
        time.sleep(0.1)
    proxied = ["env", f"SSL_CERT_FILE={folder}/mitmproxy-ca-cert.pem", *app, str(_PROXY_PORT)]
    return {
        PINGLESS: _Contender(pingless, pingless.pid),
        "mitmproxy": _Contender(stack.enter_context(background(proxied)), proxy.pid),
        "direct": _Contender(stack.enter_context(background(["env", f"SSL_CERT_FILE={roots}", *app])), None),
    }


def _transfers(contenders: dict[str, _Contender], way: str, rounds: int, size: int) -> Iterator[Figure]:
    for contender in contenders.values():
        contender.ask(way, size)
    turns = [{name: each.ask(way, size) for name, each in contenders.items()} for _ in range(rounds)]
    speeds = {name: 8 * size / median(turn[name][0] for turn in turns) / 1e6 for name in contenders}
    costs = {name: sum(turn[name][1] for turn in turns) / (rounds * size / 1e9) for name in (PINGLESS, "mitmproxy")}
    yield Figure(f"TLS {way}, Mbit/s", speeds, 0, Target(round(2 * speeds["mitmproxy"]), at_least=True))
    yield Figure(f"TLS {way}, processor seconds per GB", costs, 1)


def _handshakes(contenders: dict[str, _Contender], rounds: int) -> Iterator[Figure]:
    count = 40
    for contender in contenders.values():
        contender.ask("wait", "until-started")
    for label, repeats in ("the first 40", 1), ("later", rounds):
        turns = [{name: each.ask("handshakes", count) for name, each in contenders.items()} for _ in range(repeats)]
        times = {name: 1000 * median(turn[name][0] for turn in turns) for name in contenders}
        added = {name: times[name] - times["direct"] for name in (PINGLESS, "mitmproxy")}
        target = Target(round(added["mitmproxy"], 1))
        yield Figure(f"Added to a connection and its handshake, {label}, ms", added, 1, target)
        costs = {name: 1000 * median(turn[name][1] for turn in turns) / count for name in added}
        yield Figure(f"Processor ms for each connection, {label}", costs, 1)


def inspect(settings: Settings) -> Iterator[Figure]:
    size = 64 << 20
    rounds = settings.rounds
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        topology = load_topology()
        server = stack.enter_context(background(INTERNET.command(*_CLIENT, "--serve", topology.folder, str(_PORT))))
        assert server.stdout
        server.stdout.readline()
        contenders = _start(stack, folder)
        yield from _handshakes(contenders, rounds)
        for way in "upload", "download":
            yield from _transfers(contenders, way, rounds, size)
        pingless = contenders[PINGLESS]
        pingless.ask("clean", _CLEAN_BYTES)
        false = len(read_records(folder / "leaks"))
        # Silence counts only if this run could have found something, and left nothing unread.
        pingless.ask("send", _WATCHED["email"])
        pingless.app.communicate()
        if len(read_records(folder / "leaks")) != false + 1 or "Unread" in (folder / "log").read_text():
            raise LabError(f"not all of the traffic was searched: {(folder / 'log').read_text()}")
        yield Figure("False matches in 1 GB of clean traffic", {PINGLESS: false}, 0, Target(0))
