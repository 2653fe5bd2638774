"""The report for an app's developer."""

from collections.abc import Collection, Set
from dataclasses import replace
from datetime import timedelta

import pandas as pd

from pingless.diagnosis import Examined, Finding
from pingless.disclosure.report_figures import largest_first, releasable, with_figures_of
from pingless.query.excerpt import excerpt
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.reports import loads, sections, tested
from pingless.reports.assembly import COLUMNS, Contents, Reader
from pingless.reports.document import Opening, Plot, Section
from pingless.reports.exhibits import exhibits
from pingless.reports.openings import Brief, Outcome, opening
from pingless.reports.subjects import Subject, what
from pingless.reports.views import FAILED, MEDIAN, RESENT, TAIL, View
from pingless.statistics.census import time_spent
from pingless.statistics.comparison import protocol_comparisons
from pingless.statistics.proxies import remember_proxied

_STAGES = {
    "DNS look-up": View(Filter("dns")),
    "TCP connect": View(TCP),
    "TLS handshake, after the connect": View(TCP, "handshake"),
    "QUIC handshake, in place of both": View(Filter("quic"), "handshake"),
}
_SEARCHES = {"incident": "Incidents at its servers", "local_hours": "Its servers at certain hours"}
_OWN_CAUSES = ("hosting", "domain", "mapping", "release")
# Savings are borrowed from all apps' latest days, so that their cost does not grow with the study's age.
_BORROWED_DAYS = 14
_OF_SAVINGS = (
    *("device_id", "isp", "country", "network", "radio", "domain", "hosting", "ip_version", "outcome", "flags"),
    *("rtt_ms", "tls_version", "tls_resumed", "tls_handshake_ms"),
)
_LEAST_GAIN_MS = 10


def _contents(subject: Subject) -> Contents:
    main = subject.main
    domains = largest_first(subject.own(main.known("domain"), ["domain", "party", "hosting"]))
    splits = [_split(subject, dimension) for dimension in ("country", "isp", "app_version")]
    text, by_domain = f"{what(main)}: one round trip to each server.", Plot("rows", MEDIAN.axis, named_by=["domain"])
    parts = [
        Section("domains", "Domains", text, domains, 25, chart=by_domain, yardstick="fastest"),
        sections.trend(subject),
        sections.tail(subject),
        *sections.failure_trend(subject),
        sections.failures(subject),
        loads.delay(subject, loads.view_of(subject)),
        loads.goodput(subject),
        _parties(subject),
        _stages(subject),
        *_protocols(subject),
        *splits,
    ]
    findings = list(filter(_is_its_business, subject.findings))
    caveats = ["A test of a destination counts every device that uses it, from whichever app."]
    return Contents([], findings, exhibits(subject, findings), _tests(subject, domains), caveats, parts)


def _opening(subject: Subject, contents: Contents, outcome: Outcome) -> Opening:
    parts = {each.name: each for each in contents.sections}
    leads = [parts[name] for name in ("domains", "trend", "failure_trend") if name in parts]
    gains = _gains(parts["domains"].figures, parts["savings"].figures)
    return opening(subject, Brief(f"with {subject.name} or its servers", *contents[1:4], leads, gains), outcome)


def _gains(domains: pd.DataFrame | None, savings: pd.DataFrame | None) -> list[str]:
    """The domain that is clearly slower than another, and the surest saving that the app's own connections show."""
    assert domains is not None and savings is not None
    slower = domains[domains["low_ms"] >= domains["high_ms"].min() + _LEAST_GAIN_MS].nlargest(1, "low_ms")
    own = savings[(savings["basis"] == "This app") & (savings["difference_high_ms"] <= -_LEAST_GAIN_MS)]
    return [
        *(
            f"Its slowest domain is {row['domain']}, at {row['device_median_ms']:,.0f} ms. See whether it can be served"
            " from nearer your users."
            for row in slower.to_dict("records")
        ),
        *(
            f"The surest saving is {-row['difference_ms']:,.0f} ms on each new connection: {row['comparison']}."
            for row in own.nsmallest(1, "difference_high_ms").to_dict("records")
        ),
    ]


def _is_its_business(finding: Finding) -> bool:
    """A route that cannot be told from a far site may be either side's to fix, so both are told."""
    return finding.cause in _OWN_CAUSES or (finding.cause == "peering" and finding.alternative is not None)


def _tests(subject: Subject, domains: pd.DataFrame) -> list[tested.Test]:
    names, hostings = set(domains["domain"]), set(domains["hosting"].dropna())
    isps = set(subject.own(subject.main, ["isp"])["isp"])

    def is_its_server(each: Examined) -> bool:
        return not each.isp and (each.domain in names if each.domain else each.hosting in hostings)

    examined, main = subject.diagnosis.examined, subject.main.kind or "tcp"
    servers = list(filter(is_its_server, examined))
    routes = [each for each in examined if each.test == "peering" and each.hosting in hostings and each.isp in isps]
    return [
        *(tested.measured(main, measure, servers) for measure in (MEDIAN, TAIL, FAILED, RESENT)),
        *(
            tested.measured("quic", measure, (), "Not tested apart from TCP")
            for measure in (MEDIAN, FAILED)
            if main == "tcp"
        ),
        *(
            tested.measured("dns", measure, (), "Tested only between versions")
            for measure in (MEDIAN, FAILED)
            if main != "dns"
        ),
        tested.Test(tested.UNDER_LOAD, (), excuse="Tested only for each ISP"),
        *tested.searches(servers, _SEARCHES),
        tested.Test("Its hosting from each ISP", routes),
        tested.Test("Each version against the last", subject.diagnosis.about(app=subject.name)),
    ]


def _parties(subject: Subject) -> Section:
    view = subject.main.known("party")
    shares = releasable(time_spent(subject.rows, "party", view.where, metric="rtt"))
    figures = with_figures_of(subject.own(view, ["party"]), shares)
    if len(figures) < 2:
        # With one party left out as too small, the other's share would reveal it.
        figures = figures.drop(columns="share")
    text = (
        "A first party is a domain that is named like the app or its maker, unless the study has corrected that. The"
        " share is of all the time that connects took."
    )
    return Section("parties", "First against third party", text, figures)


def _stages(subject: Subject) -> Section:
    stages = [subject.own(view, []).assign(stage=stage) for stage, view in _STAGES.items()]
    text = "What a new connection waits for before its first request. Android does not always say whose a look-up is."
    return Section("stages", "The cost of DNS, connect and TLS", text, pd.concat(stages, ignore_index=True))


def _protocols(subject: Subject) -> list[Section]:
    used = subject.own(View(TCP, "handshake").known("tls_version"), ["tls_version", "tls_resumed"])
    own = _savings(subject.rows, "This app")
    known = {name: each for name, each in own.items() if len(each)}
    savings = [*known.values(), *_all_apps_savings(subject, own.keys() - known.keys(), own.keys())]
    text = (
        "The change for each new connection, on the same destinations and networks; below zero is a saving. Where the"
        f" app does not use both, the figure is from all apps in the last {_BORROWED_DAYS} days. These are"
        " observations, not experiments."
    )
    return [
        Section("tls", "TLS today", "The handshakes that the app makes over TCP, and their times.", used),
        Section("savings", "What resumption, TLS 1.3 or QUIC would save", text, pd.concat(savings, ignore_index=True)),
    ]


def _savings(rows: Study, basis: str, but: Collection[str] = ()) -> dict[str, pd.DataFrame]:
    compared = protocol_comparisons(rows, TCP, (), but)
    return {name: releasable(each.assign(basis=basis)) for name, each in compared.items()}


def _all_apps_savings(subject: Subject, wanted: Set[str], every: Set[str]) -> list[pd.DataFrame]:
    """Each is costly, so it is computed only when a report first lacks it."""
    study, where = subject.study, subject.peers.where
    assert where.since and where.until
    latest = replace(where, since=max(where.since, where.until - timedelta(_BORROWED_DAYS - 1)))
    known = study.engine.remembered(("savings", repr(latest)), dict[str, pd.DataFrame])
    if lacking := wanted - known.keys():
        with excerpt(study, _OF_SAVINGS, latest, {"kind": ["tcp", "quic"]}) as rows:
            remember_proxied(rows.engine, Filter(), list(subject.proxied_isps))
            known |= _savings(rows, "All apps", every - lacking)
    return [known[name] for name in every if name in wanted]


def _split(subject: Subject, dimension: str) -> Section:
    view = subject.main.known("domain", dimension)
    figures = subject.own(replace(view, where=view.where.excluding(isp=subject.proxied_isps)), ["domain", dimension])
    text = f"{what(view)}, slowest first within each domain."
    text += " ISPs on which a proxy answers the SYN are left out." * bool(subject.proxied_isps)
    use = figures.groupby("domain", observed=True)["devices"].transform("sum")
    ordered = figures.assign(use=use).sort_values(["use", "domain", "device_median_ms"], ascending=[False, True, False])
    title = f"Each domain by {sections.NOUNS[dimension]}"
    return Section(f"by_{dimension}", title, text, ordered.drop(columns="use"), 48, 6, yardstick="domain")


_COLUMNS = (*COLUMNS, "tls_version", "tls_resumed", "tls_handshake_ms")
READER = Reader(_COLUMNS, sections.usual_views, _contents, _opening)
