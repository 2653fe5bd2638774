"""What a diagnosis says."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from pingless.diagnosis.findings import FIELDS, Finding
from pingless.query.provenance import named, needs_naming
from pingless.statistics.proxy_search import Proxy

TESTS = ("isp", "resolver", "hosting", "domain", "peering")
REASONS = ("inconclusive", "nothing_to_compare", "few_days", "few_devices")


class Untested(NamedTuple):
    """A subject that could not be tested, or not conclusively. Having no finding does not mean that it is healthy."""

    # "isp", "resolver", "hosting", "domain" or "peering".
    test: str
    isp: str | None
    hosting: str | None
    domain: str | None
    devices: int
    # One of `REASONS`. "inconclusive" means that it looks bad, but that could be chance.
    reason: str


class Examined(NamedTuple):
    """One question that was asked of one subject, with its answer and figures."""

    # "isp", "resolver", "hosting", "domain", "peering" or "release".
    test: str
    # "delay", "tail", "loss", "failures" or "load".
    symptom: str
    # "period": all of it. "incident": any run of hours. "local_hours": any hours of each day. For an ISP also "quic",
    # "ipv6" and "share": a part of its devices.
    extent: str
    # "found", "clear", "explained" by a finding about another subject or extent, one of `REASONS`, "proxy" if
    # one answers the SYN, or "not_recorded" if the study has no such failure or loss at all.
    verdict: str
    devices: int
    isp: str | None = None
    hosting: str | None = None
    domain: str | None = None
    app: str | None = None
    app_version: str | None = None
    # Milliseconds for a time, or else a share from 0 to 1: the subject's, its 95% interval, and the yardstick's.
    # A search of many extents has no one figure, and leaves these None.
    value: float | None = None
    low: float | None = None
    high: float | None = None
    expected: float | None = None
    # As in `Evidence`.
    yardstick: str = "peers"
    # For a release, the stage: "dns", "connections" or "tls". For `load`, the direction.
    measure: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    # By symptom, and within one those that cost the most devices the most come first.
    findings: list[Finding]
    proxies: list[Proxy]
    # The sources of the devices that were compared, and of those that were left out.
    sources: list[str]
    sources_left_out: list[str]
    # The attributions to show beside the names.
    credits: list[str]
    # Every question that was asked, and every one that could not be. A subject without a sample has none.
    examined: Sequence[Examined] = ()
    # The ISPs none of whose connections has a domain, hosting network, app or address to be compared on.
    without_destinations: frozenset[str] = frozenset()
    # If the study was too large to be read whole, about how many attempts were kept of each device, and how many
    # devices of the largest ISPs were left out.
    thinned_to: int | None = None
    devices_left_out: int = 0
    # The symptoms of which the study has no instance at all, so that they could not be tested.
    not_recorded: Sequence[str] = ()

    @cached_property
    def _lasting_delays(self) -> list[Examined]:
        return [each for each in self.examined if each[1:3] == ("delay", "period") and each.test in TESTS]

    @cached_property
    def tested(self) -> Mapping[str, int]:
        """How many subjects each test covered, for a delay over the whole period."""
        answered = ("found", "clear", "explained", "inconclusive")
        counts = Counter(each.test for each in self._lasting_delays if each.verdict in answered)
        return {test: counts[test] for test in TESTS}

    @cached_property
    def untested(self) -> list[Untested]:
        """The subjects that could not be tested for a delay over the whole period, or not conclusively."""
        gaps = [
            Untested(each.test, each.isp, each.hosting, each.domain, each.devices, each.verdict)
            for each in self._lasting_delays
            if each.verdict in REASONS
        ]
        return sorted(
            gaps, key=lambda each: (TESTS.index(each.test), -each.devices, *(name or "" for name in each[1:4]))
        )

    def about(self, **names: str | None) -> list[Examined]:
        """What was examined under these names, as in `about(isp="Avelorn Mobile", hosting=None)`."""
        return [each for each in self.examined if all(getattr(each, key) == name for key, name in names.items())]

    @property
    def proxied_isps(self) -> list[str]:
        """The ISPs on one of whose networks a proxy answers the SYN."""
        return sorted({proxy.isp for proxy in self.proxies})

    def to_frame(self) -> pd.DataFrame:
        """One row for each finding. As in other frames, a column `sources` marks probes and simulations."""
        columns = [name for name in FIELDS if name != "check"]
        frame = pd.DataFrame([[getattr(each, name) for name in columns] for each in self.findings], columns=columns)
        if needs_naming(self.sources):
            frame["sources"] = named(self.sources)
        frame.attrs = {"sources": self.sources, "credits": self.credits}
        return frame
