"""The yardstick of an extent: what the same devices showed outside it."""

import numpy as np

from pingless.diagnosis.scopes import Scope
from pingless.diagnosis.symptoms import ENOUGH_SAMPLES, Symptom, Usual
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import STRATUM
from pingless.statistics.groups import Floats, Ints, Mask, grouped, only
from pingless.statistics.surprise import Basis

LEAST_SAMPLES = 3
# A device's own rate is pulled towards that of all, as if by this many attempts.
_PRIOR_ATTEMPTS = 50


def usual_times(symptom: Symptom, usual: Usual, scope: Scope, rows: Ints, outside: Mask, least: int) -> Floats:
    """The time to expect of each attempt, from those outside. NaN if the device has under `least` on its link.

    Few devices have many samples of each destination. So the estimate starts from what all devices take, and is then
    corrected for the subject, its destination, the device's link and the cell, each if it has the samples.
    """
    attempts = symptom.attempts
    cells = grouped(attempts.cell[rows])
    cell = attempts.cell[rows][cells.row]
    cycle = np.ones(len(rows)) if scope.daily else usual.cycle[rows]
    samples = cells.ordered(only(symptom.values[rows] / cycle, outside))
    medians, counts = samples.medians(), samples.counts

    def corrected(expected: Floats, level: Ints, samples: int, otherwise: float | Floats) -> Floats:
        groups, residuals = grouped(level), medians - expected
        enough = groups.total(counts * ~np.isnan(residuals)) >= samples
        return expected + np.where(enough[groups.of], groups.medians(residuals)[groups.of], otherwise)

    # One app has few samples. On a device that ran its last version, the other apps may say how fast the link is.
    devices = grouped(attempts.cells["device"][cell])
    by_other_apps = only(usual.offsets[cell], (devices.total(counts) > 0)[devices.of] & bool(scope.release))
    expected = corrected(usual.typical[cell], np.zeros_like(cell), ENOUGH_SAMPLES, 0)
    expected = corrected(expected, attempts.cells.by(*STRATUM).of[cell], ENOUGH_SAMPLES, 0)
    expected = corrected(expected, usual.first_hops.of[cell], least, by_other_apps)
    is_own = (counts >= ENOUGH_SAMPLES) | np.isnan(expected) & (counts >= least)
    return np.maximum(np.where(is_own, medians, expected), 0.1)[cells.of] * cycle


def usual_rates(
    attempts: Attempts, rows: Ints, hits: Floats, outside: Mask, rises: Floats | None
) -> tuple[Floats, Basis]:
    """The rate of hits to expect of each attempt, from those outside, and what that rests on.

    NaN if the device has too few attempts outside. `rises` says how far the whole study's rate is above its mean at
    each local hour. With them, the rate rises by as much as the study's or the subject's does at the hours inside.
    """
    devices = grouped(attempts.column("device", rows))
    own_hits, tried = devices.total(hits * outside), devices.total(outside)
    weights = np.minimum(tried, _PRIOR_ATTEMPTS)
    rates = own_hits / np.maximum(tried, 1)
    common = rates @ weights / max(weights.sum(), 1)
    expected = (own_hits + _PRIOR_ATTEMPTS * common) / (tried + _PRIOR_ATTEMPTS)
    if rises is not None and not outside.all():
        local_hour, weight = attempts.local_hour[rows], (weights / np.maximum(tried, 1))[devices.of] * outside
        same_hours = weight * (np.bincount(local_hour[~outside], minlength=24) > 0)[local_hour]
        expected += max(0, same_hours @ hits / max(same_hours.sum(), 1) - common, rises[local_hour[~outside]].mean())
    return only(expected, tried >= LEAST_SAMPLES)[devices.of], Basis.of(own_hits, tried)
