"""How far `diagnose` can be trusted. Every study is seeded, so the figures are the same on any machine."""

from collections.abc import Iterator

from bench.server.calibration import kinds, simulations, watching
from bench.server.calibration.shares import FIRST_SEED
from bench.server.frame import Figure, Run


def calibration(run: Run) -> Iterator[Figure]:
    def some(count: int, first: int = FIRST_SEED) -> range:
        return range(first, first + (max(count // 10, 1) if run.quick else count))

    yield from kinds.found(some(20))
    yield kinds.false_findings(some(100, FIRST_SEED + 1000))
    yield simulations.false_findings(some(40))
    yield from simulations.seven_delays(some(20, FIRST_SEED + 1000))
    yield from simulations.every_trouble(some(5))
    for excess_ms in (50, 100):
        yield from simulations.power(some(15), excess_ms)
    yield from watching.doubling(some(20))
    yield watching.late_uploads(some(10))
    yield watching.false_incidents(some(1), every_hours=24 if run.quick else 3)
