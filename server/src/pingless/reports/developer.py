"""The report for an app's developer."""

from collections.abc import Iterable, Sequence
from datetime import date

import pandas as pd

from pingless.diagnosis import Finding, Untested
from pingless.disclosure.report_figures import largest_first, releasable, with_figures_of
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.reports import subjects
from pingless.reports.document import Report, Section
from pingless.reports.subjects import Subject
from pingless.statistics.census import time_spent
from pingless.statistics.comparison import compare_protocols, protocol_comparisons
from pingless.statistics.failures import failure_rates
from pingless.statistics.latency import latency

_STAGES = {
    "DNS look-up": ("dns", "rtt"),
    "TCP connect": ("tcp", "rtt"),
    "TLS handshake, after the connect": ("tcp", "handshake"),
    "QUIC handshake, in place of both": ("quic", "handshake"),
}
_SPLITS = {"country": "country", "isp": "ISP", "app_version": "app version"}
_OWN_CAUSES = ("hosting", "domain")


def app_report(study: Study, name: str, since: date | None = None, until: date | None = None) -> Report:
    """Builds an app's report. Raises `PinglessError` for an unknown name, or one with under five devices."""
    with study.instant():
        subject = subjects.find(study, "app", name, since, until)
        named = subject.own.excluding(domain=None)
        domains = largest_first(releasable(latency(study, ["domain", "party", "hosting"], named)))
        met = [each for each in subject.diagnosis.findings if subject.meets(each)]
        findings = [each for each in met if each.cause in _OWN_CAUSES]
        sections = [
            Section("domains", "Domains", f"{subject.what()}: one round trip to each server.", domains, 25),
            subject.trend(subject.focus(findings)),
            _parties(subject),
            _stages(subject),
            *_protocols(subject),
            _failures(subject),
            *(_split(subject, dimension, named) for dimension in _SPLITS),
        ]
        others = [each for each in met if each.cause not in _OWN_CAUSES]
        return subject.report(_verdict(subject, findings, domains), findings, others, [("App", subject.name)], sections)


def _verdict(subject: Subject, findings: Sequence[Finding], domains: pd.DataFrame) -> tuple[str, list[str]]:
    names, diagnosis = set(domains["domain"]), subject.diagnosis

    def named_by(subjects: Iterable[Finding | Untested]) -> set[str]:
        """The report's domains that these subjects name, directly or through their hosting network."""
        pairs = {(each.hosting, each.domain) for each in subjects if each.isp is None}
        within = domains["domain"][domains["hosting"].isin([hosting for hosting, domain in pairs if not domain])]
        return names & {*within, *(domain for _, domain in pairs)}

    slow = named_by(findings)
    doubtful = named_by(each for each in diagnosis.untested if each.reason == "inconclusive") - slow
    cleared = names & {each.domain for each in diagnosis.cleared}
    caveats = [f"Possibly slow, but not beyond chance: {', '.join(sorted(doubtful))}."] if doubtful else []
    caveats += (failures := subject.failures())
    if untested := len(names - slow - doubtful - cleared):
        caveats.append(f"Too little data to test {untested} of the {len(names)} domains in this report.")
    if findings:
        caveats.append("Each finding counts every device that uses that destination, from whichever app.")
        return f"The study found {subjects.problems(findings)} with the servers that {subject.name} uses.", caveats
    if failures:
        return f"Some of the connections that {subject.name} makes fail often.", caveats
    if doubtful or not cleared:
        return f"The study cannot tell whether the servers that {subject.name} uses are slow.", caveats
    return f"{subject.name} is healthy: none of its servers that could be tested is slow.", caveats


def _parties(subject: Subject) -> Section:
    where = subject.own.excluding(party=None)
    shares = releasable(time_spent(subject.study, "party", where, metric="rtt"))
    figures = with_figures_of(releasable(latency(subject.study, "party", where)), shares)
    if len(figures) < 2:
        # With one party left out as too small, the other's share would reveal it.
        figures = figures.drop(columns="share")
    text = (
        "A first party is a domain that is named like the app or its maker, unless the study has corrected that. The"
        " share is of all the time that connects took."
    )
    return Section("parties", "First against third party", text, figures.sort_values("party"))


def _stages(subject: Subject) -> Section:
    stages = [
        releasable(latency(subject.study, where=subject.own.of_kind(kind), metric=metric).assign(stage=stage))
        for stage, (kind, metric) in _STAGES.items()
    ]
    text = "What a new connection waits for before its first request. Android does not always say whose a look-up is."
    return Section("stages", "The cost of DNS, connect and TLS", text, pd.concat(stages, ignore_index=True))


def _protocols(subject: Subject) -> list[Section]:
    study, by = subject.study, ["tls_version", "tls_resumed"]
    used = releasable(latency(study, by, subject.own.excluding(tls_version=None), metric="handshake"))
    own = releasable(compare_protocols(study, subject.own).assign(basis="This app"))
    others = protocol_comparisons(study, subject.everyone, (), skipping=set(own["comparison"]))
    savings = pd.concat([own, *(releasable(each.assign(basis="All apps")) for each in others)], ignore_index=True)
    text = (
        "The change for each new connection, on the same destinations and networks; below zero is a saving. Where the"
        " app does not use both, the figure is from all apps. These are observations, not experiments."
    )
    return [
        Section(
            "tls", "TLS today", "The handshakes that the app makes over TCP, and their times.", used.sort_values(by)
        ),
        Section("savings", "What resumption, TLS 1.3 or QUIC would save", text, savings),
    ]


def _failures(subject: Subject) -> Section:
    where = subject.own.of_kind(None).excluding(domain=None)
    figures = releasable(failure_rates(subject.study, ["domain", "kind"], where)).dropna(subset="failure_rate")
    text = (
        "Refused, unanswered and unreachable attempts, and failed look-ups, as the mean of devices' own rates. One that"
        " the app gave up is no failure, nor is silence across a sleep or a change of network. A row needs five devices"
        " with a failure. Rows are in order of the lower end of their interval, highest first."
    )
    ordered = figures.sort_values(["failure_low", "failure_rate"], ascending=False, kind="stable")
    return Section("failures", "Failures", text, ordered, 12)


def _split(subject: Subject, dimension: str, named: Filter) -> Section:
    where = named.excluding(**{dimension: None}).excluding(isp=subject.diagnosis.proxied_isps)
    figures = releasable(latency(subject.study, ["domain", dimension], where))
    text = f"{subject.what()}, slowest first within each domain."
    text += " ISPs on which a proxy answers the SYN are left out." * bool(subject.diagnosis.proxied_isps)
    use = figures.groupby("domain", observed=True)["devices"].transform("sum")
    ordered = figures.assign(use=use).sort_values(["use", "domain", "device_median_ms"], ascending=[False, True, False])
    return Section(f"by_{dimension}", f"Each domain by {_SPLITS[dimension]}", text, ordered.drop(columns="use"), 48, 6)
