"""What is known of a trouble: its names, its extent, its figures and its evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from pingless.statistics.estimates import Excess


@dataclass(frozen=True)
class Evidence:
    # What was compared: "connections", "dns", "all" for both, or "tls", over these UTC days.
    measure: str
    first_day: date
    last_day: date
    # For a delay, the yardstick's usual time. For `load`, the time that load adds there.
    expected_ms: float | None
    # For a lasting delay, the lower bound of the excess once corrected for this many comparisons.
    bound_ms: float | None
    comparisons: int
    # What a delay had to exceed.
    threshold_ms: float | None
    # The devices on other ISPs that it was compared with. None if each device was compared with itself.
    peer_devices: int | None = None
    # Which of `radio`, `country`, `destination` and `time zone` most rows lack, where the comparison needed it.
    unmatched: tuple[str, ...] = ()
    # An ISP's other figures: its connections, its own resolver's median, and that resolver's quickest tenth.
    connections: Excess | None = None
    dns: Excess | None = None
    first_hop: Excess | None = None
    # The excess in each part with at least five devices, largest first.
    by_isp: Mapping[str, Excess] = field(default_factory=dict)
    by_hosting: Mapping[str, Excess] = field(default_factory=dict)
    by_domain: Mapping[str, Excess] = field(default_factory=dict)
    # "peers": other ISPs. "elsewhere": the same devices' other destinations. "baseline": the same devices at other
    # times. "last_version": the same devices on `last_version` of the app.
    yardstick: str = "peers"
    last_version: str | None = None
    # Other symptoms of the same trouble.
    also: tuple[str, ...] = ()


@dataclass(frozen=True)
class Alternative:
    """Another cause that fits the data as well, as a phrase, and a sentence on what would tell the two apart."""

    cause: str
    settled_by: str


@dataclass(frozen=True)
class Trouble:
    """A finding without its words. A field that does not apply is None."""

    cause: str
    isp: str | None
    hosting: str | None
    domain: str | None
    # For `delay` and `load`: the median device's extra time, and its 95% interval.
    excess_ms: float | None
    low_ms: float | None
    high_ms: float | None
    devices: int
    evidence: Evidence
    # "delay", "tail", "loss", "failures" or "load".
    symptom: str = "delay"
    # For the other symptoms: the mean device's share of such attempts, its 95% interval, and the yardstick's share.
    rate: float | None = None
    rate_low: float | None = None
    rate_high: float | None = None
    expected_rate: float | None = None
    # For the cause `release`.
    app: str | None = None
    app_version: str | None = None
    # Each is set where the trouble is confined to it.
    country: str | None = None
    network: str | None = None
    kind: str | None = None
    ip_version: int | None = None
    # The first and last local hour of each day: (19, 22) is from 19:00 to 23:00.
    local_hours: tuple[int, int] | None = None
    # The start of its first hour and the end of its last, in UTC. None if the data shows no beginning, or no end.
    began: datetime | None = None
    ended: datetime | None = None
    # The part of the ISP's devices that has it. The figures are then those devices'.
    share: float | None = None
    alternative: Alternative | None = None
    # How many of its devices are attested phones, and whether it holds without the unattested ones, among its peers
    # too. That is None if all its devices are the operator's own.
    attested_devices: int = 0
    holds_on_attested: bool | None = None
    # The fewest false devices that could account for it.
    devices_to_overturn: int | None = None
    # For `load`: "download" or "upload", if the records say which way the link was busy.
    load_direction: str | None = None

    @property
    def since(self) -> date | None:
        """Its first UTC day."""
        return self.began.date() if self.began else None

    @property
    def until(self) -> date | None:
        """Its last UTC day."""
        return (self.ended - timedelta(hours=1)).date() if self.ended else None

    @property
    def names(self) -> dict[str, str | int]:
        """The dimensions' values that select what is troubled, as in `Filter(None).narrow(**finding.names)`."""
        names = ("isp", "hosting", "domain", "app", "app_version", "country", "network", "kind", "ip_version")
        values = {name: getattr(self, name) for name in (*names, "load_direction")}
        values["load"] = "heavy" if self.symptom == "load" else None
        return {name: value for name, value in values.items() if value is not None}

    @property
    def identity(self) -> tuple[str | None, ...]:
        """The symptom and who has it, without what more data may refine: the cause, the part and the hours."""
        return self.symptom, self.isp, self.app, self.load_direction if self.isp else self.hosting or self.domain
