"""The yardstick of a hosting network or a domain: the same device's other destinations, on the same link."""

from typing import NamedTuple

import numpy as np

from pingless.diagnosis.symptoms import Symptom
from pingless.statistics.cells import DESTINATION, UNIT
from pingless.statistics.estimates import Estimates, Threshold
from pingless.statistics.groups import Floats, Groups, Mask, grouped, only, others_centres, others_medians


class Elsewhere(NamedTuple):
    """What is expected of each cell. A finding must stand against the `outright` figure too."""

    expected: Floats
    outright: Floats


class Destinations:
    """A slow device, ISP or country cancels out. Protocols fail at different rates, so rates keep to one kind."""

    def __init__(self, symptom: Symptom, usable: Mask, suspect_route: Mask) -> None:
        self._symptom, self._cells, self._usable = symptom, symptom.attempts.cells, usable
        self._unit = UNIT if symptom.is_time else (*UNIT, "kind")
        # Only glaring outliers leave the yardstick, or each removal would make the next farthest look slow.
        glaring = Threshold(2 * symptom.threshold.amount, 2 * symptom.threshold.fraction)
        kept = usable & ~suspect_route
        elsewhere = self._between_destinations(kept)
        for _ in range(2):
            domains = Estimates(symptom.against(elsewhere), *DESTINATION)
            bad = domains.looks_bad(glaring) & (symptom.is_time | (domains.devices >= 6))
            if not (kept & bad[domains.subjects.of]).any():
                break
            kept &= ~bad[domains.subjects.of]
            elsewhere = self._between_destinations(kept)

        other_sites = self._between_sites(kept)
        self.of_hostings = Elsewhere(other_sites, other_sites)
        offsets = self._rest_of_hosting(only(elsewhere, ~suspect_route)) if symptom.is_time else 0
        self.of_domains = Elsewhere(elsewhere + offsets, elsewhere)

    def _between_destinations(self, kept: Mask) -> Floats:
        destinations, values = self._cells.by(*self._unit, *DESTINATION), only(self._symptom.of_cells, kept)
        elsewhere, _ = others_centres(self._cells.by(*self._unit), destinations, values, self._symptom.weights)
        return only(elsewhere[destinations.of], self._usable)

    def _between_sites(self, kept: Mask) -> Floats:
        """Each other site's time counts once, however many domains it has."""
        sites, weights = self._cells.by(*self._unit, "site"), self._symptom.weights
        centres, each = sites.centres(only(self._symptom.of_cells, kept), weights), np.arange(sites.size)
        units, totals = (
            sites.within(self._cells.by(*self._unit)),
            None if weights is None else sites.total(weights * kept),
        )
        elsewhere, _ = others_centres(units, Groups(each, each), centres, totals)
        return only(elsewhere[sites.of], self._usable)

    def _rest_of_hosting(self, elsewhere: Floats) -> Floats:
        """For each cell, the median excess of the other domains at its site, or 0. None has over five votes."""
        domains = Estimates(self._symptom.against(elsewhere), *DESTINATION)
        ballots = np.clip(domains.devices, 1, 5)
        voter, first = np.repeat(np.arange(len(ballots)), ballots), np.cumsum(ballots) - ballots
        sites = grouped(domains.code("site"))
        usual, _ = others_medians(Groups(sites.of[voter], sites.row), Groups(voter, first), domains.excess[voter])
        return np.nan_to_num(usual)[domains.subjects.of]
