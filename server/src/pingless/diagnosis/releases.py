"""Pairs each version of an app with the one before, on the devices that ran both."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from pingless.diagnosis import budget, narrowing
from pingless.diagnosis.budget import Risk
from pingless.diagnosis.extents import Timeline
from pingless.diagnosis.scopes import Release, Scope
from pingless.diagnosis.screening import Lead
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Trial, Yardsticks
from pingless.statistics.attempt_columns import LOTS
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import Cells
from pingless.statistics.estimates import Contrast, Estimates
from pingless.statistics.groups import grouped, only, ratio

# Screening reads about this many attempts of a popular app.
_ENOUGH_OF_AN_APP = 6000
_NUMBERED = re.compile(r"v?(\d{1,18}(?:\.\d{1,18})*)(?![\da-z])", re.IGNORECASE)


class Releases:
    """`members` has a row for each version of each app on each device, for connections and for DNS."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        rows = np.flatnonzero((attempts.app_version >= 0) & (attempts.app >= 0))
        counts = np.bincount(attempts.app[rows])
        kept = np.where(counts >= 2 * LEAST_DEVICES, LOTS * _ENOUGH_OF_AN_APP / np.maximum(counts, 1), 0)
        self._rows = rows = rows[attempts.lot[rows] < kept[attempts.app[rows]]]
        keys = {"app": attempts.app[rows], "app_version": attempts.app_version[rows]}
        keys |= {key: attempts.column(key, rows) for key in ("channel", "device")}
        self._groups = groups = grouped(*keys.values(), in_order=True)
        self.members = Cells(
            {key: each[groups.row] for key, each in keys.items()}, attempts.names, np.zeros(groups.size)
        )

        versions = self.members.by("app", "app_version")
        self.of_version = self._in_sequence()
        last = np.full(versions.size, -1)
        last[list(self.of_version)] = [release.last for release in self.of_version.values()]
        columns = [self.members[key] for key in ("app", "channel", "device")]
        both = grouped(
            *(np.tile(each, 2) for each in columns), np.append(self.members["app_version"], last[versions.of])
        )
        member = np.full(both.size, -1)
        member[both.of[: groups.size]] = np.arange(groups.size)
        # For each member, the same device's on the version before, or -1.
        self._before = member[both.of[groups.size :]]

    def estimates(self, yardsticks: Yardsticks) -> Estimates:
        """Each release's rough excess, by channel. The destinations' typical times are taken off first."""
        symptom, rows, groups = yardsticks.symptom, self._rows, self._groups
        counts = groups.total(symptom.known[rows])
        if symptom.is_time:
            typical = np.nan_to_num(yardsticks.usual.typical)[self._attempts.cell[rows]]
            values = groups.medians(symptom.values[rows] - typical)
            level = groups.total(typical) / np.bincount(groups.of)
        else:
            values, level = ratio(groups.total(symptom.values[rows] == 1), counts), np.zeros(groups.size)
        before = only(values[self._before], self._before >= 0)
        contrast = Contrast(self.members, values - before, level + before, None if symptom.is_time else counts)
        return Estimates(contrast, "app", "app_version", "channel")

    def leads(self, estimates: Estimates, yardsticks: Yardsticks, *, tls: bool) -> Iterator[Lead]:
        symptom, able = yardsticks.symptom, estimates.devices >= LEAST_DEVICES
        least = symptom.threshold.amount / 2
        is_sure = estimates.bounds()[0] > 0 if symptom.is_time else estimates.excess > 3 * estimates.standard_error
        count = max(1, int(able.sum()))
        risk = Risk(budget.risk_of("release", symptom.name) / (1 + symptom.is_time) / count, count)
        for each in np.flatnonzero(able & is_sure & (estimates.excess > least)).tolist():
            member = estimates.subjects.row[each]
            release = self.of_version[int(self.members.by("app", "app_version").of[member])]._replace(tls=tls)
            channel = int(self.members["channel"][member])
            score = estimates.excess[each] * estimates.devices[each]
            yield Lead(channel, score, Scope({"channel": channel}, release=release), risk)

    def _in_sequence(self) -> dict[int, Release]:
        """Orders each app's common versions by their numbers, or else by when they were used."""
        members, names = self.members, self._attempts.names["app_version"]
        versions = members.by("app", "app_version")
        devices = members.by("app", "app_version", "device").within(versions)
        of_rows = versions.of[self._groups.of]
        hours = np.bincount(of_rows, self._attempts.hour[self._rows]) / np.bincount(of_rows)
        app, version = (members[key][versions.row].tolist() for key in ("app", "app_version"))
        numbers = [tuple(map(int, found[1].split("."))) if (found := _NUMBERED.match(each)) else () for each in names]

        releases: dict[int, Release] = {}
        common = np.flatnonzero(np.bincount(devices.of) >= LEAST_DEVICES).tolist()
        for code, group in groupby(common, app.__getitem__):
            own = sorted(group, key=hours.__getitem__)
            if all(numbers[version[each]] for each in own):
                own.sort(key=lambda each: numbers[version[each]])
            codes = [version[each] for each in own]
            releases |= {
                own[n]: Release(code, codes[n], codes[n - 1], tuple(codes[n + 1 :])) for n in range(1, len(own))
            }
        return releases


def version_over_date(trial: Trial) -> float:
    """By how many nats the version explains a trouble better than any run of hours does.

    Devices update at different times. If the trouble came to all of them at once instead, the release is not the cause.
    Nor is it if the trouble is only on one network.
    """
    if (parts := narrowing.by_name(trial)) and {"isp", "country", "network"} & parts.scopes[0].codes.keys():
        return -np.inf
    attempts = trial.symptom.attempts
    timeline = Timeline(attempts, trial.rows, trial.hits()[0])
    by_date = [timeline.gain(each.holds(attempts.hour[trial.rows]).astype(float)) for each in timeline.windows()]
    return timeline.gain(trial.inside.astype(float)) - max(by_date, default=0)
