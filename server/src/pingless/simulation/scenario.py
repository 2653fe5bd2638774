"""What to simulate."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from pingless.errors import PinglessError
from pingless.simulation.faults import FAULTS, Fault

_MOST_DEVICES = 500_000
_MOST_DAYS = 3660


@dataclass(frozen=True)
class Scenario:
    """The settings of a simulation. Equal ones give equal studies. One without faults still has their look-alikes."""

    rows: int = 300_000
    devices: int = 600
    days: int = 28
    seed: int = 1
    # The first UTC day. By default the study ends yesterday.
    start: date | None = None
    faults: tuple[Fault, ...] = FAULTS

    def __post_init__(self) -> None:
        if not 1 <= self.devices <= _MOST_DEVICES:
            raise PinglessError(f"a simulation has from 1 to {_MOST_DEVICES:,} devices")
        if self.rows < self.devices:
            raise PinglessError(f"{self.devices:,} devices need at least as many rows")
        if not 1 <= self.days <= _MOST_DAYS:
            raise PinglessError(f"a simulation lasts from 1 to {_MOST_DAYS:,} days")
        if self.seed < 0:
            raise PinglessError("the seed cannot be negative")
        if self.start and not 1970 <= self.start.year <= 2200:
            raise PinglessError("a simulation starts between 1970 and 2200")

    @property
    def first_day(self) -> date:
        return self.start or datetime.now(UTC).date() - timedelta(days=self.days)

    def onset_day(self, fault: Fault) -> date:
        """The first day on which the fault is there."""
        return self.first_day + timedelta(days=self.hours_of(fault).start // 24)

    def hours_of(self, fault: Fault) -> range:
        """The hours, from the study's start, in which the fault is there."""
        first, end = int(fault.onset * self.days) * 24 + fault.onset_hour, self.days * 24
        return range(first, min(first + (fault.hours or end), end))
