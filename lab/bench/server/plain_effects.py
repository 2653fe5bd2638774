"""What can be done to the volunteers or the attempts of a plain study.

An effect's `rows` gives a value, or a collection of values, for some columns. Beside a record's own, these can choose:

- for volunteers and attempts, `member` (a device's number within its ISP) and `lot` (its place in a random order);
- for attempts, `day` and `hour` (both from the study's start), `local_hour`, and `luck` (random, from 0 to 99).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Rows = Mapping[str, object]

# The times that each stage holds up.
_STAGES = {
    "path": ["rtt_ms", "tls_first_byte_ms", "tls_handshake_ms"],
    "server": ["tls_first_byte_ms", "tls_handshake_ms"],
    "client": ["tls_handshake_ms"],
}


def chosen(frame: pd.DataFrame, rows: Rows) -> np.ndarray:
    mask = np.ones(len(frame), bool)
    for column, value in rows.items():
        mask &= frame[column].isin(value if isinstance(value, range | list | tuple) else [value]).to_numpy()
    return mask


class Mark(NamedTuple):
    """Sets columns of the attempts."""

    rows: Rows
    values: Mapping[str, Any]

    def apply(self, frame: pd.DataFrame, _random: np.random.Generator) -> None:
        mask = chosen(frame, self.rows)
        for column, value in self.values.items():
            frame.loc[mask, column] = value


class Trait(Mark):
    """Sets columns of the volunteers, before their attempts are drawn."""


class Delay(NamedTuple):
    """Multiplies times, and then adds to them."""

    rows: Rows
    ms: float = 0
    factor: float = 1
    days: range | None = None
    stage: str = "path"

    def apply(self, frame: pd.DataFrame, _random: np.random.Generator) -> None:
        mask = chosen(frame, self.rows if self.days is None else {**self.rows, "day": self.days})
        for column in _STAGES[self.stage]:
            frame[column] = np.where(mask, frame[column] * self.factor + self.ms, frame[column])


class Mishap(NamedTuple):
    """Befalls a share of the attempts. It is an outcome, `resent`, or `stalled` for 400 to 1,500 ms."""

    rows: Rows
    what: str
    share: float

    def apply(self, frame: pd.DataFrame, random: np.random.Generator) -> None:
        mask = chosen(frame, self.rows) & (random.random(len(frame)) < self.share)
        if self.what == "stalled":
            frame["rtt_ms"] += mask * random.uniform(400, 1500, len(frame))
        elif self.what == "resent":
            frame["resent"] |= mask
        else:
            frame.loc[mask, "outcome"] = self.what


class SynProxy(NamedTuple):
    """Accepts TCP connections just past the first hop."""

    rows: Rows

    def apply(self, frame: pd.DataFrame, _random: np.random.Generator) -> None:
        mask = chosen(frame, {**self.rows, "kind": "tcp"})
        frame["rtt_ms"] *= np.where(mask, frame["first_hop_share"], 1)


class Busy(NamedTuple):
    """A share of the attempts begins during a download or an upload of their own device, and most others while idle.

    The busy ones meet a queue that varies about `ms`, and `mishaps` of them are sent again, and as many time out.
    """

    rows: Rows
    share: float
    ms: float
    mishaps: float = 0

    def apply(self, frame: pd.DataFrame, random: np.random.Generator) -> None:
        size, mask = len(frame), chosen(frame, self.rows)
        # A transfer outlasts a visit, so a visit's attempts are alike.
        heavy = mask & (frame["luck"] >= 100 * (1 - self.share))
        frame.loc[mask, "load"] = np.where(frame["luck"] < 15, "light", "idle")[mask]
        frame.loc[heavy, "load"] = "heavy"
        frame.loc[heavy, "load_direction"] = np.where(frame["luck"] % 3, "download", "upload")[heavy]
        frame.loc[mask & ~heavy, "load_direction"] = None
        queue = (
            self.ms
            * random.lognormal(0, 0.4, frame["device"].max() + 1)[frame["device"]]
            * random.gamma(6, 1 / 6, size)
        )
        for column in _STAGES["path"]:
            frame[column] += heavy * queue
        for what in ("resent", "timeout"):
            Mishap({**self.rows, "load": "heavy"}, what, self.mishaps).apply(frame, random)


Effect = Mark | Delay | Mishap | SynProxy | Busy
