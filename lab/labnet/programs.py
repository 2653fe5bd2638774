"""The project's own programs, as `make build` leaves them."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from labnet.namespaces import Command
from labnet.topology import LabError

Record = dict[str, Any]

_BIN = Path(__file__).resolve().parents[2] / "build" / "bin"


def launcher(name: str) -> Path:
    if not (_BIN / name).exists():
        raise LabError(f"{_BIN / name} is missing: run `make build`")
    return _BIN / name


def built(path: str) -> Path:
    """Something that `make test` leaves in build/, such as `tools/clients/bin/go`."""
    if not (_BIN.parent / path).exists():
        raise LabError(f"{_BIN.parent / path} is missing: run `make test`")
    return _BIN.parent / path


def read_records(jsonl: Path) -> list[Record]:
    return [json.loads(line) for line in jsonl.read_text().splitlines()]


@dataclass(frozen=True)
class Measured:
    """What came of one `pingless-agent run`."""

    returncode: int
    stdout: str
    stderr: str
    records: list[Record]

    def checked(self) -> Self:
        if self.returncode != 0:
            raise LabError(f"the measured command ended with status {self.returncode}: {self.stderr.strip()}")
        return self

    def of_kind(self, kind: str) -> list[Record]:
        return [record for record in self.records if record["kind"] == kind]


@dataclass(frozen=True)
class Agent:
    """`pingless-agent` with a state folder of its own."""

    state: Path

    def command(self, subcommand: str, *arguments: str | Path) -> Command:
        return [launcher("pingless-agent"), subcommand, "--state", self.state, *arguments]

    def run(self, *command: str | Path, options: Sequence[str] = (), stdin: str = "", timeout: float = 120) -> Measured:
        """Runs a command through the relay. `options` go to the agent."""
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as jsonl:
            done = subprocess.run(
                self.command("run", "--jsonl", jsonl.name, *options, "--", *command),
                input=stdin,
                capture_output=True,
                text=True,
                timeout=timeout,
                check=False,
            )
            return Measured(done.returncode, done.stdout, done.stderr, read_records(Path(jsonl.name)))
