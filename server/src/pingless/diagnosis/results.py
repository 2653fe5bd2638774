"""What a diagnosis says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from pingless.diagnosis.findings import Finding
from pingless.query.provenance import named, needs_naming
from pingless.statistics.proxy_search import Proxy


class Untested(NamedTuple):
    """A subject that could not be tested, or not conclusively. Having no finding does not mean that it is healthy."""

    # "isp", "resolver", "hosting", "domain" or "peering".
    test: str
    isp: str | None
    hosting: str | None
    domain: str | None
    devices: int
    # "few_devices", "nothing_to_compare", or "inconclusive": it looks slow, but that could be chance.
    reason: str


class Examined(NamedTuple):
    """One question that was asked of one subject, with its answer and figures."""

    # "isp", "resolver", "hosting", "domain", "peering" or "release".
    test: str
    # "delay", "tail", "loss" or "failures".
    symptom: str
    # "period": all of it. "incident": any run of hours. "local_hours": any hours of each day. For an ISP also "quic",
    # "ipv6" and "share": a part of its devices.
    extent: str
    # "found", "clear", "explained" by a finding about another subject or extent, or one of `Untested`'s reasons.
    verdict: str
    devices: int
    isp: str | None = None
    hosting: str | None = None
    domain: str | None = None
    app: str | None = None
    app_version: str | None = None
    # Milliseconds for a delay, or else a share from 0 to 1: the subject's, its 95% interval, and the yardstick's.
    # A search of many extents has no one figure, and leaves these None.
    value: float | None = None
    low: float | None = None
    high: float | None = None
    expected: float | None = None
    # As in `Evidence`.
    yardstick: str = "peers"
    # For a release, the stage: "dns", "connections" or "tls".
    measure: str | None = None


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
    # Every question that was asked, and every one that could not be.
    examined: Sequence[Examined] = ()

    def about(self, **names: str | None) -> list[Examined]:
        """What was examined under these names, as in `about(isp="Avelorn Mobile", hosting=None)`."""
        return [each for each in self.examined if all(getattr(each, key) == name for key, name in names.items())]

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
