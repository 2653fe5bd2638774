"""What carrying traffic costs, as medians of rounds in which the contenders take turns."""

import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from bench.agent import engine_hosts
from bench.agent.contenders import (
    BASELINE,
    DIRECT,
    LARGE_MTU,
    LINK_MTU,
    OUR_OWN,
    PASTA,
    PINGLESS,
    Contender,
    PeerFailedError,
    Round,
)
from bench.agent.engine_hosts import ART, HOTSPOT, INTERPRETED
from bench.agent.load import load_server
from bench.report import Figure, Settings, Target
from labnet.topology import load_topology

_RELAY_THREAD, _ALL_THREADS = "the relay's thread", "all threads"


@contextmanager
def started(settings: Settings, mtu: int | None = None) -> Iterator[list[Contender]]:
    server = load_topology()["plain"].spare.ipv4
    with load_server(server), ExitStack() as resources:
        yield [Contender(name, server, resources, mtu) for name in settings.contenders]


@dataclass(frozen=True)
class Rounds:
    job: str
    attempted: int
    by_contender: Mapping[str, list[Round]]

    def counted(self, name: str) -> list[Round]:
        return [each for each in self.by_contender[name] if name in OUR_OWN or not each.stalled]

    def medians(self, value: Callable[[Round], float], *, relays_only: bool = False) -> dict[str, float]:
        names = [name for name in self.by_contender if self.counted(name) and not (relays_only and name == DIRECT)]
        return {name: statistics.median(map(value, self.counted(name))) for name in names}

    def note(self) -> str:
        stalls = {
            name: self.attempted - sum(not each.stalled for each in rounds)
            for name, rounds in self.by_contender.items()
        }
        return "\n".join(
            f"{self.job}: {name} stalled in {count} of {self.attempted} rounds, which "
            + ("are counted" if name in OUR_OWN else "are left out")
            for name, count in stalls.items()
            if count
        )


def _warm_up(contender: Contender, job: str, seconds: float) -> None:
    """A JIT compiler counts packets, and compiles again at a flow's end or a new pace."""
    if job.endswith("video") and contender.name != INTERPRETED:
        # The peers get this too, since an app's kernel acknowledges differently once its buffer has grown.
        for _ in range(4):
            contender.run(job, 0.3)
            contender.run(f"hurried-{job}", seconds / 2)
    elif contender.name in OUR_OWN and contender.name != INTERPRETED:
        for _ in range(8):
            contender.run(job, seconds / 8)
    else:
        contender.run(job, 0.3)


def _take_turns(contenders: list[Contender], job: str, settings: Settings) -> Rounds:
    for contender in contenders:
        with suppress(PeerFailedError):
            _warm_up(contender, job, settings.warm_up_seconds)
    rounds: dict[str, list[Round]] = {contender.name: [] for contender in contenders}
    for number in range(settings.rounds):
        for contender in contenders if number % 2 == 0 else reversed(contenders):
            with suppress(PeerFailedError):
                rounds[contender.name].append(contender.run(job, settings.round_seconds))
    return Rounds(job, settings.rounds, rounds)


def _bulk_figures(name: str, contenders: list[Contender], job: str, settings: Settings) -> Iterator[Figure]:
    # Bulk speed drifts with whatever else shares the processor, so here the turns are shorter and more.
    settings = replace(settings, rounds=2 * settings.rounds + 1, round_seconds=settings.round_seconds / 2)
    rounds = _take_turns(contenders, job, settings)
    most_cpu, least_speed = (0.5, 1.8) if job == "download" else (1, 1)
    cpu = rounds.medians(lambda each: each.cpu_seconds / max(each.amount, 1) * 1e9, relays_only=True)
    yield Figure(f"{name}: CPU, s/GB", cpu, 2, Target(most_cpu, of_pasta=True))
    speed = rounds.medians(lambda each: each.amount * 8 / each.seconds / 1e9)
    yield Figure(f"{name}: Gb/s", speed, 2, Target(least_speed, at_least=True, of_pasta=True), rounds.note())


@contextmanager
def _roomy_outside_sockets() -> Iterator[None]:
    """Some builds of pasta stall once an app sends more than the outside socket can take at that moment."""
    setting = Path("/proc/sys/net/ipv4/tcp_wmem")
    least, initial, most = setting.read_text().split()
    setting.write_text(f"{least} {most} {most}")
    try:
        yield
    finally:
        setting.write_text(f"{least} {initial} {most}")


def _at_equal_mtu(settings: Settings, mtu: int) -> Iterator[Figure]:
    with started(settings, mtu) as contenders:
        yield from _bulk_figures(f"Upload, all at {mtu}", contenders, "upload", settings)
        if mtu == LARGE_MTU:
            with _roomy_outside_sockets():
                yield from _bulk_figures(f"Gentle upload, all at {mtu}", contenders, "gentle-upload", settings)
            yield from _bulk_figures(f"Download, all at {mtu}", contenders, "download", settings)


def throughput(settings: Settings) -> Iterator[Figure]:
    with started(settings) as contenders:
        yield from _bulk_figures("Download", contenders, "download", settings)
    for mtu in (LINK_MTU, LARGE_MTU):
        yield from _at_equal_mtu(settings, mtu)


def latency(settings: Settings) -> Iterator[Figure]:
    with started(settings) as contenders:
        # First, since its many connections warm up what the next job times.
        churn = _take_turns(contenders, "churn", settings)
        for job, name, target in (
            ("connect", "Added per connect", Target(1.2, of_pasta=True)),
            ("echo", "Added to a 64-byte echo", None),
        ):
            rounds = _take_turns(contenders, job, settings)
            times = rounds.medians(lambda each: each.amount / 1000)
            added = {contender: time - times[DIRECT] for contender, time in times.items()}
            yield Figure(f"{name}, p50, µs", added, 0, target, rounds.note())
        rates = churn.medians(lambda each: each.amount / each.seconds)
        yield Figure("New connections a second", rates, 0, note=churn.note())
        cpu = churn.medians(lambda each: each.cpu_seconds / each.amount * 1e6, relays_only=True)
        yield Figure("CPU for each of those, µs", cpu, 0)


def video(settings: Settings) -> Iterator[Figure]:
    with started(settings) as contenders:
        relays = [contender for contender in contenders if contender.name != DIRECT]
        for protocol in ("TCP", "UDP"):
            rounds = _take_turns(relays, f"{protocol.lower()}-video", settings)
            cpu = rounds.medians(lambda each: each.cpu_seconds / each.seconds * 100)
            yield Figure(f"5 Mb/s over {protocol}: CPU, % of a core", cpu, 2, Target(1, of_pasta=True))
            wake_ups = rounds.medians(lambda each: each.wake_ups / each.seconds)
            yield Figure(f"5 Mb/s over {protocol}: wake-ups a second", wake_ups, 0, note=rounds.note())


def growth(settings: Settings) -> Iterator[Figure]:
    """What a change has cost. Rounds are compared in pairs, since the two of a pair meet the same disturbances."""
    if "PINGLESS_BASELINE" not in os.environ:
        print("Not measured: set PINGLESS_BASELINE to the pingless-agent of a build to compare with.")
        return
    with started(replace(settings, contenders=(PINGLESS, BASELINE))) as contenders:
        for job in ("download", "upload", "udp-video", "churn"):
            for contender in contenders:
                _warm_up(contender, job, settings.warm_up_seconds)
            pairs = [
                {each.name: _costs(each, job) for each in (contenders if number % 2 else reversed(contenders))}
                for number in range(8 * settings.rounds)
            ]
            for threads, target in ((_RELAY_THREAD, Target(2)), (_ALL_THREADS, None)):
                percents = [100 * (pair[PINGLESS][threads] / pair[BASELINE][threads] - 1) for pair in pairs]
                low, median, high = statistics.quantiles(percents)
                values = {PINGLESS: median, "lower quartile": low, "upper quartile": high}
                yield Figure(f"{job}: more CPU than the baseline, {threads}, %", values, 1, target)


def _costs(contender: Contender, job: str) -> dict[str, float]:
    """CPU for each byte or connection of one short round."""
    assert contender.relay
    before = contender.relay.thread_cpu_seconds("pingless-relay")
    done = contender.run(job, 0.3)
    of_relay = contender.relay.thread_cpu_seconds("pingless-relay") - before
    return {_RELAY_THREAD: of_relay / done.amount, _ALL_THREADS: done.cpu_seconds / done.amount}


def phone(settings: Settings) -> Iterator[Figure]:
    """The same costs without the offloads that Android lacks. The targets are for HotSpot."""
    if not engine_hosts.are_built():
        print("Not measured: `make bench` builds ART only on Debian on x86-64.")
        return
    settings = replace(settings, contenders=(HOTSPOT, ART, INTERPRETED, PASTA))
    for figure in chain(video(settings), throughput(settings)):
        yield replace(figure, target=figure.target and replace(figure.target, column=HOTSPOT))
