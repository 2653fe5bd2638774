"""How far recorded times are from a packet capture of the same handshakes."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.agent.capture import Handshake, capture
from bench.agent.contenders import DIRECT, PINGLESS
from bench.agent.handshakes import FIRST_PORT
from bench.agent.listeners import listeners
from bench.agent.load import PACED_PORT, load_server
from bench.report import Figure, Settings, Target
from labnet.namespaces import DEVICE
from labnet.programs import Agent
from labnet.topology import LabError, load_topology

COLUMNS = {PINGLESS: PINGLESS, DIRECT: "app's own clock"}


@dataclass(frozen=True)
class _Trial:
    captured: dict[str, Handshake]
    times_ms: dict[str, float]
    download_megabits: float

    def errors_ms(self, kind: str) -> list[float]:
        """A handshake without a time is as wrong as its whole round trip."""
        of_kind = {key: handshake for key, handshake in self.captured.items() if handshake.kind == kind}
        return [abs(self.times_ms.get(key, 0) - handshake.rtt_ms) for key, handshake in of_kind.items()]


def _trial(contender: str, count: int, load: str) -> _Trial:
    command = (sys.executable, "-m", "bench.agent.handshakes", str(count), load)
    with listeners(FIRST_PORT, count), capture(PACED_PORT) as handshakes, tempfile.TemporaryDirectory() as state:
        if contender == DIRECT:
            output = json.loads(DEVICE.run(*command))
            times_ms = output["times_ms"]
        else:
            measured = Agent(Path(state)).run(*command).checked()
            output = json.loads(measured.stdout)
            times_ms = {
                record.get("domain", "") if record["kind"] == "dns" else str(record["port"]): record["rtt_ms"]
                for record in measured.records
                if "rtt_ms" in record
            }
    captured = {handshake.name or str(handshake.port): handshake for handshake in handshakes}
    if captured.keys() != output["times_ms"].keys():
        raise LabError(f"the capture has {len(captured)} handshakes, but the app made {2 * count}")
    return _Trial(captured, times_ms, output["download_megabits"])


def percentile(values: list[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def accuracy(settings: Settings) -> Iterator[Figure]:
    near = load_topology()["near"]
    with load_server(near.server.ipv4):
        for load in ("idle", "busy"):
            trials = {
                column: _trial(contender, settings.handshakes, load)
                for contender, column in COLUMNS.items()
                if contender in settings.contenders
            }
            wire = trials[COLUMNS[DIRECT]].captured.values()
            lateness = [handshake.rtt_ms - near.rtt_ms for handshake in wire if handshake.kind == "tcp"]
            note = (
                f"{load}: {settings.handshakes:,} handshakes of each kind; the {near.rtt_ms} ms path itself ran late by"
                f" {percentile(lateness, 50):.2f} ms at p50 and {percentile(lateness, 99):.2f} ms at p99"
            )
            for kind, bound in (("tcp", 0.1), ("dns", 0.5)):
                for percent, target in ((50, None), (99, Target(bound))):
                    errors = {column: percentile(trial.errors_ms(kind), percent) for column, trial in trials.items()}
                    yield Figure(f"{kind.upper()} error, {load}, p{percent}, ms", errors, 3, target, note)
    yield Figure("Download while busy, Mb/s", {column: trial.download_megabits for column, trial in trials.items()}, 0)
