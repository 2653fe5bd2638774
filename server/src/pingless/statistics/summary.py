"""Exact latency figures for each group of measurements."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pingless.query import selection
from pingless.query.counts import CONDITIONS
from pingless.query.dimensions import PERIODS
from pingless.query.engines import Engine
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.query.values import Value, checked
from pingless.record.columns import CHOICES
from pingless.statistics import sampling
from pingless.statistics.intervals import LEAST_FOR_INTERVAL, median_interval

# With fewer groups than this, a slow reader of them holds no transaction open.
_GROUPS_AT_ONCE = 50_000
_NO_COUNTS = (0,) * len(CONDITIONS)
_NO_INTERVAL = (None, None)

# The names of a group's figures. `samples` are the attempts with a usable time, and `devices` those that have one.
# `median_ms` and `p95_ms` pool all samples. The last three are the median of each device's own, and its 95% interval.
FIGURES = ("attempts", "samples", "devices", "median_ms", "p95_ms", "device_median_ms", "low_ms", "high_ms")


class Group(NamedTuple):
    # One value for each dimension; None where it is unknown.
    key: tuple[Value, ...]
    # One for each name in `FIGURES`, and one for each in `COUNTS`.
    figures: tuple[Any, ...]
    counts: Sequence[int]
    # Where its devices' data came from, such as `agent` or `synthetic`.
    sources: tuple[str, ...]


class Summary(NamedTuple):
    # The sources of all the groups.
    sources: tuple[str, ...]
    # In the order of their period, if they have one, and then busiest first. There may be millions.
    groups: Iterator[Group]


def summarise(study: Study, by: Sequence[str], where: Filter, metric: str, include_all: bool) -> Summary:
    by = checked(by)
    with study.instant():
        sources = list(study.sources())
        rest = study.engine.iterate(_query(study.engine, by, where, metric, include_all, sources))
        first = list(islice(rest, _GROUPS_AT_ONCE))

    @cache
    def named(bits: int | None) -> tuple[str, ...]:
        return tuple(source for place, source in enumerate(sources) if (bits or 0) >> place & 1)

    def groups() -> Iterator[Group]:
        keys, figures = slice(len(by)), slice(len(by) or 1, -4)
        for row in chain(first, rest):
            medians, counts, bits, _ = row[-4:]
            interval = (medians and median_interval(sorted(medians))) or _NO_INTERVAL
            yield Group(row[keys], row[figures] + interval, counts or _NO_COUNTS, named(bits))

    return Summary(named(first[0][-1]) if first else (), groups())


def _query(
    engine: Engine, by: Sequence[str], where: Filter, metric: str, include_all: bool, sources: Sequence[str]
) -> str:
    attempts = sampling.samples(engine, by, where, metric, include_all)
    keys = selection.quoted(by)
    if not by:
        attempts, keys = f"SELECT *, true AS everything FROM ({attempts}) AS ungrouped", ["everything"]
    natural = {name: _natural(engine, name) for name in by}
    template = Path(__file__).with_name("summary.sql").read_text("utf-8")
    return template.format(
        attempts=attempts,
        keys=", ".join(keys),
        pooled_keys=", ".join(f"pooled.{key}" for key in keys),
        percentiles=engine.percentiles("sample_ms", [0.5, 0.95]),
        source_bit=f"1 << {_place(engine, 'source', sources)}",
        counts=", ".join(f"count(*) FILTER (WHERE {test})" for test in CONDITIONS.values()),
        least_for_interval=LEAST_FOR_INTERVAL,
        order=", ".join([*(natural[name] for name in PERIODS if name in by), "attempts DESC", *natural.values()]),
        **{
            f"same_as_{table}": " AND ".join(f"pooled.{key} IS NOT DISTINCT FROM {table}.{key}" for key in keys)
            for table in ("own", "counted")
        },
    )


def _natural(engine: Engine, name: str) -> str:
    """The SQL that sorts by a dimension as `values.sort_key` does."""
    column = f'pooled."{name}"'
    return f"{_place(engine, column, CHOICES[name]) if name in CHOICES else column} NULLS LAST"


def _place(engine: Engine, column: str, values: Sequence[str]) -> str:
    cases = " ".join(f"WHEN {column} = {engine.quoted(value)} THEN {place}" for place, value in enumerate(values))
    return f"(CASE {cases} END)" if values else "0"
