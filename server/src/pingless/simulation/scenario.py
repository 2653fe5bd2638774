"""What to simulate."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from pingless.errors import PinglessError

_MOST_DEVICES = 500_000
_MOST_DAYS = 3660

_NAMES = {
    "hosting": {"hosting"},
    "isp_core": {"isp"},
    "access": {"isp"},
    "isp": {"isp"},
    "resolver": {"isp"},
    "domain": {"hosting", "domain"},
    "peering": {"isp", "hosting"},
}


@dataclass(frozen=True)
class Fault:
    """A delay added to every round trip that it touches. `cause` and the names are those of a finding."""

    cause: str
    excess_ms: float
    isp: str | None = None
    hosting: str | None = None
    domain: str | None = None
    # The share of the study's days that pass before it begins.
    onset: float = 0.0

    def __post_init__(self) -> None:
        if self.cause not in _NAMES:
            raise PinglessError(f"{self.cause!r} is not one of {', '.join(_NAMES)}")
        if {name for name in ("isp", "hosting", "domain") if getattr(self, name)} != _NAMES[self.cause]:
            raise PinglessError(f"a fault of cause {self.cause} names {' and '.join(sorted(_NAMES[self.cause]))} only")
        if not (self.excess_ms >= 0 and 0 <= self.onset < 1):
            raise PinglessError("a fault needs an excess of 0 ms or more, and an onset from 0 to below 1")


FAULTS = (
    Fault("hosting", 180, hosting="Farrowgate Hosting"),
    Fault("isp_core", 160, isp="Jorvani Mobile"),
    Fault("access", 90, isp="Orrowick Mobile"),
    Fault("isp", 100, isp="Hollowmere Net"),
    Fault("resolver", 120, isp="Brindlecom Wireless", onset=0.25),
    Fault("domain", 150, hosting="Nimbrel Cloud", domain="api.marvelo.example", onset=0.25),
    Fault("peering", 130, isp="Elvantis Broadband", hosting="Pyrellon Cloud"),
)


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
        return self.first_day + timedelta(days=int(fault.onset * self.days))
