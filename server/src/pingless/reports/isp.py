"""The report for an ISP."""

from collections.abc import Sequence

import pandas as pd

from pingless.diagnosis import Diagnosis, Finding
from pingless.disclosure.report_figures import largest_first, releasable, with_figures_of
from pingless.query.filter import TCP, Filter, fair_to_isps
from pingless.reports import loads, sections, tables, tested
from pingless.reports.assembly import COLUMNS, Contents, Reader
from pingless.reports.commands import reproduction
from pingless.reports.document import KeyFigure, Opening, Plot, Section
from pingless.reports.exhibits import exhibits
from pingless.reports.openings import Brief, Outcome, opening
from pingless.reports.subjects import Subject, what
from pingless.reports.survey import Plan
from pingless.reports.views import FAILED, MEDIAN, RESENT, TAIL, View, cells_of
from pingless.statistics.comparison import compare, strata_of, to_known_destinations
from pingless.statistics.excess import against_peers

_SEARCHES = {
    "incident": "Incidents of hours or days",
    "local_hours": "Certain hours of each day",
    "ipv6": "One IP version alone",
    "share": "A part of its devices alone",
}
_LEAST_GAIN_MS = 5
_MATCHED = (
    "The difference is against other ISPs on the same destinations, radio and country, leaving out any found slow."
)
_PROXY = (
    "A proxy in this network answers the SYN, so connect times end there and were not tested. The tables give the time"
    " from the ClientHello to the server's first byte instead."
)


def unfit_as_peers(name: str, diagnosis: Diagnosis, proxied: Sequence[str]) -> list[str]:
    """The ISP itself, those with a proxy, and those that are slow to most destinations at all hours."""
    lasting = (each for each in diagnosis.findings if each.symptom == "delay" and not (each.ended or each.local_hours))
    return sorted({name, *proxied, *(each.isp for each in lasting if each.isp and not (each.hosting or each.domain))})


def _contents(subject: Subject) -> Contents:
    main = subject.main
    findings = [each for each in subject.findings if each.isp == subject.name and each.cause != "mapping"]
    hosting = _compared(subject, main.known("hosting"), ["hosting"])
    networks = _compared(subject, main, ["country", "network", "radio"])
    apps = _compared(subject, main.known("app"), ["app"])
    against = Plot("differences", "Slower than other ISPs (ms)")
    parts = [
        Section("networks", "Against other ISPs", f"{what(main)}. {_MATCHED}", networks, yardstick="difference"),
        sections.trend(subject),
        _hours(subject),
        sections.tail(subject),
        *sections.failure_trend(subject),
        sections.failures(subject),
        loads.delay(subject, loads.view_of(subject)),
        loads.goodput(subject),
        Section(
            "hosting", "By hosting network", f"{what(main)}. {_MATCHED}", hosting, chart=against, yardstick="difference"
        ),
        _prefixes(subject, findings),
        Section("apps", "Main apps", _MATCHED, apps, 10, yardstick="difference"),
        *_resolvers(subject),
        _ip_versions(subject),
        reproduction(findings, _destinations(subject), main),
    ]
    caveats = [_PROXY] if main.metric != "rtt" else []
    if subject.name in subject.diagnosis.without_destinations:
        caveats.append("No destination is known for its connections, so they cannot be compared with other ISPs'.")
    facts = [("Network", _listed(subject, "asn", "AS")), ("Country", _listed(subject, "country"))]
    tests = _tests(subject, set(hosting["hosting"]))
    return Contents(facts, findings, exhibits(subject, findings), tests, caveats, parts)


def _opening(subject: Subject, contents: Contents, outcome: Outcome) -> Opening:
    parts = {each.name: each for each in contents.sections}
    leads = [parts[name] for name in ("hosting", "trend", "hours", "failure_trend") if name in parts]
    like_for_like = [
        KeyFigure("Against other ISPs, like for like", f"{difference} ms", interval and f"95% interval {interval}")
        for row in _differences(subject, subject.main, []).to_dict("records")
        for difference, interval in [tables.with_interval("difference_ms", row)]
    ]
    brief = Brief(
        f"on {subject.name}",
        *contents[1:4],
        leads,
        [*_gains(parts["hosting"]), *loads.gains(parts["load"])],
        like_for_like,
    )
    return opening(subject, brief, outcome)


def _gains(hosting: Section) -> list[str]:
    assert hosting.figures is not None
    slower = hosting.figures[hosting.figures["difference_low_ms"] >= _LEAST_GAIN_MS]
    return [
        f"Your clearest gap is to {row['hosting']}, at {row['difference_ms']:,.0f} ms slower than other ISPs."
        for row in slower.sort_values("difference_low_ms", kind="stable").tail(1).to_dict("records")
    ]


def _tests(subject: Subject, hostings: set[str]) -> list[tested.Test]:
    examined, main = subject.diagnosis.about(isp=subject.name), subject.main.kind or "tcp"
    whole = [each for each in examined if not each.hosting and not each.domain]
    quic = [each for each in whole if each.extent == "quic"]
    connections = [each for each in whole if each.test == "isp" and each.extent != "quic"]
    resolver = [each for each in whole if each.test == "resolver"]
    # The figures of an ISP with a proxy are of another time than the one that is tested.
    timed, excuse = (
        (connections, tested.NO_DATA) if subject.main.metric == "rtt" else ([], "Not tested: a proxy answers")
    )
    return [
        *(tested.measured(main, measure, timed, excuse) for measure in (MEDIAN, TAIL) if main != "dns"),
        *(tested.measured(main, measure, connections) for measure in (FAILED, RESENT) if main != "dns"),
        *(tested.measured("quic", measure, quic) for measure in (MEDIAN, FAILED) if main == "tcp"),
        *(tested.measured("dns", measure, resolver) for measure in (MEDIAN, FAILED)),
        *tested.under_load(subject, whole),
        *tested.searches(whole, _SEARCHES),
        tested.Test("Each hosting network from here", [each for each in examined if each.hosting in hostings]),
    ]


def _listed(subject: Subject, dimension: str, prefix: str = "") -> str:
    values, has_more = subject.common(dimension)
    return ", ".join([*(prefix + value for value in values), *["others"] * has_more]) or "Not recorded"


def _compared(subject: Subject, view: View, by: Sequence[str]) -> pd.DataFrame:
    """Its own figures, which are `summary`'s, with the matched difference of the devices that are fair to compare."""
    return largest_first(with_figures_of(subject.own(view, by), _differences(subject, view, by)))


def _differences(subject: Subject, view: View, by: Sequence[str]) -> pd.DataFrame:
    strata, view = strata_of(view.where), fair(view)
    own = to_known_destinations(cells_of(subject.rows, view, list(dict.fromkeys([*strata, *by]))), strata)
    return releasable(against_peers(own, subject.peers.cells(view, strata), strata, by))


def fair(view: View) -> View:
    """All attempts of the view's kind that can be held against an ISP, so that the tables share one query."""
    every = View(fair_to_isps(Filter(view.kind)), view.metric)
    return every.narrow(resolver="isp") if view.kind == "dns" else every


def _destinations(subject: Subject) -> pd.DataFrame:
    """Destinations to reproduce a finding with: those with an address that many devices share, then names alone."""
    web = subject.main.narrow(port=[443, None])
    by = ["domain", "hosting", "ip_version"]
    return pd.concat(map(largest_first, (subject.own(web.known("ip"), [*by, "ip"]), subject.own(web, by))))


def _prefixes(subject: Subject, findings: Sequence[Finding]) -> Section:
    """The section on address prefixes. If every finding is a slow route, it covers only those hosting networks."""
    view = subject.main.known("prefix")
    if findings and all(each.cause == "peering" for each in findings):
        view = view.narrow(hosting=[each.hosting for each in findings])
    figures = _compared(subject, view, ["prefix", "hosting"])
    figures = figures.sort_values("difference_low_ms", ascending=False, kind="stable", ignore_index=True)
    text = (
        "Addresses by /24 and /48, which need not be what is announced. The surest excess is first. It is against other"
        " ISPs to the same domains, at whatever addresses they were given."
    )
    return Section("prefixes", "Prefixes", text, figures, 12, yardstick="difference")


def _resolvers(subject: Subject) -> list[Section]:
    dns = subject.view("dns")
    figures = with_figures_of(_compared(subject, dns, ["resolver"]), subject.own(dns.measuring(FAILED), ["resolver"]))
    text = (
        "DNS look-ups. Only your own resolver is compared with other ISPs'; a local one is a home router's cache."
        " Answers that a name does not exist are left out here, and a rate needs five devices with a failure."
    )
    parts = [Section("resolvers", "Resolvers", text, figures, yardstick="difference")]
    if len(addresses := largest_first(subject.own(dns.narrow(resolver="isp").known("ip"), ["ip"]))):
        text = "Devices report a resolver's address only if it is public."
        parts.append(Section("resolver_addresses", "Your resolvers by address", text, addresses))
    return parts


def _ip_versions(subject: Subject) -> Section:
    main = subject.main
    v4, v6 = (main.where.narrow(ip_version=version) for version in (4, 6))
    differences = releasable(compare(subject.rows, v4, v6, metric=main.metric, paired=True)).assign(ip_version=6)
    figures = with_figures_of(subject.own(main.known("ip_version"), ["ip_version"]), differences)
    text = "The difference is IPv6's time less IPv4's, on the same device and destination."
    return Section("ip_versions", "IPv4 against IPv6", text, figures, yardstick="difference")


def _hours(subject: Subject) -> Section:
    figures = subject.beside_peers(subject.main.known("local_hour"), ["local_hour"])
    text = (
        f"{what(subject.main)}, by each device's clock. An evening rise that other ISPs do not share points to"
        " congestion."
    )
    return Section("hours", "Hour of the day", text, figures, chart=Plot("line", MEDIAN.axis), yardstick="line")


def _usual_views(plan: Plan) -> list[tuple[View, Sequence[str]]]:
    matched = [(fair(View(where)), strata_of(where)) for where in (TCP, Filter("dns"))]
    return [
        *sections.usual_views(plan),
        (View(TCP).known("local_hour"), ["local_hour"]),
        *matched,
        (loads.FAIR, [loads.DIRECTION]),
    ]


_COLUMNS = (*COLUMNS, "port", "resolver", "tls_first_byte_ms", "asn", "weak_wifi", "hotspot", "roaming")
READER = Reader(_COLUMNS, _usual_views, _contents, _opening)
