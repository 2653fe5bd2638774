"""Gathers devices' own figures into groups, with downloads and uploads apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pingless.errors import PinglessError
from pingless.query.study import Study
from pingless.query.values import Value, checked, sort_key


class Directed(NamedTuple):
    # A value for each of `keys_of(by)`; None where it is unknown.
    key: tuple[Value, ...]
    figures: tuple[Any, ...]
    # Where its devices' data came from, such as `agent` or `synthetic`.
    sources: tuple[str, ...]


def keys_of(by: str | Sequence[str]) -> tuple[str, ...]:
    """The dimensions that a caller named, and then the direction."""
    if "load" in (names := checked(by)):
        raise PinglessError("these figures cannot be grouped by load")
    return (*(name for name in names if name != "load_direction"), "load_direction")


def gathered(study: Study, keys: Sequence[str], query: str, sum_up: Callable[..., tuple[Any, ...]]) -> list[Directed]:
    """The groups, in order. `query` gives the keys, a device and its figures, whose columns go to `sum_up`."""
    groups = defaultdict(list)
    with study.instant():
        source_of = study.device_sources()
        for row in study.engine.iterate(query):
            groups[row[: len(keys)]].append(row[len(keys) :])
    found = []
    for key in sorted(groups, key=lambda key: sort_key(keys, key)):
        devices, *columns = zip(*groups[key], strict=True)
        sources = sorted({source_of[device] for device in devices if device in source_of})
        found.append(Directed(key, sum_up(*columns), tuple(sources)))
    return found
