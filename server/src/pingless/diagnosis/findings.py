"""A finding: its figures, its evidence, and the words in which a person reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from pingless.statistics.estimates import Excess

_CHECKS = {
    "hosting": "Check where its servers are against where these users are, and its transit towards their ISPs.",
    "isp_core": "Check the path beyond the resolver: gateways, address translation, backhaul and transit.",
    "access": "Check the radio or last-mile network: its load, scheduling and buffers, and the backhaul behind it.",
    "isp": "Run a traceroute from an affected line: it shows whether the delay is in the first hop or beyond.",
    "resolver": "Check the resolvers' load, their cache hit rate, and how far they are from subscribers.",
    "domain": "Check which region the name resolves to for these users, and whether it bypasses the CDN.",
    "peering": "Check the routes between the two networks in both directions, and the load on their interconnects.",
}

_NETWORKS = {"wifi": "Wi-Fi", "cellular": "cellular", "ethernet": "Ethernet", "other": "other networks"}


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
    # Which of `radio` and `country` most of the ISP's rows lack, so that the comparison could not match on it.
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
        return _sentence(self)

    @property
    def check(self) -> str:
        """What its owner should look at first."""
        return _CHECKS[self.cause]


def _sentence(finding: Finding) -> str:
    evidence = finding.evidence
    scope = [f"in {evidence.country}"] * bool(evidence.country)
    scope += [f"on {_NETWORKS[evidence.network]}"] if evidence.network else []
    isp = " ".join([str(finding.isp), *scope])
    interval = f"95% interval {finding.low_ms:,.0f} to {finding.high_ms:,.0f} ms, {finding.devices:,} devices"
    slower = f"{finding.excess_ms:,.0f} ms slower"
    usual = f"{evidence.expected_ms:,.0f} ms"
    to_most = f"{isp} is {slower} than other ISPs' {usual} to the same destinations ({interval})."
    resolver = f"The resolver of {isp} is {slower} than other ISPs' {usual} ({interval})."
    own_dns = _beside(evidence.first_hop or evidence.dns)

    match finding.cause:
        case "hosting":
            text = f"{finding.hosting} is {slower} than the same devices' {usual} to other destinations ({interval})."
            text += " That holds from most ISPs, so the cause lies with the hosting." * (len(evidence.by_isp) > 1)
        case "domain":
            text = f"{finding.domain} is {slower} than the same devices' {usual} to other destinations ({interval})."
            text += f" The rest of {finding.hosting} is normal." if finding.hosting else ""
        case "peering":
            text = f"{isp} reaches {finding.hosting} {slower} than other ISPs' {usual} ({interval})."
            text += " Both are otherwise normal, so the cause lies on the route between them."
        case "isp_core":
            text = f"{to_most} Its DNS answers fast{own_dns}, so the delay is in its core network."
        case "access" if evidence.measure == "dns":
            text = f"{resolver} So are its connections{_beside(evidence.connections)}: the delay is in the first hop."
        case "access":
            text = f"{to_most} Its DNS is slow too{own_dns}, so the delay is in the first hop."
        case "resolver" if evidence.connections and evidence.connections.low_ms is not None:
            text = f"{resolver} Its connections do not share the delay{_beside(evidence.connections)}."
        case "resolver":
            text = f"{resolver} It has too few connections to tell whether they share the delay."
        case _:
            text = f"{to_most} Too little is known of its own resolver to say where."
    if unknown := " or ".join(evidence.unmatched):
        text += f" Its rows give no {unknown}, and a difference there would look the same."
    if finding.since:
        text += f" It began on about {finding.since}."
    elif evidence.latest_days_only:
        text += f" It shows only in the latest days, from {evidence.first_day}."
    if finding.until:
        text += f" It ended on about {finding.until}."
    return text


def _beside(figures: Excess | None) -> str:
    return f" ({round(figures.excess_ms):+,} ms against other ISPs)" if figures else ""
