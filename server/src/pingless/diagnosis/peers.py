"""The yardstick of an ISP: other ISPs' devices, on the same link and to the same destination."""

from functools import cached_property

import numpy as np
from scipy import sparse

from pingless.diagnosis.symptoms import Symptom
from pingless.statistics.cells import STRATUM, Cells
from pingless.statistics.estimates import Contrast, Estimates
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped, only, others_centres
from pingless.statistics.surprise import Basis

LEAST_PEERS = 6

# With three devices, no single one is the median.
_LEAST_IN_STRATUM = 3
_SCREENINGS = 2
# A peer's rate counts for as many attempts as it has, up to this, so that no heavy user sets the yardstick.
_MOST_WEIGHT = 20


class Peers:
    """Builds each cell's yardstick from the other ISPs, leaving out troubled ones so that one cannot hide another.

    The ISPs first vote on the usual value, with at most three votes each, and those that look bad by that are
    suspect. The remaining devices of other ISPs then give what is `expected`. A finding must also stand against the
    vote, the `outright` yardstick, or one large and unusually good ISP would make all others look bad.
    """

    def __init__(self, symptom: Symptom, cells: Cells, values: Floats, counts: Floats | None) -> None:
        """`values` is NaN for a cell that must be neither compared nor a peer."""
        self._symptom, self._cells, self._values, self._counts = symptom, cells, values, counts
        self._weights = None if counts is None else np.minimum(counts, _MOST_WEIGHT)
        self._strata, self._members = cells.by(*STRATUM), cells.by(*STRATUM, "isp")
        usable = ~np.isnan(values)

        suspect = np.zeros(len(cells), bool)
        self.outright = self._voted(usable)
        for _ in range(_SCREENINGS):
            more = self._looking_bad("channel") | self._looking_bad("channel", "country", "network")
            if not (more & usable & ~suspect).any():
                break
            suspect |= more
            self.outright = self._voted(usable & ~suspect)
        self.suspect_route = self._looking_bad("site") & ~suspect

        self._is_peer = usable & ~suspect & ~self.suspect_route
        expected = self._pooled(self._is_peer)
        # An ISP or a whole route that has only suspect peers is still tested: it is compared with them.
        routes = cells.by("isp", "site", "channel")
        is_unmatched = (routes.total(~np.isnan(expected)) == 0)[routes.of]
        self._alone = np.isnan(expected) & (self._is_peer | usable & self.suspect_route & is_unmatched)
        if self._alone.any() and (usable & ~self._is_peer).any():
            expected = np.where(self._alone, self._pooled(usable), expected)
        self.expected = only(expected, usable)
        self.outright = np.where(np.isnan(self.outright), self.expected, self.outright)

    def support(self, cells: Ints, subjects: Groups) -> tuple[Ints, Floats]:
        """For each group of these cells, its number of peers, and the sum of their squared weights in its yardstick."""
        owner = np.zeros(subjects.size, int)
        owner[subjects.of] = self._cells["isp"][cells]
        compared = ~np.isnan(self.expected[cells])
        cells, subject = cells[compared], subjects.of[compared]
        has_healthy_peers = np.bincount(subject, ~self._alone[cells], subjects.size) > 0
        peers, concentration = np.zeros(subjects.size, int), np.zeros(subjects.size)
        for healthy in np.unique(has_healthy_peers[subject]).tolist():
            presence, isps, others = self._healthy_presence if healthy else self._presence(~np.isnan(self._values))
            wanted = has_healthy_peers[subject] == healthy
            own, size = cells[wanted], others[self._members.of[cells[wanted]]]
            # `shares @ presence` is the weight of each peer device in each subject's yardstick.
            places = subject[wanted], self._strata.of[own]
            shape = subjects.size, self._strata.size
            shares = sparse.csr_array(((size >= _LEAST_IN_STRATUM) / np.maximum(size, 1), places), shape)
            weights = (shares @ presence).tocoo()
            foreign = (isps[weights.col] != owner[weights.row]) & (weights.data > 0)
            whose, weight = weights.row[foreign], weights.data[foreign]
            peers += np.bincount(whose, minlength=subjects.size)
            total = np.bincount(whose, weight, subjects.size)
            concentration += np.bincount(whose, (weight / total[whose]) ** 2, subjects.size)
        return peers, concentration

    def basis(self, cells: Ints) -> Basis:
        """What the rate that is expected of these cells of one ISP rests on."""
        wanted = np.zeros(self._strata.size, bool)
        wanted[self._strata.of[cells]] = True
        peers = wanted[self._strata.of] & ~np.isnan(self._values) & (self._cells["isp"] != self._cells["isp"][cells[0]])
        peers &= self._is_peer | self._alone[cells].all()
        assert self._weights is not None
        devices, weights = grouped(self._cells["device"][peers]), self._weights[peers]
        return Basis.of(devices.total(self._values[peers] * weights), devices.total(weights))

    @cached_property
    def _healthy_presence(self) -> tuple[sparse.csr_array, Ints, Floats]:
        return self._presence(self._is_peer)

    def _presence(self, is_peer: Mask) -> tuple[sparse.csr_array, Ints, Floats]:
        """Which peer is in which stratum, each peer's ISP, and how many peers each ISP has in each stratum."""
        strata, members, devices = self._strata, self._members, self._cells.by("isp", "device")
        places = strata.of[is_peer], devices.of[is_peer]
        presence = sparse.csr_array((np.ones(is_peer.sum()), places), (strata.size, devices.size))
        others = strata.total(is_peer)[strata.of[members.row]] - members.total(is_peer)
        return presence, self._cells["isp"][devices.row], others

    def _looking_bad(self, *keys: str) -> Mask:
        contrast = Contrast(self._cells, self._values - self.outright, self.outright, self._counts)
        parts = Estimates(contrast, "isp", *keys)
        # Leaving out every small group that is high by chance would lower the yardstick.
        least = _LEAST_IN_STRATUM if self._symptom.is_time else LEAST_PEERS
        return np.asarray((parts.looks_bad(self._symptom.threshold) & (parts.devices >= least))[parts.subjects.of])

    def _voted(self, voters: Mask) -> Floats:
        members = self._members
        centres = members.centres(only(self._values, voters), self._weights)
        # Every ISP needs at least one row to get its result, even one that has nothing to vote with.
        ballots = np.clip(members.total(voters).astype(int), 1, _LEAST_IN_STRATUM)
        voter, first = np.repeat(np.arange(members.size), ballots), np.cumsum(ballots) - ballots
        strata = Groups(self._strata.of[members.row][voter], self._strata.row)
        weights = None if self._weights is None else np.ones(len(voter))
        usual, votes = others_centres(strata, Groups(voter, first), centres[voter], weights)
        return only(usual, votes >= _LEAST_IN_STRATUM)[members.of]

    def _pooled(self, is_peer: Mask) -> Floats:
        usual, devices = others_centres(self._strata, self._members, only(self._values, is_peer), self._weights)
        return only(usual, devices >= _LEAST_IN_STRATUM)[self._members.of]
