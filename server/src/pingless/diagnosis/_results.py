"""What a diagnosis says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import pandas as pd

from pingless.analysis._provenance import named, needs_naming
from pingless.diagnosis._wording import CHECKS, sentence


@dataclass(frozen=True)
class Excess:
    """The median over devices of the time above what was expected, and its 95% interval, which needs six devices."""

    excess_ms: float
    low_ms: float | None
    high_ms: float | None
    expected_ms: float
    devices: int


@dataclass(frozen=True)
class Evidence:
    # What was compared: "connections" or "dns", over these UTC days.
    measure: str
    first_day: date
    last_day: date
    # The usual time of whatever it was compared with.
    expected_ms: float
    # The lower bound of the excess once corrected for this many comparisons, and what it had to exceed.
    bound_ms: float
    comparisons: int
    threshold_ms: float
    # The devices on other ISPs that it was compared with. None if each device was compared with itself.
    peer_devices: int | None = None
    # Whether those days are the last quarter of the data, and not all of it.
    latest_days_only: bool = False
    # Set when an ISP is slow only in this part of its service.
    country: str | None = None
    network: str | None = None
    # Which of `radio` and `country` most of an ISP's rows lack, so that it may have been compared with unlike others.
    unmatched: tuple[str, ...] = ()
    # An ISP's other figures: its connections, its own resolver's median, and that resolver's quickest tenth.
    connections: Excess | None = None
    dns: Excess | None = None
    first_hop: Excess | None = None
    # The excess in each part with at least five devices, largest first.
    by_isp: Mapping[str, Excess] = field(default_factory=dict)
    by_hosting: Mapping[str, Excess] = field(default_factory=dict)
    by_domain: Mapping[str, Excess] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    cause: str
    isp: str | None
    hosting: str | None
    domain: str | None
    excess_ms: float
    low_ms: float
    high_ms: float
    devices: int
    evidence: Evidence
    # The first and last UTC day of the fault. None if the data shows no beginning, or no end.
    since: date | None = None
    until: date | None = None

    @property
    def names(self) -> dict[str, str]:
        """The dimensions' values that select what is slow, as in `Filter().narrow(**finding.names)`."""
        names = {"isp": self.isp, "hosting": self.hosting, "domain": self.domain}
        names |= {"country": self.evidence.country, "network": self.evidence.network}
        return {name: value for name, value in names.items() if value is not None}

    @property
    def sentence(self) -> str:
        """What is slow, by how much and since when, for a person to read."""
        return sentence(self)

    @property
    def check(self) -> str:
        """What its owner should look at first."""
        return CHECKS[self.cause]


class Proxy(NamedTuple):
    """A network where something near the device answers the SYN, so that connect times say nothing of the path."""

    isp: str
    network: str | None
    devices: int
    # "tls": servers' first bytes come much later than the connect. "flat": far servers connect as fast as near ones.
    evidence: str


class Untested(NamedTuple):
    """Something about which the absence of a finding says nothing."""

    # "isp", "resolver", "hosting", "domain" or "peering".
    test: str
    isp: str | None
    hosting: str | None
    domain: str | None
    devices: int
    # "few_devices", "nothing_to_compare", or "inconclusive": it looks slow, but that could be chance.
    reason: str


class Cleared(NamedTuple):
    """A subject that was tested over the whole period, and does not look slow."""

    test: str
    isp: str | None = None
    hosting: str | None = None
    domain: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    # Those that cost the most devices the most time come first.
    findings: list[Finding]
    proxies: list[Proxy]
    untested: list[Untested]
    # How many subjects each test covered.
    tested: Mapping[str, int]
    # The sources of the devices that were compared, and of those that were left out.
    sources: list[str]
    sources_left_out: list[str]
    # The attributions to show beside the names.
    credits: list[str]
    # A subject with no usable sample is not here, and not among the untested either.
    cleared: frozenset[Cleared] = frozenset()
    # The ISPs none of whose connections has a domain, hosting network, app or address to be compared on.
    without_destinations: frozenset[str] = frozenset()

    @property
    def proxied_isps(self) -> list[str]:
        """The ISPs on one of whose networks a proxy answers the SYN."""
        return sorted({proxy.isp for proxy in self.proxies})

    def to_frame(self) -> pd.DataFrame:
        """One row for each finding. As in other frames, a column `sources` marks probes and simulations."""
        columns = ["cause", "isp", "hosting", "domain", "excess_ms", "low_ms", "high_ms", "devices"]
        columns += ["since", "until", "sentence"]
        frame = pd.DataFrame([[getattr(each, name) for name in columns] for each in self.findings], columns=columns)
        if needs_naming(self.sources):
            frame["sources"] = named(self.sources)
        frame.attrs = {"sources": self.sources, "credits": self.credits}
        return frame
