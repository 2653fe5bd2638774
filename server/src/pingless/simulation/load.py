"""How busy each simulated attempt finds its link, and what the large transfers among the records achieve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pingless.ingest.consent import GOODPUT_STEPS_KBPS
from pingless.record.columns import CHOICES
from pingless.simulation.population import Population

_Array = NDArray[Any]

IDLE, LIGHT, HEAVY = map(CHOICES["load"].index, ("idle", "light", "heavy"))
DOWNLOAD, UPLOAD, BOTH = map(CHOICES["load_direction"].index, ("download", "upload", "both"))

_LIGHT_SHARE = 0.2
# In the order of the directions' labels.
_DIRECTIONS = (0.7, 0.25, 0.05)
_UPLINK_SHARE = 0.25


class Load:
    """Arrays have an element for each record. `on` gives each record's device and session."""

    def __init__(
        self, people: Population, on: tuple[_Array, _Array], transfer: _Array, random: np.random.Generator
    ) -> None:
        size, heavy_share = len(transfer), people.heavy_share[on[0]]
        draw = random.random(size)
        self.heavy = transfer | (draw < heavy_share)
        self.level = np.select([self.heavy, draw < heavy_share + _LIGHT_SHARE], [HEAVY, LIGHT], IDLE)
        direction = random.choice(len(_DIRECTIONS), size, p=_DIRECTIONS)
        self.direction = np.where(transfer & (direction == BOTH), DOWNLOAD, direction)

        # A sender fills the queue, backs off and fills it again, so an attempt meets more or less than the usual.
        self.fullness = self.heavy * random.uniform(0.6, 1.4, size)
        self.queue_ms = self.fullness * people.queue_ms[on] * np.where(self.direction == DOWNLOAD, 1, 1.5)
        self.dropped = self.heavy & ~transfer & (random.random(size) < 0.04)

        link_kbps = people.downlink_kbps[on] * np.where(self.direction == UPLOAD, _UPLINK_SHARE, 1)
        step = np.searchsorted(GOODPUT_STEPS_KBPS, link_kbps * random.beta(4, 2, size), "right") - 1
        self.goodput_kbps = GOODPUT_STEPS_KBPS[step]
        # The kernel times a download only if the server sends timestamps, and without pauses.
        self.has_round_trip = (self.direction == UPLOAD) | (random.random(size) < 0.7)
