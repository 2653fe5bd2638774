"""Follows plain studies as their records arrive, and keeps their incidents as a server does."""

from collections.abc import Iterator
from datetime import date, timedelta
from statistics import median

import numpy as np
import pandas as pd
from pingless.diagnosis import Finding, find_incidents
from pingless.incidents import weeks
from pingless.incidents.revising import Incident, revise
from pingless.incidents.stitching import Week, stitch

from bench.server.calibration.decoys import add_some
from bench.server.calibration.judging import hours_in
from bench.server.calibration.plans import Plan
from bench.server.calibration.shares import FOUND, share
from bench.server.calibration.trials import planted
from bench.server.frame import PINGLESS, Figure, Target
from bench.server.plain_effects import Delay, Trait
from bench.server.plain_studies import LIFELIKE, START
from bench.server.scratch_studies import imported

_HOUR = timedelta(hours=1)
# The hours after its start at which a trouble is looked for.
_LOOKS = (1, 2, 3, 4, 6)
_LATE_HOURS = 48


class _Keeper:
    """What `pingless.incidents.refresh` does, with its tables in memory."""

    def __init__(self) -> None:
        # With those that were retracted or merged.
        self.incidents: list[Incident] = []
        self._weeks: dict[date, tuple[str, Week]] = {}

    def refresh(self, rows: pd.DataFrame) -> None:
        with imported(rows) as study:
            for monday, (fingerprint, data_until) in weeks.survey(study).items():
                if monday not in self._weeks or self._weeks[monday][0] != fingerprint:
                    self._weeks[monday] = fingerprint, weeks.examine(study, monday, data_until)
        episodes = stitch(week for _, week in self._weeks.values())
        self.incidents = revise(self.incidents, episodes, ["import"], rows["time"].max().date())


def doubling(seeds: range) -> Iterator[Figure]:
    delays, dated = zip(*map(follow_doubling, seeds), strict=True)
    yield share("A doubling: found within 6 hours", [hours <= _LOOKS[-1] for hours in delays], FOUND)
    yield Figure("A doubling: median delay of finding it (hours)", {PINGLESS: median(delays)}, 1)
    yield share("A doubling: start and end within 2 hours", [hours <= 2 for hours in dated], FOUND)


def follow_doubling(seed: int) -> tuple[float, float]:
    """The hours until it is found, and the larger error of its start and end. Either is infinite for never."""
    plan = Plan("doubling", seed)
    plan.isps, plan.isp, plan.days = [20, 20, 20], "I0", 6
    began = plan.between(84, 107)
    hours = range(began, began + plan.between(8, 24))
    # A phone's 2,000 records come in 14 bursts, so it is heard from in about two hours of five. To save time, the other
    # ISPs' phones make a fifth as many.
    plan.options["habits"] = LIFELIKE._replace(attempts_per_visit=140)
    plan.add(Trait({}, {"attempts": 400 * plan.days}), Trait({"isp": plan.isp}, {"attempts": 2000 * plan.days}))
    plan.add(Delay({"local_hour": range(18, 23)}, factor=1.2), Delay({"isp": plan.isp, "hour": hours}, factor=2))
    rows = plan.rows()

    def found(until: int) -> list[Finding]:
        with imported(rows[rows["time"] < START + until * _HOUR]) as study:
            return [each for each in find_incidents(study) if (each.isp, each.symptom) == (plan.isp, "delay")]

    delay = next((after for after in _LOOKS if found(began + after)), np.inf)
    match found(plan.days * 24):
        case [finding] if finding.began and finding.ended:
            return delay, max(abs(hours_in(finding.began) - hours.start), abs(hours_in(finding.ended) - hours.stop))
    return delay, np.inf


def false_incidents(seeds: range, every_hours: int) -> Figure:
    opened = sum(len(watch_healthy_month(seed, every_hours)) for seed in seeds)
    name = f"False incidents a month, looking every {every_hours} hours, over {30 * len(seeds)} days"
    return Figure(name, {PINGLESS: opened / len(seeds)}, 2, Target(1))


def watch_healthy_month(seed: int, every_hours: int) -> list[Incident]:
    """Every incident that was ever opened. The watch begins after a week of records."""
    plan, keeper = Plan("month", seed), _Keeper()
    plan.days = 37
    plan.add(Trait({}, {"attempts": 10 * plan.days}))
    add_some(plan)
    rows = plan.rows()
    for hour in range(7 * 24, plan.days * 24, every_hours):
        keeper.refresh(rows[rows["time"] < START + hour * _HOUR])
    return keeper.incidents


def late_uploads(seeds: range) -> Figure:
    same = [_summed_up(late) == _summed_up(prompt) != [] for prompt, late in map(upload_late, seeds)]
    return share(f"The same incidents when uploads come {_LATE_HOURS} hours late", same, Target(100, at_least=True))


def upload_late(seed: int) -> tuple[list[Incident], list[Incident]]:
    """The incidents from all records at once, and every one opened while half of all phones upload late."""
    _, truth, rows = planted("full-outage" if seed % 2 else "incident-days", seed)
    assert truth and truth.began and truth.ended
    arrival = rows["time"] + pd.to_timedelta(rows["device"] % 2 * _LATE_HOURS, "h")
    prompt, late = _Keeper(), _Keeper()
    for hour in range(truth.began, truth.ended + _LATE_HOURS + 12, 12):
        late.refresh(rows[arrival < START + hour * _HOUR])
    for keeper in (prompt, late):
        keeper.refresh(rows)
    return prompt.incidents, late.incidents


def _summed_up(incidents: list[Incident]) -> list[tuple[object, ...]]:
    return [(each.status, each.began, each.ended, each.finding) for each in incidents]
