"""The seeds of the published figures, and the targets that several share."""

from collections.abc import Sequence
from statistics import mean

from bench.server.frame import PINGLESS, Figure, Target

FOUND = Target(90, at_least=True)
COVERED = Target(93, at_least=True)
FALSE = Target(5)

# Lower seeds are for tests and for tuning, so that the diagnosis is not fitted to the studies that judge it.
# A figure whose studies have led to a fix moves on by a thousand.
FIRST_SEED = 6000


def percent(outcomes: Sequence[bool]) -> float:
    return 100 * mean(outcomes or [False])


def share(name: str, outcomes: Sequence[bool], target: Target | None = None) -> Figure:
    return Figure(f"{name}, of {len(outcomes)} (%)", {PINGLESS: percent(outcomes)}, 1, target)
