"""How far the inferred times of DNS over TLS are from a packet capture, paired by the client that read the answers.

As the measured app: python -m bench.agent.resolver CASE QUERIES
"""

import json
import random
import ssl
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.agent.accuracy import percentile
from bench.agent.capture import capture_frames
from bench.agent.contenders import PINGLESS
from bench.agent.encrypted_capture import read_dns_over_tls
from bench.report import Figure, Settings, Target
from labnet.dot_client import Answers, Burst, ask_over_tls
from labnet.programs import Agent
from labnet.topology import load_topology
from labnet.unbound import CACHED, MISS_MS, unbound

# The version, whether queries are padded, and the most queries in a burst.
_CASES = {
    "TLS 1.3, one at a time": (ssl.TLSVersion.TLSv1_3, True, 1),
    "TLS 1.3, bursts": (ssl.TLSVersion.TLSv1_3, True, 4),
    "TLS 1.2, bursts": (ssl.TLSVersion.TLSv1_2, True, 4),
    "TLS 1.3, unpadded bursts": (ssl.TLSVersion.TLSv1_3, False, 4),
}
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "median": statistics.median,
    "mean": statistics.mean,
    "p10": lambda times: percentile(times, 10),
    "p95": lambda times: percentile(times, 95),
}
_CAPTURE, _CLIENT, _ERROR = "capture", "client's own clock", "error"
_MISS_SHARE = 0.25
_BURSTS_PER_CONNECTION = 10


def _ask(case: str, count: int) -> list[Answers]:
    draw, (version, pads, most) = random.Random(case), _CASES[case]

    def burst() -> Burst:
        zones = ["missed.example.net" if draw.random() < _MISS_SHARE else CACHED for _ in range(draw.randint(1, most))]
        return [(draw.uniform(0, 0.01), f"{draw.randbytes(draw.randint(4, 12)).hex()}.{zone}") for zone in zones]

    connections: list[Answers] = []
    while sum(map(len, connections)) < count:
        bursts = [burst() for _ in range(_BURSTS_PER_CONNECTION)]
        connections.append(ask_over_tls(load_topology()["near"].spare.ipv4, version, bursts, pads=pads))
    return connections


def resolver(settings: Settings) -> Iterator[Figure]:
    near = load_topology()["near"]
    note = (
        f"Unbound on the {near.rtt_ms} ms path; {_BURSTS_PER_CONNECTION} bursts on each connection, of 1 to 4 queries"
        f" up to 10 ms apart; {_MISS_SHARE:.0%} miss the cache, and take {MISS_MS[0]} to {MISS_MS[1]} ms more"
    )
    with unbound(near.spare.ipv4), tempfile.TemporaryDirectory() as state:
        for case in _CASES:
            command = (sys.executable, "-m", "bench.agent.resolver", case, str(settings.handshakes // 2))
            with capture_frames() as frames:
                measured = Agent(Path(state)).run(*command, timeout=600).checked()
            connections: list[Answers] = json.loads(measured.stdout)
            times = {
                PINGLESS: [record["rtt_ms"] for record in measured.of_kind("dns") if "rtt_ms" in record],
                _CAPTURE: read_dns_over_tls(frames, [[number for number, _ in answers] for answers in connections]),
                _CLIENT: [time_ms for answers in connections for _, time_ms in answers],
            }
            yield Figure(f"{case}: queries timed", {column: len(each) for column, each in times.items()}, 0, note=note)
            for name, statistic in _STATISTICS.items():
                values = {column: statistic(each) for column, each in times.items()}
                values[_ERROR] = abs(values[PINGLESS] - values[_CAPTURE])
                yield Figure(f"{case}: {name}, ms", values, 2, Target(2, column=_ERROR) if name == "median" else None)


if __name__ == "__main__":
    json.dump(_ask(sys.argv[1], int(sys.argv[2])), sys.stdout)
