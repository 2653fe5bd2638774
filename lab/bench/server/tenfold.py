"""The parts `analysis` and `importing` with ten times the rows, and how the times grow. It needs 20 GB of disk."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bench.server.analysis import PLAIN, figures, measure, usual
from bench.server.frame import PINGLESS, Figure, Run, Target
from bench.server.importing import compare


def tenfold(run: Run) -> Iterator[Figure]:
    small = usual(run)
    rows, devices = small.scenario.rows, small.scenario.devices
    large = measure(run, replace(small.scenario, rows=10 * rows, devices=10 * devices), rounds=1)
    yield from figures(large)
    n_log_n = Target(round(10 * math.log(10 * rows) / math.log(rows), 2))
    for name, cost in large.commands.items():
        peer = {PLAIN: large.plain_s / small.plain_s} if name == "summary --by app" else {}
        growth = {PINGLESS: cost.seconds / small.commands[name].seconds} | peer
        yield Figure(f"{name}, growth", growth, 1, n_log_n, f"Growth is from {rows:,} rows; its bound is n log n.")
    yield from compare(run, copies=10, rounds=1)
