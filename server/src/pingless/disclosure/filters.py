"""Which filters a report may have, so that two reports cannot be subtracted to leave a few devices."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from pingless.disclosure.patterns import revealing_pattern
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import provenance, selection
from pingless.query.filter import Filter, listed
from pingless.query.study import Study
from pingless.query.values import Value


class _Condition(NamedTuple):
    keeps: bool
    dimension: str
    value: Value


def revealing_part(study: Study, where: Filter, scope: Filter) -> str | None:
    """Names the part of a filter that sets one to four devices apart, if any does.

    That is a value, a dimension or the whole, whose removal would add or take away only those few devices' attempts.
    Only the attempts of `scope`, such as one ISP's in a period, are considered.
    """
    conditions = [
        _Condition(keeps, dimension, value)
        for keeps, named in ((True, where.only), (False, where.without))
        for dimension, values in listed(named).items()
        for value in values
    ]
    if not conditions:
        return None
    scope = _with_sources(study, where, scope)
    tests = {
        f"met_{place}": f"coalesce({selection.is_among(study.engine, each.dimension, [each.value])}, false)"
        for place, each in enumerate(conditions)
    }
    rows = selection.rows(study.engine, [*{*where.only, *where.without}, "device_id"], scope, tests)
    query = f"SELECT array_agg(DISTINCT device_id), {', '.join(tests)} FROM ({rows}) AS attempts GROUP BY ALL"
    sorts = [
        (devices, {each for each, is_met in zip(conditions, answers, strict=True) if is_met})
        for devices, *answers in study.engine.fetch(query)
    ]
    for name, dropped in _parts(conditions):
        rest = [each for each in conditions if each not in dropped]
        apart = {one for devices, met in sorts if _passes(met, conditions) != _passes(met, rest) for one in devices}
        if 0 < len(apart) < LEAST_DEVICES:
            return name
    keeping_few = (dimension for dimension in where.without if _keeps_a_rare_few(study, where, scope, dimension))
    return next((f"--without {dimension}" for dimension in keeping_few), None) or revealing_pattern(study, where, scope)


def _with_sources(study: Study, where: Filter, scope: Filter) -> Filter:
    """Adds the sources of a report with no filter, unless the filter names wholly other ones."""
    usual, chosen = (set(provenance.comparable(study.sources(), each)) for each in (Filter(), where))
    return scope.narrow(source=chosen | usual if chosen & usual else chosen)


def _parts(conditions: Collection[_Condition]) -> Iterator[tuple[str, Collection[_Condition]]]:
    for each in conditions:
        yield f"{each.dimension}={'' if each.value is None else each.value}", [each]
    for dimension in dict.fromkeys(each.dimension for each in conditions):
        yield f"the choice of {dimension}", [each for each in conditions if each.dimension == dimension]
    yield "the filter", conditions


def _passes(met: Collection[_Condition], conditions: Collection[_Condition]) -> bool:
    wanted = {each.dimension for each in conditions if each.keeps}
    had = {each.dimension for each in conditions if each.keeps and each in met}
    return wanted == had and not any(each in met for each in conditions if not each.keeps)


def _keeps_a_rare_few(study: Study, where: Filter, scope: Filter, dimension: str) -> bool:
    """Whether a report that named each of the commoner values instead would differ by only a few devices."""
    rows = selection.rows(study.engine, [dimension, "device_id"], scope.narrow(**where.only).excluding(**where.without))
    rare = f'GROUP BY "{dimension}" HAVING count(DISTINCT device_id) < {LEAST_DEVICES}'
    groups = study.engine.fetch(f"SELECT array_agg(DISTINCT device_id) FROM ({rows}) AS attempts {rare}")
    return 0 < len({device for (devices,) in groups for device in devices}) < LEAST_DEVICES
