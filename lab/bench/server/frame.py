"""What a part of the benchmark is given, and what it yields."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pingless.storage.database import Database, open_database

from bench.agent.contenders import PINGLESS
from bench.report import Figure, Target

__all__ = ["PINGLESS", "PINGLESS_COMMAND", "Figure", "Ratio", "Run", "Target"]

PINGLESS_COMMAND = Path(sys.executable).with_name("pingless")


@dataclass(frozen=True)
class Ratio(Target):
    """A bound on Pingless's figure, as a multiple of the one in the column `peer`."""

    peer: str = ""

    def __str__(self) -> str:
        return f"{super().__str__()}x {self.peer}"

    def verdict(self, values: Mapping[str, float]) -> str:
        if PINGLESS not in values or values.get(self.peer, 0) <= 0:
            return "not compared"
        ratio = values[PINGLESS] / values[self.peer]
        return f"{super().verdict({PINGLESS: ratio})} ({ratio:.2f}x)"


@dataclass(frozen=True)
class Run:
    quick: bool
    folder: Path
    """Removed when the part ends."""

    @contextmanager
    def database(self) -> Iterator[Database]:
        """A new private database."""
        with tempfile.TemporaryDirectory(dir=self.folder) as data, open_database(Path(data)) as database:
            yield database
