"""The report for an ISP."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from pingless.diagnosis import Cleared, Finding
from pingless.disclosure.report_figures import largest_first, releasable, with_figures_of
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.reports import subjects
from pingless.reports.commands import reproduction
from pingless.reports.document import Report, Section
from pingless.statistics.census import census
from pingless.statistics.comparison import against_other_isps, compare
from pingless.statistics.failures import failure_rates
from pingless.statistics.latency import latency

_TESTS = {"isp": "Its connections", "resolver": "Its own resolver"}
_REASONS = {
    "few_devices": "could not be tested: there are too few devices.",
    "nothing_to_compare": "could not be tested: too few devices on other ISPs are comparable.",
    "inconclusive": "may be slow, but with these devices that could be chance.",
}
_MATCHED = (
    "The difference is against other ISPs on the same destinations, radio and country, leaving out any found slow."
)


@dataclass(frozen=True)
class _Isp:
    subject: subjects.Subject
    # "rtt", or "first-byte" if a proxy answers the SYN, since only the server's first byte then crosses the path.
    metric: str

    def own(self, by: Sequence[str], where: Filter | None = None) -> pd.DataFrame:
        subject = self.subject
        return releasable(latency(subject.study, by, where or subject.own, metric=self.metric))

    def compared(self, by: Sequence[str], where: Filter | None = None) -> pd.DataFrame:
        subject = self.subject
        where = where or subject.everyone
        metric, proxied = ("rtt", []) if where.kind == "dns" else (self.metric, subject.diagnosis.proxied_isps)
        own = releasable(latency(subject.study, by, where.narrow(isp=subject.name), metric=metric))
        slow = [each.isp for each in subject.diagnosis.findings if each.isp and not each.hosting]
        differences = against_other_isps(subject.study, subject.name, None, where, by, metric, [*proxied, *slow])
        return largest_first(with_figures_of(own, releasable(differences)))


def isp_report(study: Study, name: str, since: date | None = None, until: date | None = None) -> Report:
    """Builds an ISP's report. Raises `PinglessError` for an unknown name, or one with under five devices."""
    with study.instant():
        subject = subjects.find(study, "isp", name, since, until)
        name = subject.name
        isp = _Isp(subject, "first-byte" if name in subject.diagnosis.proxied_isps else "rtt")
        findings = [each for each in subject.diagnosis.findings if each.isp == name]
        hosting = isp.compared(["hosting"], subject.everyone.excluding(hosting=None))
        sections = [
            Section(
                "networks",
                "Against other ISPs",
                f"{subject.what(isp.metric)}. {_MATCHED}",
                isp.compared(["country", "network", "radio"]),
            ),
            subject.trend(focus := subject.focus(findings, isp.metric)),
            Section("hosting", "Hosting networks", _MATCHED, hosting, chart="differences"),
            _prefixes(isp, findings),
            Section("apps", "Main apps", _MATCHED, isp.compared(["app"], subject.everyone.excluding(app=None)), 10),
            *_resolvers(isp),
            _ip_versions(isp),
            _hours(subject.study, focus),
            reproduction(findings, _destinations(isp), isp.metric),
        ]
        others = [each for each in subject.diagnosis.findings if each.isp is None and subject.meets(each, isp.metric)]
        return subject.report(_verdict(isp, findings), findings, others, _facts(isp), sections)


def _verdict(isp: _Isp, findings: Sequence[Finding]) -> tuple[str, list[str]]:
    name, diagnosis = isp.subject.name, isp.subject.diagnosis
    untested = [each for each in diagnosis.untested if each.isp == name]
    gaps = {each.test: each.reason for each in untested if each.test in _TESTS}
    failures = isp.subject.failures()
    caveats = failures + [f"{_TESTS[test]} {_REASONS[reason]}" for test, reason in gaps.items()]
    if name in diagnosis.without_destinations:
        caveats.append("No destination is known for its connections, so they cannot be compared with other ISPs'.")
    routes = [each for each in untested if each.test == "peering"]
    if doubtful := sum(each.reason == "inconclusive" for each in routes):
        caveats.append(f"Routes to hosting networks that may be slow, though not beyond chance: {doubtful}.")
    if len(routes) > doubtful:
        caveats.append(f"Routes to hosting networks with too little data to test: {len(routes) - doubtful}.")
    if isp.metric != "rtt":
        caveats.append(
            "A proxy in this network answers the SYN, so connect times end there and were not tested. The tables give"
            " the time from the ClientHello to the server's first byte instead."
        )
    if findings:
        return f"The study found {subjects.problems(findings)} on {name}.", caveats
    if Cleared("isp", name) not in diagnosis.cleared or isp.metric != "rtt":
        if "isp" not in gaps and isp.metric == "rtt":
            caveats.append("Its connections could not be tested: none was timed on a network that is fair to compare.")
        return f"The study cannot tell whether {name} is slow.", caveats
    if failures:
        return f"Nothing that could be tested on {name} is slow, but some connections fail often.", caveats
    if "inconclusive" in {each.reason for each in untested}:
        return f"The study found no problem on {name}, but cannot rule one out.", caveats
    return f"{name} is healthy: nothing that could be tested is slow.", caveats


def _facts(isp: _Isp) -> list[tuple[str, str]]:
    subject = isp.subject

    def known(dimension: str) -> list[str]:
        values = largest_first(releasable(census(subject.study, dimension, subject.own.of_kind(None))))[dimension]
        return [str(value) for value in values.dropna()]

    return [
        ("Network", ", ".join(f"AS{number}" for number in known("asn")) or "ASN not recorded"),
        ("Country", ", ".join(known("country")) or "Not recorded"),
    ]


def _destinations(isp: _Isp) -> pd.DataFrame:
    """Destinations to reproduce a finding with: those with an address that many devices share, then names alone."""
    where = isp.subject.own.narrow(port=[443, None])
    pinned = isp.own(["domain", "hosting", "ip"], where.excluding(ip=None))
    return pd.concat(map(largest_first, (pinned, isp.own(["domain", "hosting"], where))), ignore_index=True)


def _prefixes(isp: _Isp, findings: Sequence[Finding]) -> Section:
    """The section on address prefixes. If every finding is a slow route, it covers only those hosting networks."""
    where = isp.subject.everyone.excluding(prefix=None)
    if findings and all(each.cause == "peering" for each in findings):
        where = where.narrow(hosting=[each.hosting for each in findings])
    figures = isp.compared(["prefix", "hosting"], where)
    figures = figures.sort_values("difference_low_ms", ascending=False, kind="stable", ignore_index=True)
    text = f"Addresses by /24 and /48, which need not be what is announced. The surest excess is first. {_MATCHED}"
    return Section("prefixes", "Prefixes", text, figures, 12)


def _resolvers(isp: _Isp) -> list[Section]:
    subject = isp.subject
    dns, own = subject.everyone.of_kind("dns"), subject.own.of_kind("dns")
    failures = releasable(failure_rates(subject.study, "resolver", own.excluding(outcome="nxdomain")))
    text = (
        "DNS look-ups. Only your own resolver is compared with other ISPs'; a local one is a home router's cache."
        " A name that does not exist is no failure, and a rate needs five devices with a failure."
    )
    sections = [Section("resolvers", "Resolvers", text, with_figures_of(isp.compared(["resolver"], dns), failures))]
    addresses = largest_first(releasable(latency(subject.study, "ip", own.narrow(resolver="isp").excluding(ip=None))))
    if len(addresses):
        text = "Devices report a resolver's address only if it is public."
        sections.append(Section("resolver_addresses", "Your resolvers by address", text, addresses))
    return sections


def _ip_versions(isp: _Isp) -> Section:
    subject = isp.subject
    v4, v6 = (subject.own.narrow(ip_version=version) for version in (4, 6))
    differences = releasable(compare(subject.study, v4, v6, metric=isp.metric, paired=True)).assign(ip_version=6)
    figures = with_figures_of(isp.own(["ip_version"], subject.own.excluding(ip_version=None)), differences)
    text = "The difference is IPv6's time less IPv4's, on the same device and destination."
    return Section("ip_versions", "IPv4 against IPv6", text, figures.sort_values("ip_version"))


def _hours(study: Study, focus: subjects.Focus) -> Section:
    figures = releasable(latency(study, "local_hour", focus.where.excluding(local_hour=None), metric=focus.metric))
    text = f"{focus.what}, by each device's clock. An evening rise points to congestion, a level line to the path."
    return Section("hours", "Hour of the day", text, figures.sort_values("local_hour"), chart="hours")
