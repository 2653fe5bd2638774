"""Works out what a scenario's faults do to each attempt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pingless.errors import PinglessError
from pingless.simulation.faults import Fault
from pingless.simulation.population import ISP, LOCAL
from pingless.simulation.scenario import Scenario

_Array = NDArray[Any]


@dataclass(frozen=True)
class Circumstances:
    """What decides whether a fault touches an attempt."""

    # For each name that a fault can have: its possible values, and each attempt's as an index into them.
    named: Mapping[str, tuple[Sequence[object], _Array]]
    device: _Array
    dns: _Array
    resolver: _Array
    # From the start of the study.
    hour: _Array
    local_hour: _Array
    # How full the device's own traffic has made the queue: about 1 under heavy load, and otherwise 0.
    fullness: _Array


class Harm:
    """The sum of the faults' effects, with an element for each attempt."""

    def __init__(self, scenario: Scenario, attempts: Circumstances, random: np.random.Generator) -> None:
        size = len(attempts.device)
        # One holds up every round trip, and the other only the server's answer to a TLS hello.
        self.path_ms, self.tls_ms = np.zeros((2, size))
        self.failed, self.resent, self.sent_far = np.zeros((3, size), bool)
        for fault in scenario.faults:
            touched = _at_subject(fault, attempts) & _in_extent(fault, scenario, attempts)
            if fault.cause == "mapping":
                self.sent_far |= touched
            if fault.excess_rate:
                touched &= random.random(size) < fault.excess_rate
            if fault.symptom == "failures":
                self.failed |= touched
            elif fault.symptom == "loss":
                self.resent |= touched
            elif fault.symptom == "tail":
                self.path_ms += touched * fault.excess_ms * random.uniform(0.5, 1.5, size)
            elif fault.symptom == "load":
                self.path_ms += touched * fault.excess_ms * attempts.fullness
            elif fault.stage == "tls":
                self.tls_ms += touched * fault.excess_ms
            else:
                self.path_ms += touched * fault.excess_ms


def _at_subject(fault: Fault, attempts: Circumstances) -> _Array:
    if fault.cause == "resolver":
        touched = attempts.dns & (attempts.resolver == ISP)
    elif fault.cause == "access":
        touched = ~attempts.dns | (attempts.resolver != LOCAL)
    else:
        touched = attempts.dns == (fault.stage == "dns")
    for field, (values, places) in attempts.named.items():
        if (value := getattr(fault, field)) is None:
            continue
        if value not in values:
            raise PinglessError(f"the simulation has nothing called {value!r}")
        touched &= places >= values.index(value) if field == "app_version" else places == values.index(value)
    return np.asarray(touched)


def _in_extent(fault: Fault, scenario: Scenario, attempts: Circumstances) -> _Array:
    hours = scenario.hours_of(fault)
    touched = (attempts.hour >= hours.start) & (attempts.hour < hours.stop)
    if fault.local_hours:
        first, last = fault.local_hours
        touched &= (attempts.local_hour - first) % 24 <= (last - first) % 24
    if fault.share:
        # Multiples of the golden ratio fall evenly, so even a small ISP has about this share.
        touched &= attempts.device * 0.618034 % 1 < fault.share
    return touched
