"""How far recorded TLS and QUIC times are from a packet capture of the same handshakes."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.agent.accuracy import COLUMNS, percentile
from bench.agent.capture import capture_frames
from bench.agent.contenders import DIRECT
from bench.agent.encrypted_app import PROTOCOLS
from bench.agent.encrypted_capture import Times, read_handshakes
from bench.agent.load import PACED_PORT, load_server
from bench.report import Figure, Settings, Target
from labnet.namespaces import DEVICE
from labnet.programs import Agent
from labnet.quic_server import quic_servers
from labnet.topology import LabError, load_topology


@dataclass(frozen=True)
class _Trial:
    captured: dict[str, Times]
    reported: dict[str, Times]
    download_megabits: float

    def errors_ms(self, prefix: str, stage: int) -> list[float]:
        """A missing time is as wrong as the whole time."""
        names = [name for name in self.captured if name.startswith(prefix)]
        return [abs(self.reported.get(name, (0, 0))[stage] - self.captured[name][stage]) for name in names]


def _trial(contender: str, count: int, load: str) -> _Trial:
    command = (sys.executable, "-m", "bench.agent.encrypted_app", str(count), load)
    with capture_frames(PACED_PORT) as frames, tempfile.TemporaryDirectory() as state:
        if contender == DIRECT:
            output = json.loads(DEVICE.run(*command))
            reported = output["times_ms"]
        else:
            measured = Agent(Path(state)).run(*command, timeout=600).checked()
            output = json.loads(measured.stdout)
            reported = {
                record.get("domain"): (
                    record.get("rtt_ms" if record["kind"] == "quic" else "tls_first_byte_ms", 0),
                    record.get("tls_handshake_ms", 0),
                )
                for record in measured.records
            }
    captured = read_handshakes(frames)
    if captured.keys() != output["times_ms"].keys():
        raise LabError(f"the capture has {len(captured)} handshakes, but the app made {len(output['times_ms'])}")
    return _Trial(captured, reported, output["download_megabits"])


def encrypted(settings: Settings) -> Iterator[Figure]:
    near, count = load_topology()["near"], settings.handshakes // 2
    note = f"{count:,} full handshakes of each protocol, idle and busy, on the {near.rtt_ms} ms path"
    with load_server(near.server.ipv4), quic_servers(near.server.ipv4, near.server.ipv6):
        for load in ("idle", "busy"):
            trials = {column: _trial(contender, count, load) for contender, column in COLUMNS.items()}
            for prefix, protocol in PROTOCOLS.items():
                for stage, name in enumerate(("first answer" if prefix == "quic" else "first byte", "handshake")):
                    for percent, target in ((50, None), (99, Target(0.5))):
                        errors = {
                            column: percentile(trial.errors_ms(prefix, stage), percent)
                            for column, trial in trials.items()
                        }
                        yield Figure(f"{protocol} {name} error, {load}, p{percent}, ms", errors, 3, target, note)
    yield Figure("Download while busy, Mb/s", {column: trial.download_megabits for column, trial in trials.items()}, 0)
