"""What both kinds of report begin with: their subject, and the study's diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import pandas as pd

from pingless.corrections.networks import unknown_name_message
from pingless.diagnosis import Diagnosis, Finding, diagnose
from pingless.disclosure.periods import safe_period
from pingless.disclosure.report_figures import releasable
from pingless.disclosure.rules import LEAST_DEVICES, rounded_devices
from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.networks.claims import naming
from pingless.query.study import Study
from pingless.reports.document import Report, Section
from pingless.statistics.cells import comparable_sources
from pingless.statistics.census import census
from pingless.statistics.failures import failure_rates
from pingless.statistics.latency import latency, trend
from pingless.statistics.proxies import remember_proxied
from pingless.statistics.reduction import aggregated

_NOUNS = {"isp": "ISP", "app": "app"}
_OFTEN = 0.1
_MOST_FAILING = 5
_MOST_DAILY_POINTS = 92


class Focus(NamedTuple):
    what: str
    where: Filter
    metric: str


@dataclass(frozen=True)
class Subject:
    study: Study
    name: str
    # Filters for the period's TCP attempts, or pings if the subject has only those: everyone's, and its own.
    everyone: Filter
    own: Filter
    diagnosis: Diagnosis
    devices: int
    first_day: date
    last_day: date

    def what(self, metric: str = "rtt") -> str:
        if metric != "rtt":
            return "Times from the ClientHello to the server's first byte"
        return "Pings" if self.own.kind == "ping" else "TCP connects"

    def failures(self) -> list[str]:
        """A caveat for each domain whose attempts often fail. A failure has no time, so no finding covers it."""
        rates = failure_rates(self.study, "domain", self.own)
        worst = releasable(rates[rates["low"] >= _OFTEN].nlargest(_MOST_FAILING, "low")).dropna(subset="failure_rate")
        return [
            f"{row['failure_rate']:.0%} of attempts to reach"
            f" {'servers with no known name' if pd.isna(row['domain']) else row['domain']} fail, on {row['devices']:,}"
            " devices or more. The study does not work out whose fault a failure is."
            for row in worst.to_dict("records")
        ]

    def meets(self, finding: Finding, metric: str = "rtt") -> bool:
        """Whether a fault affects enough of the subject's own devices to be named in its report."""
        return not releasable(latency(self.study, where=self.own.narrow(**finding.names), metric=metric)).empty

    def focus(self, findings: Sequence[Finding], metric: str = "rtt") -> Focus:
        """Selects the attempts that the first finding is about, or all of the subject's if there is none."""
        first = findings[0] if findings else None
        if first and first.evidence.measure == "dns":
            return Focus("Look-ups at your own resolver", self.own.of_kind("dns").narrow(resolver="isp"), "rtt")
        what = self.what(metric)
        if first and (destination := first.domain or first.hosting):
            where = self.own.narrow(**{"domain" if first.domain else "hosting": destination})
            return Focus(f"{what} to {destination}", where, metric)
        return Focus(what, self.own, metric)

    def trend(self, focus: Focus) -> Section:
        every = "day" if (self.last_day - self.first_day).days < _MOST_DAILY_POINTS else "week"
        figures = releasable(trend(self.study, where=focus.where, every=every, metric=focus.metric))
        text = f"{focus.what}, each UTC {every}. The devices change, so a step need not be the network's."
        return Section("trend", "Over time", text, figures, chart="trend")

    def report(
        self,
        verdict: tuple[str, list[str]],
        findings: list[Finding],
        others: list[Finding],
        facts: list[tuple[str, str]],
        sections: list[Section],
    ) -> Report:
        """Assembles the report, with its device counts rounded. `verdict` is a sentence and its caveats."""

        def rounded(some: list[Finding]) -> list[Finding]:
            return [replace(each, devices=rounded_devices(each.devices)) for each in some]

        title = f"Latency report for {self.name}"
        facts = [*facts, ("Devices", f"{rounded_devices(self.devices):,} or more")]
        data = self.first_day, self.last_day, self.diagnosis.sources, self.study.credits()
        return Report(title, verdict[0], rounded(findings), rounded(others), verdict[1], facts, sections, *data)


def problems(findings: Sequence[Finding]) -> str:
    return "one problem" if len(findings) == 1 else f"{len(findings)} problems"


def find(study: Study, dimension: str, name: str, since: date | None, until: date | None) -> Subject:
    if dimension == "isp":
        name = naming(study.engine, "isp").resolve(name)
    everyone = comparable_sources(study, Filter(None, since, until))[0]
    period = safe_period(study, everyone.narrow(**{dimension: name}))
    if not period:
        raise PinglessError(_why_not(study, dimension, name, everyone))
    first_day, last_day = period
    everyone = replace(everyone, kind="tcp", since=first_day, until=last_day)
    own = everyone.narrow(**{dimension: name})
    kinds = aggregated(
        study, ["kind"], selection.rows(study.engine, ["kind", "device_id"], own.of_kind(None)), ["count(*)"]
    )
    if {group.key[0] for group in kinds} & {"tcp", "ping"} == {"ping"}:
        everyone, own = everyone.of_kind("ping"), own.of_kind("ping")
    diagnosis = diagnose(study, everyone)
    remember_proxied(study.engine, everyone, diagnosis.proxied_isps)
    devices = int(census(study, where=own.of_kind(None))["devices"].iloc[0])
    return Subject(study, name, everyone, own, diagnosis, devices, first_day, last_day)


def _why_not(study: Study, dimension: str, name: str, where: Filter) -> str:
    rows = selection.rows(study.engine, [dimension, "device_id"], where)
    groups = sorted(aggregated(study, [dimension], rows, ["count(*)"]), key=lambda group: -group.devices)
    devices = {str(group.key[0]): group.devices for group in groups if group.key[0] is not None}
    if name not in devices:
        return unknown_name_message(
            _NOUNS[dimension], name, list(devices), " in this period" if where.since or where.until else ""
        )
    if devices[name] < LEAST_DEVICES:
        return f"{name!r} has under {LEAST_DEVICES} devices ({devices[name]}), so a report could reveal its volunteers"
    return f"{name!r} has too few devices each day for so short a period: give a longer one"
