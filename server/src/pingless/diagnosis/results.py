"""What a diagnosis says."""

from collections.abc import Mapping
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
