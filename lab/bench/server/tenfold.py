"""`analysis`, `reports` and `importing` with ten times the rows, and how the times grow. It needs 40 GB of disk."""

import math
from collections.abc import Iterator
from dataclasses import replace

from pingless.storage.database import open_database

from bench.server.analysis import figures, measure, usual
from bench.server.default_study import MOPEYE, QUICK, simulated
from bench.server.frame import PINGLESS, Figure, Run, Target
from bench.server.importing import compare
from bench.server.reports import report_figures


def tenfold(run: Run) -> Iterator[Figure]:
    small, scenario = usual(run), QUICK if run.quick else MOPEYE
    rows = scenario.rows
    study = simulated(replace(scenario, rows=10 * rows, devices=10 * scenario.devices), run.folder / "tenfold")
    with open_database(study.data) as database:
        large = measure(run, study, database, rounds=1)
        yield from report_figures(run, study, database)
    yield from figures(large)
    n_log_n = Target(round(10 * math.log(10 * rows) / math.log(rows), 2))
    for before, after in zip(small, large, strict=True):
        growth = {PINGLESS: after.cost.seconds / before.cost.seconds}
        growth |= {peer: seconds / before.peers[peer] for peer, seconds in after.peers.items()}
        yield Figure(
            f"{after.name}, growth", growth, 1, n_log_n, f"Growth is from {rows:,} rows; its bound is n log n."
        )
    yield from compare(run, copies=10, rounds=1)
