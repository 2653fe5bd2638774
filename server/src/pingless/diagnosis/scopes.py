"""A scope is a subject and an extent: the attempts that a trouble may be confined to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from pingless.statistics.attempt_columns import LOTS
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import DNS
from pingless.statistics.groups import Ints, Mask

# Beyond this, more attempts of one device hardly sharpen an estimate that is made over devices.
_ENOUGH_ATTEMPTS = 60_000
_ENOUGH_OF_A_DEVICE = 50
# The keys that differ within a cell.
_OF_ATTEMPTS = ("domain", "app")
# An hour beyond all data.
_FAR = 1 << 30

# A scope's keys, and whether it has a window and local hours.
Shape = tuple[frozenset[str], bool, bool]


class Window(NamedTuple):
    """From the start of one hour since 1970 to the start of another. None stands for the data's own start or end."""

    start: int | None
    end: int | None

    def holds(self, hours: Ints) -> Mask:
        first, last = -_FAR if self.start is None else self.start, _FAR if self.end is None else self.end
        return np.asarray((hours >= first) & (hours < last))

    def bounds(self, attempts: Attempts) -> tuple[int, int]:
        first, last = attempts.hours[[0, -1]].tolist()
        return first if self.start is None else self.start, last + 1 if self.end is None else self.end


class Daily(NamedTuple):
    """Some local hours of each day, which may pass midnight."""

    first: int
    length: int

    def holds(self, local_hours: Ints) -> Mask:
        return np.asarray(((np.arange(24) - self.first) % 24 < self.length).take(local_hours))


class Release(NamedTuple):
    """The codes of an app, of a version, of the version before, and of the versions after."""

    app: int
    version: int
    last: int
    later: tuple[int, ...]
    # Whether it is about the time of TLS, and not of the first round trip.
    tls: bool = False


@dataclass(frozen=True)
class Scope:
    """`codes` are values of cells' keys. The attempts with those values are the subject's, and some are `inside`."""

    codes: Mapping[str, int] = field(default_factory=dict)
    window: Window | None = None
    daily: Daily | None = None
    release: Release | None = None
    # A key and a value that the subject's attempts must not have.
    unlike: tuple[str, int] | None = None

    @property
    def has_extent(self) -> bool:
        """Whether its devices have attempts outside it, which can be their baseline."""
        return bool(self.window or self.daily or self.release)

    @property
    def shape(self) -> Shape:
        return frozenset(self.codes), bool(self.window), bool(self.daily)

    def narrowed(self, **codes: int) -> Self:
        return replace(self, codes={**self.codes, **codes})

    def without(self, *keys: str) -> Self:
        return replace(self, codes={key: code for key, code in self.codes.items() if key not in keys})

    def rest(self, key: str) -> Self:
        """The same, but for every other value of this key."""
        return replace(self.without(key), unlike=(key, self.codes[key]))

    def cells(self, attempts: Attempts) -> Mask:
        """The cells that may have the subject's attempts. Only an app answers for other resolvers than the ISP's."""
        cells = attempts.cells
        wanted = np.ones(len(cells), bool) if self.release else cells["foreign"] == 0
        for key, code in self.codes.items():
            wanted &= (cells[key] == code) | (cells["channel"] == DNS) if key == "domain" else cells[key] == code
        if self.unlike and self.unlike[0] not in _OF_ATTEMPTS:
            wanted &= (cells[self.unlike[0]] != self.unlike[1]) & (cells[self.unlike[0]] >= 0)
        return wanted

    def rows(self, attempts: Attempts, among: Ints | None = None) -> Ints:
        """The subject's attempts, inside and outside."""
        cells = self.cells(attempts)
        if self.release and among is None:
            among = attempts.of_app(self.release.app)
        rows = attempts.of_cells(cells) if among is None else among[cells[attempts.cell[among]]]
        if "domain" in self.codes:
            rows = rows[attempts.domain[rows] == self.codes["domain"]]
        if self.unlike and self.unlike[0] in _OF_ATTEMPTS:
            rows = rows[attempts.column(self.unlike[0], rows) != self.unlike[1]]
        return rows

    def inside(self, attempts: Attempts, rows: Ints) -> Mask:
        inside = np.ones(len(rows), bool)
        if self.window:
            inside &= self.window.holds(attempts.hour[rows])
        if self.daily:
            inside &= self.daily.holds(attempts.local_hour[rows])
        if self.release:
            inside &= attempts.app_version[rows] == self.release.version
        return inside

    def outside(self, attempts: Attempts, rows: Ints) -> Mask:
        if self.release:
            return np.asarray(attempts.app_version[rows] == self.release.last)
        return ~self.inside(attempts, rows)


def thinned(attempts: Attempts, rows: Ints) -> Ints:
    """Enough of these attempts. Every device stays, and only heavy users lose any."""
    if len(rows) <= _ENOUGH_ATTEMPTS:
        return rows
    device = attempts.column("device", rows)
    counts = np.bincount(device)
    most = max(_ENOUGH_OF_A_DEVICE, 2 * _ENOUGH_ATTEMPTS / np.count_nonzero(counts))
    return rows[attempts.lot[rows] < (LOTS * most / np.maximum(counts, 1))[device]]
