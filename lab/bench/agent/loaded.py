"""Delay under load and goodput, against a probe and a stopwatch, on a link whose speed and queue are known."""

import random
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from bench.agent.contenders import PINGLESS
from bench.report import Figure, Settings, Target
from labnet.bottleneck import RelayedApps, bottleneck, port_of, probe, relayed_apps, transfer
from labnet.namespaces import DEVICE
from labnet.programs import Record
from labnet.topology import load_topology

_MB = 1_000_000
_TRUTH, _ERROR = "truth", "error, %"
# Megabits a second, and the queue in milliseconds.
_LINKS = ((20, 20), (20, 200), (2, 1000))
_CONGESTION_CONTROLS = ("cubic", "bbr")
_DELAY_NOTE = "A delay's truth is a UDP echo through the same queue. Below 100 ms, its error is in ms."

# A trial's figures can be worked out only once the agent has ended.
Figures = Callable[[], Iterator[Figure]]


@dataclass(frozen=True)
class _Loading:
    """What is known of one transfer, and of the handshakes beside it."""

    transfer_port: int
    handshake_port: int
    megabits: float
    probe_ms: float


def _compared(name: str, ours: float, truth: float, bound: int, least: float = 0) -> Figure:
    values = {PINGLESS: ours, _TRUTH: truth, _ERROR: 100 * abs(ours - truth) / max(truth, least)}
    return Figure(name, values, 1, Target(bound, column=_ERROR), _DELAY_NOTE)


def _median_ms(attempts: list[Record]) -> float:
    return statistics.median([float(each["rtt_ms"]) for each in attempts if "rtt_ms" in each] or [0.0])


def _heavy_share(name: str, attempts: list[Record], target: Target, direction: str | None = None) -> Figure:
    heavy = [each for each in attempts if each["load"] == "heavy" and direction in (None, each["load_direction"])]
    return Figure(f"{name}: marked heavy, %", {PINGLESS: 100 * len(heavy) / len(attempts)}, 0, target)


@contextmanager
def _relay_sends_with(congestion_control: str, server: str) -> Iterator[None]:
    gateway = load_topology().gateway.ipv4
    DEVICE.run("ip", "route", "add", server, "via", gateway, "congctl", congestion_control)
    try:
        yield
    finally:
        DEVICE.run("ip", "route", "del", server)


def _load(
    apps: RelayedApps,
    move: Callable[[socket.socket, socket.socket], float],
    direction: str = "download",
    congestion_control: str = "cubic",
    lead_s: float = 0,
) -> _Loading:
    """`lead_s` of the transfer pass before the probe counts, as its first half second is not yet marked heavy."""
    listener, handshakes = apps.listener(congestion_control), apps.listener()
    with (
        _relay_sends_with(congestion_control, apps.server),
        apps.connected(listener) as (app, server),
        probe(apps.server) as median_ms,
    ):
        with apps.handshakes(handshakes):
            began = time.time()
            megabits = move(server, app) if direction == "download" else move(app, server)
            ended = time.time()
        time.sleep(0.2)
        return _Loading(port_of(listener), port_of(handshakes), megabits, median_ms(began + lead_s, ended))


def _full_link(apps: RelayedApps, link: tuple[int, int], direction: str, control: str, seconds: float) -> Figures:
    megabits, queue_ms = link
    with bottleneck(megabits, queue_ms):
        size = max(_MB, int(megabits * _MB / 8 * seconds))
        done = _load(apps, partial(transfer, size=size), direction, control, lead_s=0.5)

    def figures() -> Iterator[Figure]:
        name = f"{direction.title()}, {megabits} Mb/s, {queue_ms} ms, {control.upper()}"
        attempts, flow = apps.attempts(done.handshake_port), apps.flow(done.transfer_port)
        yield _heavy_share(name, attempts, Target(80, at_least=True), direction)
        heavy = [each for each in attempts if each["load"] == "heavy"]
        yield _compared("- loaded delay, ms", _median_ms(heavy), done.probe_ms, 10, least=100)
        if rtt_ms := flow.get(f"{direction}_rtt_ms"):
            yield Figure("- the kernel's own, ms", {PINGLESS: rtt_ms, _TRUTH: done.probe_ms}, 1)
        yield _compared("- goodput, Mb/s", flow.get(f"{direction}_kbps", 0) / 1000, done.megabits, 5)

    return figures


def _one_megabyte(apps: RelayedApps, megabits: int, direction: str) -> Figures:
    listener = apps.listener("cubic")
    with bottleneck(megabits, 200), apps.connected(listener) as (app, server):
        truth = transfer(server, app, _MB) if direction == "download" else transfer(app, server, _MB)
    port = port_of(listener)

    def figures() -> Iterator[Figure]:
        ours = apps.flow(port).get(f"{direction}_kbps", 0) / 1000
        yield _compared(f"{direction.title()} of 1 MB, {megabits} Mb/s: goodput, Mb/s", ours, truth, 5)

    return figures


def _no_queue(apps: RelayedApps, name: str, move: Callable[[socket.socket, socket.socket], float]) -> Figures:
    """Traffic that leaves the link's queue empty, although the kernel's estimate or a stopwatch may say otherwise."""
    with bottleneck(20, 200):
        done = _load(apps, move)

    def figures() -> Iterator[Figure]:
        attempts, flow = apps.attempts(done.handshake_port), apps.flow(done.transfer_port)
        heavy_ms = _median_ms([each for each in attempts if each["load"] == "heavy"])
        bloat = max(0, max(heavy_ms, flow.get("download_rtt_ms", 0)) - done.probe_ms)
        yield Figure(f"{name}: delay reported beyond the probe's, ms", {PINGLESS: bloat}, 1, Target(10))

    return figures


def _read_slowly(sender: socket.socket, receiver: socket.socket) -> float:
    # A larger buffer would take the whole download at the link's speed, and really fill the queue.
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    began = time.monotonic()

    def wait(received: int) -> None:
        time.sleep(max(0, began + received / 400_000 - time.monotonic()))

    return transfer(sender, receiver, 2 * _MB, after_reading=wait)


def _pausing_reader(apps: RelayedApps) -> Figures:
    pauses = [3.0]

    def pause(received: int) -> None:
        if received > 4 * _MB and pauses:
            time.sleep(pauses.pop())

    listener = apps.listener("cubic")
    with bottleneck(40, 200):
        with apps.connected(apps.listener("cubic")) as (app, server):
            truth = transfer(server, app, 12 * _MB)
        with apps.connected(listener) as (app, server):
            app.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
            transfer(server, app, 16 * _MB, after_reading=pause)
    port = port_of(listener)

    def figures() -> Iterator[Figure]:
        ours = apps.flow(port).get("download_kbps", 0) / 1000
        yield _compared("A reader that stops for 3 s: goodput, Mb/s", ours, truth, 5)

    return figures


def _browsing(apps: RelayedApps, megabits: int) -> Figures:
    """Pages of 40 objects and about 1.5 MB, six at a time, each on a connection of its own."""
    draw = random.Random(1)
    ports = []

    def fetch(size: int) -> None:
        listener = apps.listener("cubic")
        ports.append(port_of(listener))
        with apps.connected(listener) as (app, server):
            app.sendall(bytes(500))
            server.recv(500)
            transfer(server, app, size)

    with bottleneck(megabits, 200), ThreadPoolExecutor(6) as browser:
        for _ in range(3):
            list(browser.map(fetch, [int(draw.lognormvariate(9.5, 1.4)) + 1 for _ in range(40)]))
            time.sleep(0.5)

    def figures() -> Iterator[Figure]:
        attempts = [each for port in ports for each in apps.attempts(port)]
        yield _heavy_share(f"Browsing, {megabits} Mb/s", attempts, Target(25))

    return figures


def loaded(settings: Settings) -> Iterator[Figure]:
    seconds, directions = 7 * settings.round_seconds, ("download", "upload")
    with (
        tempfile.TemporaryDirectory() as folder,
        relayed_apps(Path(folder), load_topology()["mid"].spare.ipv4) as apps,
    ):
        undelayed = replace(apps, server=load_topology()["plain"].spare.ipv4)
        trials = [
            _browsing(apps, 100),
            *(_full_link(apps, *case, seconds) for case in product(_LINKS, directions, _CONGESTION_CONTROLS)),
            *(_full_link(apps, (1, 1000), direction, "cubic", seconds) for direction in directions),
            # CUBIC leaves slow start early. Reno overflows the queue, and the download then stalls on its losses.
            _full_link(apps, (4, 1000), "download", "reno", seconds),
            # The delay line cannot carry so much.
            *(_full_link(undelayed, (1000, 20), direction, "cubic", 3) for direction in directions),
            *(_one_megabyte(apps, *case) for case in product((5, 20, 100), directions)),
            _no_queue(apps, "A server that pushes", partial(transfer, size=1_200_000, pushes=(60_000, 0.3))),
            _no_queue(apps, "A slow reader", _read_slowly),
            _pausing_reader(apps),
        ]
    for figures in trials:
        yield from figures()
