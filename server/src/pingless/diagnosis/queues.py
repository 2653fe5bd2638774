"""The symptom `load`: what a device's own traffic adds to its round trips, against what it adds on other ISPs."""

from collections.abc import Iterator

import numpy as np

from pingless.diagnosis.symptoms import Symptom, Usual
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Yardsticks
from pingless.statistics.attempt_columns import LOTS
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import CONNECTIONS
from pingless.statistics.estimates import Threshold
from pingless.statistics.groups import Floats, Groups, Ints, grouped
from pingless.statistics.load import HANDSHAKES, STEPS

# Each has a search of its own, since each has a queue of its own. An import may not say which way its link was busy.
DIRECTIONS = ("download", "upload", None)
# Beyond this, more idle times hardly sharpen a cell's median.
_ENOUGH_IDLE = 40
# The search takes ratios of times, so none may be zero.
_LEAST_MS = 1


def by_direction(attempts: Attempts, phases: Ints, threshold: Threshold) -> Iterator[tuple[str | None, Yardsticks]]:
    """The yardsticks of each direction that has loaded attempts enough. Their times are the added delays."""
    # Healthy queues differ by tens of milliseconds. This much more rules out good responsiveness by itself.
    threshold = threshold._replace(amount=max(threshold.amount, STEPS["good"]))
    added = _added(attempts, phases)
    for direction in DIRECTIONS:
        code = attempts.names["load_direction"].index(direction) if direction else -1
        wanted = (attempts.loaded_direction == code) & ~np.isnan(added)
        if wanted.sum() >= LEAST_DEVICES:
            loaded = attempts.pooled(attempts.loaded[wanted], added[wanted].clip(_LEAST_MS).astype(np.float32))
            symptom, none = (
                Symptom("load", loaded, loaded.ms, threshold, is_time=True),
                np.zeros(len(loaded.cells), bool),
            )
            yield direction, Yardsticks(symptom, Usual(symptom, none), none)


def _added(attempts: Attempts, phases: Ints) -> Floats:
    """Each loaded attempt's time above the idle median of its cell.

    That median keeps to the attempt's phase, or an ISP's slow evening or incident would pass for a queue too.
    """
    cells, loaded = attempts.cells, attempts.loaded
    is_handshake = np.logical_or.reduce([cells.named("kind", kind) for kind in HANDSHAKES])
    wanted = is_handshake & (cells["channel"] == CONNECTIONS) & cells.comparable
    wanted &= np.bincount(attempts.cell[loaded], minlength=len(cells)) > 0
    lots = (wanted * np.minimum(LOTS, LOTS * _ENOUGH_IDLE // attempts.sizes + 1)).astype(np.int32)
    # Only an idle radio has to wake, which would hide a queue.
    idle = np.flatnonzero((attempts.lot < lots.take(attempts.cell)) & attempts.idle & ~attempts.woke)
    both = np.append(loaded, idle)
    alike = grouped(attempts.cell[both], phases[both])
    of_loaded, of_idle = np.split(alike.of, [len(loaded)])
    return np.asarray(attempts.loaded_ms - Groups(of_idle, alike.row).medians(attempts.ms[idle])[of_loaded])
