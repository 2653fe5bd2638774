"""A plain study before it is drawn, to which troubles and decoys add their effects."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bench.server.plain_effects import Effect, Trait
from bench.server.plain_studies import AGENT_COLUMNS, LIFELIKE, plain_study

DEVICES, ATTEMPTS = 30, 100

# What a CSV file from another tool might have.
_FEW_COLUMNS = ("time", "device", "kind", "domain", "hosting", "network", "isp", "resolver", "outcome", "rtt_ms")

_T = TypeVar("_T")


class Plan:
    """One ISP, `isp`, has 30 devices, and two to four others have 15 to 60. Every device makes 100 attempts."""

    def __init__(self, name: str, seed: int) -> None:
        self.random = random = np.random.default_rng([seed, *name.encode()])
        self.isps: list[int] = random.integers(15, 61, self.between(3, 5)).tolist()
        place = self.between(0, len(self.isps) - 1)
        self.isps[place], self.isp = DEVICES, f"I{place}"
        self.hosting = f"H{self.between(0, 3)}"
        self.domain = f"d{self.between(0, 2)}.{self.hosting.lower()}.test"
        self.days = self.one_of((14, 21, 28))
        self.options: dict[str, Any] = {"habits": LIFELIKE, "spread_ms": 10 * (seed % 2)}
        self.effects: list[Effect] = [Trait({}, {"attempts": ATTEMPTS})]
        # A third of the studies have only a few columns, and those in `needed`. Their times are whole milliseconds.
        self.is_imported = seed % 3 == 2
        self.needed: set[str] = set()

    def between(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most + 1))

    def one_of(self, choices: Sequence[_T]) -> _T:
        return choices[self.between(0, len(choices) - 1)]

    def add(self, *effects: Effect, needs: Sequence[str] = ()) -> None:
        self.effects += effects
        self.needed.update(needs)

    def add_isp(self, devices: int, **traits: object) -> str:
        name = f"I{len(self.isps)}"
        self.isps.append(devices)
        self.add(Trait({"isp": name}, traits))
        return name

    def rows(self) -> pd.DataFrame:
        kept = {*_FEW_COLUMNS, *self.needed, "session_id"} if self.is_imported else AGENT_COLUMNS
        columns = [name for name in AGENT_COLUMNS if name in kept]
        seed = self.between(0, 2**31)
        rows = plain_study(seed, self.isps, self.effects, days=self.days, columns=columns, **self.options)
        return rows.round({"rtt_ms": 0}) if self.is_imported else rows
