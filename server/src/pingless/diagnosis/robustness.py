"""Says how far a finding depends on devices that could be made up."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pingless.diagnosis.findings import Finding
from pingless.diagnosis.verdicts import Verdict, measured
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Yardsticks
from pingless.statistics.attempts import Attempts
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Ints, only


class Robustness:
    """A finding has passed the search's strict tests. What is left of it must pass only one, at 95%."""

    def __init__(self, attempts: Attempts, attested: Mapping[int, bool]) -> None:
        """`attested` lists the volunteers' devices. All others are the operator's own."""
        listed = [attested.get(device) for device in attempts.device_ids.tolist()]
        self._is_attested, self._is_unattested = (
            np.array([each is grade for each in listed]) for grade in (True, False)
        )
        self._without_unattested: dict[Yardsticks, Yardsticks] = {}

    def added_to(self, finding: Finding, yardsticks: Yardsticks, verdict: Verdict) -> Finding:
        estimates = verdict.estimates
        compared = np.flatnonzero(~np.isnan(estimates.device_excess))
        worst_first = compared[np.argsort(-estimates.device_excess[compared], kind="stable")]
        devices = estimates.cells["device"][estimates.members.row][worst_first]
        has_volunteers = (self._is_attested | self._is_unattested)[devices].any()
        return replace(
            finding,
            attested_devices=int(self._is_attested[devices].sum()),
            holds_on_attested=self._holds_on_attested(yardsticks, verdict) if has_volunteers else None,
            devices_to_overturn=_to_overturn(verdict, devices),
        )

    def _holds_on_attested(self, yardsticks: Yardsticks, verdict: Verdict) -> bool:
        if not self._is_unattested.any():
            return True
        trial = verdict.trial.where(~self._is_unattested[verdict.trial.column("device")])
        if not trial.inside.any():
            return False
        if verdict.peers is None:
            return _shows(verdict, trial.estimates())
        # False peers that look fast accuse an ISP as well as false subscribers that look slow.
        if yardsticks not in self._without_unattested:
            hidden = yardsticks.proxied | self._is_unattested[yardsticks.attempts.cells["device"]]
            self._without_unattested[yardsticks] = Yardsticks(yardsticks.symptom, yardsticks.usual, hidden)
        others = self._without_unattested[yardsticks]
        if not (again := others.trial(replace(trial.scope, window=None), trial.rows)):
            return False
        rest = measured(others, again)
        return rest.has_peers and _shows(verdict, rest.estimates)


def _to_overturn(verdict: Verdict, worst_first: Ints) -> int:
    """The fewest devices without which the rest would not show the trouble. Half of the peers set the yardstick."""
    contrast = verdict.estimates.contrast

    def falls(without: int) -> bool:
        is_kept = ~np.isin(contrast.cells["device"], worst_first[:without])
        rest = Estimates(contrast._replace(excess=only(contrast.excess, is_kept)))
        rest.widening = verdict.estimates.widening
        return not _shows(verdict, rest)

    own = bisect_left(range(len(worst_first)), True, 1, key=falls)
    return min(own, (verdict.peers + 1) // 2) if verdict.peers else own


def _shows(verdict: Verdict, estimates: Estimates) -> bool:
    """Whether enough devices have an excess above the threshold, with an interval above zero."""
    if estimates.devices[0] < LEAST_DEVICES:
        return False
    least = verdict.trial.least_excess(estimates.expected)[0]
    return bool(estimates.excess[0] > least and estimates.bounds()[0][0] > 0)
