"""Idle against loaded delay. Each device is compared with itself, on the same link and to the same destination."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from pingless.query import selection
from pingless.query.engines import Engine
from pingless.query.filter import EVERYTHING, Filter, Values
from pingless.query.study import Study
from pingless.record.labels import FLAGS
from pingless.statistics import sampling
from pingless.statistics.directions import Directed, gathered, keys_of
from pingless.statistics.intervals import median_interval

# `samples` are the loaded ones. Each time is the median of the devices' own, and two have their 95% interval.
FIGURES = (
    *("devices", "samples", "idle_ms", "loaded_ms", "loaded_low_ms", "loaded_high_ms"),
    *("added_ms", "added_low_ms", "added_high_ms", "rpm", "responsiveness"),
)
# The round trip that each grade stays below. schema/cases/responsiveness.toml holds the agent to the same steps.
STEPS = {"excellent": 10, "good": 60, "fair": 200, "poor": math.inf}
# A home router may answer a look-up before it has met any queue, so only handshakes count unless a kind is named.
HANDSHAKES = ("tcp", "quic")

# With three, no single one is the median.
_LEAST_LOADED_SAMPLES = 3
_MATCHED = ("isp", "network", "radio", "kind", "domain", "hosting")
_QUERY = Path(__file__).with_suffix(".sql").read_text("utf-8")


def under_load(study: Study, by: Sequence[str] = (), where: Filter = EVERYTHING) -> list[Directed]:
    """The `FIGURES` of each group and direction. The filter's `load` is ignored."""
    with study.instant():
        return gathered(study, keys_of(by), device_delays(study.engine, by, where), _summed_up)


def device_delays(engine: Engine, by: Sequence[str], where: Filter) -> str:
    """A query for the dimensions, load_direction, device_id, samples, idle_ms, loaded_ms and added_ms."""
    *names, direction = keys_of(by)
    # An idle attempt has no direction, so a filter on that must wait until the loaded ones have met theirs.
    either_way = replace(where, only=_at_any_load(where.only), without=_at_any_load(where.without))
    compared = either_way.narrow(load=["idle", "heavy"], kind=where.kind or where.only.get("kind", HANDSHAKES))
    directions = Filter(None, only=_directed(where.only), without=_directed(where.without))
    attempts = sampling.samples(engine, names, compared, "rtt", also=[*_MATCHED, "ip", "load", direction])
    return paired(attempts, names, selection.conditions(engine, directions))


def paired(attempts: str, by: Sequence[str], directions: Sequence[str] = ()) -> str:
    """What `device_delays` gives, from a query for the idle and the loaded handshakes. `directions` are SQL tests."""
    return _QUERY.format(
        attempts=attempts,
        keys=", ".join(selection.quoted([*by, "load_direction", "device_id"])),
        pair=", ".join(selection.quoted(dict.fromkeys([*by, "device_id", *_MATCHED]))),
        woke=FLAGS["radio_wake_up"],
        directions=" AND ".join(directions) or "true",
        least_samples=_LEAST_LOADED_SAMPLES,
    )


def responsiveness(loaded_ms: float) -> str:
    return next(grade for grade, below in STEPS.items() if loaded_ms < below)


def _summed_up(
    samples: Sequence[int], idle: Sequence[float], loaded: Sequence[float], added: Sequence[float]
) -> tuple[Any, ...]:
    def with_interval(times: Sequence[float]) -> tuple[float | None, ...]:
        return median(times), *(median_interval(sorted(times)) or (None, None))

    loaded_ms = median(loaded)
    grade = round(60_000 / max(loaded_ms, 1)), responsiveness(loaded_ms)
    return len(samples), sum(samples), median(idle), *with_interval(loaded), *with_interval(added), *grade


def _directed(conditions: Mapping[str, Values]) -> dict[str, Values]:
    return {name: values for name, values in conditions.items() if name == "load_direction"}


def _at_any_load(conditions: Mapping[str, Values]) -> dict[str, Values]:
    return {name: values for name, values in conditions.items() if name not in ("load", "load_direction")}
