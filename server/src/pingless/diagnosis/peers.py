"""Compares each ISP with the others, on the same link and to the same destination."""

import numpy as np
from scipy import sparse

from pingless.statistics.cells import STRATUM, UNIT, Cells
from pingless.statistics.estimates import Contrast, Estimates, Parts, Threshold
from pingless.statistics.groups import Floats, Groups, Mask, only, others_medians

# An ISP is tested whole, and then in each country and on each sort of network.
SCOPES = (("isp",), ("isp", "country", "network"))

# With three devices, no single one is the median.
_LEAST_IN_STRATUM = 3
_LEAST_FOR_INTERVAL = 6
_SCREENINGS = 2


class Peers:
    """Builds each ISP's baseline from the other ISPs, leaving out slow ones so that one cannot hide another.

    The ISPs first vote on the usual time, with at most three votes each, and those that look slow by that are
    `suspect`. The baseline is then the remaining devices of other ISPs. Contrasts have a cell for each unit and site,
    so that a site with many domains counts once.
    """

    def __init__(self, cells: Cells, threshold: Threshold) -> None:
        self._cells, self._threshold = cells, threshold
        self._strata, self._members = cells.by(*STRATUM), cells.by(*STRATUM, "isp")
        self._units_sites = cells.by(*UNIT, "site")
        self.sites = cells.take(self._units_sites.row)
        self._named = cells.comparable

        self.suspect = np.zeros(len(self.sites.ms), bool)
        voted = self._voted()
        for _ in range(_SCREENINGS):
            if not (more := self._slow_isps(voted) & ~self.suspect).any():
                break
            self.suspect |= more
            voted = self._voted()
        self.suspect_route = self._slow_routes(voted) & ~self.suspect

        self._is_peer = self._named & ~self.of_cells(self.suspect | self.suspect_route)
        expected = self._pooled(self._is_peer)
        self.against_healthy = self._contrast(expected)
        # An ISP that is not suspect is still tested if all the others are: it is compared with them.
        alone = np.isnan(expected) & self._is_peer
        self.contrast = self._contrast(np.where(alone, self._pooled(self._named), expected))

    def of_cells(self, of_sites: Mask) -> Mask:
        return of_sites[self._units_sites.of]

    def estimates(self, contrast: Contrast, *keys: str) -> Estimates:
        """Estimates with bounds widened for the baseline's uncertainty, as if its devices scatter as the subject's."""
        estimates = Estimates(contrast, *keys)
        cells, strata, subjects = self._cells, self._strata, estimates.subjects
        subject = subjects.of[self._units_sites.of]
        used = self.of_cells(~np.isnan(contrast.excess)) & (estimates.devices >= _LEAST_FOR_INTERVAL)[subject]
        # A suspect is compared only with ISPs that are not suspect.
        has_suspect = subjects.total(self.suspect | self.suspect_route) > 0
        estimates.peers = np.zeros(subjects.size, int)
        concentration = np.zeros(subjects.size)
        for wanted, is_peer in ((has_suspect, self._is_peer), (~has_suspect, self._named)):
            own = used & wanted[subject]
            owner = contrast.cells["isp"][subjects.row]
            peers = cells.take(is_peer).by("device", "isp")
            others = np.bincount(strata.of[is_peer], minlength=strata.size)[strata.of[own]]
            others -= np.bincount(self._members.of[is_peer], minlength=self._members.size)[self._members.of[own]]
            # `shares @ presence` is the weight of each peer device in each subject's baseline.
            shares = sparse.csr_array(
                ((others >= _LEAST_IN_STRATUM) / np.maximum(others, 1), (subject[own], strata.of[own])),
                (subjects.size, strata.size),
            )
            presence = sparse.csr_array(
                (np.ones(len(peers.of)), (strata.of[is_peer], peers.of)), (strata.size, peers.size)
            )
            weights = (shares @ presence).tocoo()
            foreign = (cells["isp"][is_peer][peers.row][weights.col] != owner[weights.row]) & (weights.data > 0)
            whose, weight = weights.row[foreign], weights.data[foreign]
            estimates.peers += np.bincount(whose, minlength=subjects.size)
            total = np.bincount(whose, weight, subjects.size)
            concentration += np.bincount(whose, (weight / total[whose]) ** 2, subjects.size)
        estimates.widening = np.sqrt(1 + estimates.devices * concentration)
        return estimates

    def routes(self, contrast: Contrast) -> Contrast:
        """Each route's own excess: that of a site, less the same unit's median excess to its other sites."""
        excess = only(contrast.excess, ~self.suspect)
        units, rows = self.sites.by(*UNIT), np.arange(len(excess))
        elsewhere, _ = others_medians(units, Groups(rows, rows), excess)
        return Contrast(self.sites, excess - elsewhere, contrast.expected)

    def _slow_isps(self, contrast: Contrast) -> Mask:
        slow = np.zeros(len(self.sites.ms), bool)
        for keys in SCOPES:
            isps = Estimates(contrast, *keys)
            broad = Parts(isps, contrast, "site").mostly_slow(self._threshold)
            slow |= (isps.looks_slow(self._threshold) & broad)[isps.subjects.of]
        return slow

    def _slow_routes(self, contrast: Contrast) -> Mask:
        """Marks the routes that look slow both against other ISPs' and against their own ISP's other routes."""
        outright, relative = (Estimates(each, "isp", "site") for each in (contrast, self.routes(contrast)))
        slow = outright.looks_slow(self._threshold) & relative.looks_slow(self._threshold) & (relative.devices >= 3)
        return np.asarray(slow[outright.subjects.of])

    def _voted(self) -> Contrast:
        members = self._members
        voters = only(self._cells.ms, self._named & ~self.of_cells(self.suspect))
        isp_ms = members.ordered(voters)
        # Every ISP needs at least one row to get its result, even one that has no time to vote with.
        ballots = np.clip(isp_ms.counts, 1, _LEAST_IN_STRATUM)
        voter, first = np.repeat(np.arange(members.size), ballots), np.cumsum(ballots) - ballots
        strata = Groups(self._strata.of[members.row][voter], self._strata.row)
        usual, votes = others_medians(strata, Groups(voter, first), isp_ms.medians()[voter])
        return self._contrast(only(usual, votes >= _LEAST_IN_STRATUM)[members.of])

    def _pooled(self, is_peer: Mask) -> Floats:
        usual, devices = others_medians(self._strata, self._members, only(self._cells.ms, is_peer))
        return only(usual, devices >= _LEAST_IN_STRATUM)[self._members.of]

    def _contrast(self, expected: Floats) -> Contrast:
        expected = only(expected, self._named)
        medians = self._units_sites.medians
        return Contrast(self.sites, medians(self._cells.ms - expected), medians(expected))
