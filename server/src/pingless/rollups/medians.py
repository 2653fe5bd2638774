"""Computes the rows of `rollup_medians` for some parts.

An attempt is in about five scopes and a dozen breakdowns, and SQL would find each group's median anew. Here the rows
are sorted by time once. Each breakdown then only deals them out to its groups, which keeps that order.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pingless.rollups.attempts import Attempts, Integers, numbered
from pingless.rollups.breakdowns import BREAKDOWNS, RENAMED
from pingless.rollups.scopes import Scopes

_MOST_KEYS = 3
_UNTIMED, _UNJUDGED, _FAILED = 1, 2, 4


def medians(attempts: Attempts, scopes: Scopes) -> Iterator[pa.RecordBatch]:
    """Yields a batch for each breakdown that has any rows."""
    alike = defaultdict(list)
    for name, breakdown in BREAKDOWNS.items():
        alike[breakdown.kinds, breakdown.metric].append(name)
    for (kinds, metric), names in alike.items():
        samples = _Samples(attempts, scopes, kinds, metric)
        for name in names:
            breakdown = BREAKDOWNS[name]
            count = int(np.sum(samples.scope < scopes.first_of_all_time)) if breakdown.is_daily else None
            if len(samples.scope[:count]):
                scope, figures = samples.grouped([RENAMED.get(key, key) for key in breakdown.keys], count)
                yield by_part(name, scopes, scope, figures)


class _Samples:
    """The rows of some kinds, once for each of their scopes, by scope and then by time. Rows without one come last."""

    def __init__(self, attempts: Attempts, scopes: Scopes, kinds: tuple[str, ...], metric: str) -> None:
        rows = np.flatnonzero(attempts.is_among("kind", kinds))
        self._attempts, self._is_coverage = attempts, kinds == ("coverage",)
        # NumPy sorts several times faster without NaN.
        self._rows = rows[np.argsort(np.fmin(attempts.numbers[f"{metric}_ms"][rows], np.inf))]
        self._ms, failed = (attempts.numbers[name][self._rows] for name in (f"{metric}_ms", "failed"))
        self.scope, self._places = scopes.members(self._rows)
        marks = np.isnan(self._ms) * _UNTIMED | np.isnan(failed) * _UNJUDGED | (failed == 1) * _FAILED
        self._marks = marks.astype(np.uint8).take(self._places)

    def grouped(self, keys: list[str], count: int | None) -> tuple[Integers, dict[str, pa.Array]]:
        """Groups the first `count` samples, or all. Returns each group's scope, in order, and its keys and figures."""
        columns = [self._attempts.codes[key].take(self._rows) for key in keys] or [np.zeros(len(self._rows), np.uint8)]
        group = numbered(*columns).take(self._places[:count])
        # For numbers of up to 16 bits this is a radix sort.
        order = np.argsort(group, kind="stable")
        group, scope, marks = group.take(order), self.scope.take(order), self._marks.take(order)
        starts = np.flatnonzero(np.concatenate([[True], (group[1:] != group[:-1]) | (scope[1:] != scope[:-1])]))
        sizes = np.diff(starts, append=len(order))

        # Few rows have a mark, so it is quicker to count those than the others.
        marked = np.flatnonzero(marks != 0)
        their_groups, marks = np.searchsorted(starts, marked, side="right") - 1, marks[marked]
        untimed, unjudged, failed = (
            np.bincount(their_groups[marks & mark != 0], minlength=len(starts))
            for mark in (_UNTIMED, _UNJUDGED, _FAILED)
        )
        timed, judged = sizes - untimed, sizes - unjudged
        lower, upper = (self._places[order[starts + middle]] for middle in (np.maximum(timed - 1, 0) // 2, timed // 2))
        if self._is_coverage:
            seconds = self._attempts.numbers["seconds"][self._rows[self._places[order]]]
            sizes = np.add.reduceat(seconds.astype(np.int64), starts)

        by_scope = np.argsort(scope[starts], kind="stable")
        examples = self._rows[lower[by_scope]]
        figures = {f"keys{n}": self._attempts.text(key, examples) for n, key in enumerate(keys, 1)} | {
            "attempts": pa.array(sizes[by_scope]),
            "medians_ms": pa.array(((self._ms[lower] + self._ms[upper]) / 2)[by_scope], mask=timed[by_scope] == 0),
            "failure_rates": pa.array((failed / np.maximum(judged, 1))[by_scope], mask=judged[by_scope] == 0),
        }
        return scope[starts[by_scope]], figures


def by_part(name: str, scopes: Scopes, scope: Integers, figures: dict[str, pa.Array]) -> pa.RecordBatch:
    """Makes one row of arrays from each part's groups."""
    starts = np.searchsorted(scope, np.arange(scopes.bounds[-1] + 1))
    parts = np.flatnonzero(np.diff(starts[scopes.bounds]))
    offsets = np.append(starts[scopes.bounds[parts]], len(scope))
    # A part has one more bound than it has scopes.
    first, counts = scopes.bounds[parts], np.diff(scopes.bounds)[parts] + 1
    ends = np.cumsum(counts)
    bounds = starts[np.repeat(first - ends + counts, counts) + np.arange(ends[-1])] - np.repeat(offsets[:-1], counts)
    return pa.record_batch(
        {
            "part_id": scopes.part_ids[parts],
            "breakdown": pa.repeat(name, len(parts)),
            "bounds": pa.ListArray.from_arrays(np.append(0, ends), bounds.astype(np.int32)),
            **{f"keys{n + 1}": pa.nulls(len(parts), pa.list_(pa.string())) for n in range(_MOST_KEYS)},
            **{column: pa.ListArray.from_arrays(offsets, values) for column, values in figures.items()},
        }
    )
