"""Decides which subjects of one test are slow, allowing for how many there are."""

from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from pingless.diagnosis.findings import Evidence, Finding
from pingless.diagnosis.results import Untested
from pingless.statistics.estimates import Estimates, Threshold, rounded
from pingless.statistics.groups import Mask

LEAST_PEERS = 6


class Criteria(NamedTuple):
    threshold: Threshold
    # The chance of any false finding that one test may have, over all of its subjects.
    risk: float
    first_day: date
    last_day: date
    latest_days_only: bool = False


class Verdicts:
    """Tests the `candidates`. One is `found` slow if it is `plausible` and its corrected bound tops the threshold."""

    def __init__(
        self,
        estimates: Estimates,
        criteria: Criteria,
        candidates: Mask,
        plausible: Mask,
        comparable: Mask | bool = True,
    ) -> None:
        self.estimates, self._criteria, self._candidates = estimates, criteria, candidates
        comparable = candidates & comparable
        if estimates.peers is not None:
            comparable &= estimates.peers >= LEAST_PEERS
        # A subject that is too small ever to be found takes no share of the risk (Tarone's correction).
        least_risks = np.sort(0.5 ** estimates.devices[comparable])
        shares = criteria.risk / np.arange(1, len(least_risks) + 2)
        able = np.searchsorted(least_risks, shares, "right")
        self.comparisons = int(np.argmax(able <= np.arange(1, len(shares) + 1))) + 1
        self.tail = criteria.risk / self.comparisons

        self._bound = estimates.bounds(self.tail)[0]
        self._threshold = criteria.threshold.above(estimates.expected)
        self.tested = comparable & ~np.isnan(self._bound)
        self.found = self.tested & plausible & (self._bound > self._threshold)
        self._inconclusive = self.tested & plausible & (estimates.excess > self._threshold)

    def finding(self, cause: str, subject: int, measure: str = "connections", **evidence: Any) -> Finding:
        estimates, criteria = self.estimates, self._criteria
        (figures,) = estimates.figures([subject])
        assert figures.low_ms is not None and figures.high_ms is not None
        return Finding(
            cause,
            *self._names(subject),
            figures.excess_ms,
            figures.low_ms,
            figures.high_ms,
            figures.devices,
            Evidence(
                measure,
                criteria.first_day,
                criteria.last_day,
                figures.expected_ms,
                rounded(self._bound[subject]),
                self.comparisons,
                rounded(self._threshold[subject]),
                None if estimates.peers is None else int(estimates.peers[subject]),
                criteria.latest_days_only,
                estimates.name("country", subject),
                estimates.name("network", subject),
                **evidence,
            ),
            country=estimates.name("country", subject),
            network=estimates.name("network", subject),
        )

    def untested(self, test: str) -> Iterator[Untested]:
        present = self.estimates.present
        too_few = 0.5**present > self.tail
        for subject in np.flatnonzero(self._candidates & ~self.tested | self._inconclusive & ~self.found).tolist():
            reason = (
                "inconclusive" if self.tested[subject] else "few_devices" if too_few[subject] else "nothing_to_compare"
            )
            yield Untested(test, *self._names(subject), int(present[subject]), reason)

    def cleared(self) -> Iterator[tuple[str | None, str | None, str | None]]:
        return map(self._names, np.flatnonzero(self.tested & ~self.found & ~self._inconclusive).tolist())

    def _names(self, subject: int) -> tuple[str | None, str | None, str | None]:
        estimates = self.estimates
        has_hosting = bool({"site", "hosting"} & set(estimates.keys))
        hosting = estimates.cells.name("hosting", estimates.subjects.row[subject]) if has_hosting else None
        return estimates.name("isp", subject), hosting, estimates.name("domain", subject)
