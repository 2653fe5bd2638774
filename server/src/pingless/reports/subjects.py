"""A report's subject, with what every table is answered from: its rows, its peers and the study's diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from pingless.diagnosis import Diagnosis, Finding
from pingless.disclosure.findings import releasable_finding
from pingless.disclosure.report_figures import largest_first, releasable, with_peers
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import selection
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study
from pingless.record.countries import country_name
from pingless.reports.peers import Peers
from pingless.reports.survey import Plan
from pingless.reports.views import View, cells_of, summed
from pingless.statistics.marks import sources_of
from pingless.statistics.reduction import device_totals

KINDS = {
    "tcp": "TCP connects",
    "ping": "Pings",
    "quic": "QUIC handshakes",
    "dns": "DNS look-ups",
    "stun": "STUN requests",
}
_FIRST_BYTE = "Times from the ClientHello to the server's first byte"


@dataclass(frozen=True)
class Subject:
    plan: Plan
    # An excerpt of its own attempts.
    rows: Study
    peers: Peers
    # The whole study, the part of it that was diagnosed, and the result.
    study: Study
    diagnosed: Filter
    diagnosis: Diagnosis
    proxied_isps: Sequence[str]

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def title(self) -> str:
        return country_name(self.name) if self.plan.dimension == "country" else self.name

    def part(self, isp: str, rows: Study, peers: Peers) -> Self:
        """One ISP of a country, with these rows of its own."""
        return replace(self, plan=self.plan._replace(dimension="isp", name=isp, market=()), rows=rows, peers=peers)

    @cached_property
    def _census(self) -> pd.DataFrame:
        by = ["kind", "load", *["country", "asn"] * (self.plan.dimension == "isp")]
        return device_totals(self.rows, by, EVERYTHING, (), {"attempts": "count(*)"})

    @property
    def devices(self) -> int:
        return self._census["device_id"].nunique()

    @cached_property
    def sources(self) -> set[str]:
        return sources_of(self._census["device_id"].unique(), self.study.device_sources())

    def common(self, dimension: str) -> tuple[list[str], bool]:
        """The values that five of its devices have, commonest first, and whether five more have rarer ones."""
        devices = self._census.groupby(dimension, observed=True)["device_id"].nunique().rename("devices").reset_index()
        values = largest_first(releasable(devices))[dimension]
        rarer = self._census[self._census[dimension].notna() & ~self._census[dimension].isin(values)]
        return list(map(str, values)), rarer["device_id"].nunique() >= LEAST_DEVICES

    @cached_property
    def kinds(self) -> list[str]:
        present = self.common("kind")[0]
        return [kind for kind in KINDS if kind in present]

    @cached_property
    def has_load(self) -> bool:
        """Whether five of its devices made an attempt while their link was busy."""
        return "heavy" in self.common("load")[0]

    def view(self, kind: str | None) -> View:
        """If a proxy answers an ISP's SYNs, only the server's first byte crosses the path."""
        is_proxied = self.plan.dimension == "isp" and self.name in self.proxied_isps
        return View(Filter(kind), "first-byte" if is_proxied and kind == "tcp" else "rtt")

    @cached_property
    def main(self) -> View:
        """Its TCP connects, or whatever it has in their place."""
        return self.view(next(iter(self.kinds), "tcp"))

    def own(self, view: View, by: Sequence[str]) -> pd.DataFrame:
        return summed(cells_of(self.rows, view, by), view.measure, by)

    def beside_peers(self, view: View, by: Sequence[str], theirs: View | None = None) -> pd.DataFrame:
        return with_peers(self.own(view, by), self.peers.figures(theirs or view, by))

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings that name it, and those that touch five of its devices, fit to be shown."""
        about = [each for each in self.diagnosis.findings if each.names.get(self.plan.dimension) in (self.name, None)]
        met = [each for each in about if self.plan.dimension in each.names or self._meets(each)]
        return [self._released(each) for each in met if each.devices >= LEAST_DEVICES]

    def _released(self, finding: Finding) -> Finding:
        key = "released", repr(self.diagnosed), self.diagnosis.findings.index(finding)
        return self.study.engine.remembered(key, lambda: releasable_finding(self.study, self.diagnosed, finding))

    def _meets(self, finding: Finding) -> bool:
        where = Filter(None, finding.since, finding.until).narrow(**finding.names)
        if finding.evidence.measure == "dns":
            where = where.of_kind("dns")
        rows = selection.rows(self.rows.engine, ["device_id"], where)
        ((devices,),) = self.rows.engine.fetch(f"SELECT count(DISTINCT device_id) FROM ({rows}) AS attempts")
        return bool(devices >= LEAST_DEVICES)


def what(view: View) -> str:
    """The attempts of a view, in words."""
    if view.measure.symptom == "load":
        return "The delay that a busy link adds to handshakes"
    if view.metric != "rtt" and not view.measure.out_of:
        return _FIRST_BYTE if view.metric == "first-byte" else "TLS handshakes"
    return KINDS[view.kind or "tcp"]
