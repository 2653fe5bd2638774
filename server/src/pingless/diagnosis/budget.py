"""Shares one chance of a false finding among every question that a diagnosis asks."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pingless.diagnosis.extents import LONGEST_DAILY
from pingless.diagnosis.scopes import Scope, Window
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import CONNECTIONS, DNS
from pingless.statistics.groups import Ints

RISK = 0.05

# Each extent's share, for a delay, for failures, for each other rate, and for each of load's three directions. Tests of
# medians need the most: one device more only halves their risk, whereas it divides that of the other tests by ten or
# more. Failures come next, since few attempts go from one ISP to one domain. The shares leave a tenth for `NARROWING`.
_SHARES = {
    "period": (0.55, 0.135, 0.008, 0.012),
    "share": (0.06, 0.002, 0.002, 0.001),
    "incident": (0.012, 0.02, 0.008, 0.002),
    "local_hours": (0.006, 0.003, 0.003, 0.001),
    "release": (0.015, 0.002, 0.002, 0),
}
# The parts of a subject by one key share this fraction of the subject's risk.
NARROWING = 0.01


class Family(NamedTuple):
    """The subjects that are named by these keys."""

    keys: tuple[str, ...]
    channel: int | None
    # Lower ranks are tried first, so a whole explains its parts.
    rank: int
    # Its shares of the whole period's risk, for a delay and for a rate.
    of_delays: float
    of_rates: float
    # Its share among the families that are searched in time. The others' incidents are found by narrowing these.
    in_time: float = 0
    # The name of the test, if every subject is accounted for in `Diagnosis.examined`.
    test: str | None = None


_PARTS = [("country",), ("network",), ("country", "network")]
FAMILIES = (
    Family(("isp",), CONNECTIONS, 1, 0.2, 0.02, 0.3, "isp"),
    Family(("isp",), DNS, 2, 0.16, 0.02, 0.1, "resolver"),
    Family(("site",), CONNECTIONS, 1, 0.1, 0.02, 0.15, "hosting"),
    Family(("domain",), CONNECTIONS, 3, 0.2, 0.1, 0.15, "domain"),
    Family(("isp", "kind"), CONNECTIONS, 3, 0.02, 0.06),
    Family(("isp", "ip_version"), CONNECTIONS, 3, 0.02, 0.03),
    Family(("isp", "site"), CONNECTIONS, 3, 0.18, 0.05, test="peering"),
    Family(("isp", "domain"), CONNECTIONS, 3, 0.03, 0.65),
    *(Family(("isp", *keys), CONNECTIONS, 3, 0.01, 0.005) for keys in _PARTS),
    *(Family(("isp", *keys), DNS, 4, 0.005, 0.003) for keys in _PARTS),
    Family(("site", "country"), CONNECTIONS, 3, 0.03, 0.011),
    *(Family(("site", key), CONNECTIONS, 3, 0.005, 0.005) for key in ("kind", "ip_version")),
    Family(("domain", "country"), CONNECTIONS, 3, 0.005, 0.005),
)
# An outage stops DNS and connections alike, and is clearest in both together. Their times are not comparable.
OUTAGES = Family(("isp",), None, 0, 0, 0, 0.3)
# A queue is the same to every destination.
_OF_LOAD = (
    Family(("isp",), CONNECTIONS, 1, 0.85, 0, 1, "isp"),
    *(Family(("isp", *keys), CONNECTIONS, 3, 0.05, 0) for keys in _PARTS),
)


def families_of(symptom: str) -> tuple[Family, ...]:
    return _OF_LOAD if symptom == "load" else FAMILIES


def risk_of(extent: str, symptom: str) -> float:
    return RISK * _SHARES[extent][{"delay": 0, "failures": 1, "load": 3}.get(symptom, 2)]


class Risk(NamedTuple):
    """The chance of a false finding that a subject may have, and among how many subjects that was shared out."""

    chance: float
    comparisons: int
    # Whether a test of a wider scope has already shown that the trouble is no chance.
    is_settled: bool = False
    # A test of medians uses only a part of the level that it is given, so it is given this many times the chance.
    slack: float = 1

    @property
    def level(self) -> float:
        return self.chance * self.slack


def among_medians(devices: Ints, risk: float) -> Risk:
    """Shares a risk among tests of medians, of subjects with these numbers of devices."""
    count = _comparisons(devices, risk)
    return Risk(risk / count, count, slack=_highest_level(devices, risk) / (risk / count))


def _highest_level(devices: Ints, risk: float) -> float:
    """The highest level at which these tests' true chances of a false finding add up to no more than the risk.

    As the level rises, a sign test's true chance rises in steps, one for each further device that may disagree.
    """
    levels, steps = [np.array([risk])], [np.array([np.inf])]
    for size, subjects in zip(*np.unique(devices[devices > 0], return_counts=True), strict=True):
        # The steps beyond 8 standard deviations are tiny, and are taken as one.
        tails = special.bdtr(np.arange(max(0, int(size / 2 - 4 * math.sqrt(size))), size // 2), int(size), 0.5)
        levels.append(tails)
        steps.append(subjects * np.diff(tails, prepend=0))
    level, step = np.concatenate(levels), np.concatenate(steps)
    order = np.argsort(level)
    first_too_high = level[order][np.argmax(np.cumsum(step[order]) > risk)]
    return float(first_too_high) * (1 - 1e-6)


def _comparisons(devices: Ints, risk: float) -> int:
    """How many of these subjects share a risk in tests of medians. One too small to be found takes none (Tarone)."""
    least_risks = np.sort(0.5 ** devices.astype(float))
    shares = risk / np.arange(1, len(least_risks) + 2)
    able = np.searchsorted(least_risks, shares, "right")
    return int(np.argmax(able <= np.arange(1, len(shares) + 1))) + 1


def on_grid(scope: Scope, attempts: Attempts) -> tuple[Window | None, float]:
    """The window that is tested for a scope's own, and the number of such extents that a subject is searched for.

    A window is tested with its edges rounded to about a quarter of its length. Windows that differ by less are nearly
    the same question, and need not each be paid for.
    """
    extents = 24.0 * LONGEST_DAILY if scope.daily else 1.0
    if not scope.window:
        return None, extents
    start, end = scope.window.bounds(attempts)
    step = 1 << max(0, (end - start).bit_length() - 3)
    start, end = ((edge + step // 2) // step * step for edge in (start, end))
    places, lengths = len(np.unique(attempts.hours // step)), 7 if step == 1 else 5
    scales = max(1, math.log2(len(attempts.hours)) - 1)
    return Window(scope.window.start and start, scope.window.end and end), extents * places * lengths * scales
