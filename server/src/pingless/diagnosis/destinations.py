"""Compares each hosting network and domain with the same devices' other destinations."""

import numpy as np

from pingless.statistics.cells import DESTINATION, UNIT, Cells
from pingless.statistics.estimates import Contrast, Estimates, Parts, Threshold
from pingless.statistics.groups import Floats, Groups, Mask, grouped, only, others_medians


class Destinations:
    """Estimates each destination's excess within each device and link, so a slow device, ISP or country cancels out."""

    def __init__(self, cells: Cells, slow_route: Mask, threshold: Threshold) -> None:
        self._cells = cells
        self._units_sites = cells.by(*UNIT, "site")
        self._sites = cells.take(self._units_sites.row)
        # Only glaring outliers leave the baseline, or each removal would make the next farthest look slow.
        glaring = Threshold(2 * threshold.ms, 2 * threshold.fraction)

        excluded = slow_route
        for _ in range(2):
            domains = Estimates(self._between_destinations(excluded), *DESTINATION)
            excluded = excluded | domains.looks_slow(glaring)[domains.subjects.of]
        by_site = self._between_sites(excluded)
        self.hostings = hostings = Estimates(by_site, "site")
        self.hostings_by_domain = Parts(hostings, by_site, "domain")
        self.hostings_by_isp = Parts(hostings, by_site, "isp")
        self.hosting_is_broad = self.hostings_by_domain.mostly_slow(threshold)
        self.hosting_is_broad &= self.hostings_by_isp.mostly_slow(threshold)
        self.slow_site = (hostings.looks_slow(threshold) & self.hosting_is_broad)[hostings.subjects.of]

        outright = self._between_destinations(excluded).where(~slow_route)
        self.domains_outright = Estimates(outright, *DESTINATION)
        offsets, widening = self._rest_of_hosting(self.domains_outright)
        offset = offsets[self.domains_outright.subjects.of]
        beyond = Contrast(cells, outright.excess - offset, outright.expected + offset)
        self.domains = Estimates(beyond, *DESTINATION)
        self.domains.widening = widening
        self.domains_by_isp = Parts(self.domains, beyond, "isp")

    def _between_sites(self, excluded: Mask) -> Contrast:
        rows = np.arange(self._units_sites.size)
        medians = self._units_sites.medians(only(self._cells.ms, ~excluded))
        elsewhere, _ = others_medians(self._sites.by(*UNIT), Groups(rows, rows), medians)
        return self._against(elsewhere[self._units_sites.of])

    def _between_destinations(self, excluded: Mask) -> Contrast:
        destinations = self._cells.by(*UNIT, *DESTINATION)
        elsewhere, _ = others_medians(self._cells.by(*UNIT), destinations, only(self._cells.ms, ~excluded))
        return self._against(elsewhere[destinations.of])

    def _against(self, expected: Floats) -> Contrast:
        return Contrast(self._cells, self._cells.ms - expected, expected)

    def _rest_of_hosting(self, domains: Estimates) -> tuple[Floats, Floats]:
        """For each domain, the median excess of the others at its site, or 0, and how much that widens its bounds."""
        ballots = np.clip(domains.devices, 1, 5)
        voter, first = np.repeat(np.arange(len(ballots)), ballots), np.cumsum(ballots) - ballots
        sites = grouped(self._cells["site"][domains.subjects.row])
        usual, votes = others_medians(Groups(sites.of[voter], sites.row), Groups(voter, first), domains.excess[voter])
        # The variance of a weighted mean of the others, in units of one device's. A median's is half as much again.
        own = (domains.devices > 0) * ballots**2 / np.maximum(domains.devices, 1)
        variance = 1.5 * (sites.total(own)[sites.of] - own) / np.maximum(votes, 1) ** 2
        return np.nan_to_num(usual), np.sqrt(1 + domains.devices * variance)
