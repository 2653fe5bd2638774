"""The report for a regulator, which sets the ISPs of one country side by side."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import releasable, with_peers
from pingless.query.excerpt import excerpt
from pingless.query.filter import EVERYTHING, Filter
from pingless.reports import cards, isp, loads, rankings, sections, tested
from pingless.reports.assembly import Contents, Reader
from pingless.reports.document import Opening, Plot, Section
from pingless.reports.exhibits import MOST_EXHIBITS, exhibit
from pingless.reports.openings import Outcome, listed_findings, problems
from pingless.reports.peers import Peers
from pingless.reports.subjects import Subject, what
from pingless.reports.views import FAILED, GOODPUT, IDLE_AND_LOADED, MEDIAN, TAIL, Measure, View, cells_of, summed
from pingless.statistics import across_devices, markets
from pingless.statistics.comparison import strata_of
from pingless.statistics.markets import LINK, SEAT

_MOST_LINKS = 3
_LEVELLED = "adjusted as if every ISP's users went to the same destinations"
_CAVEATS = (
    "An ISP with under five devices here is in no table. So this need not be the whole market.",
    "The tests of an ISP cover its devices in every country. They compare it with other ISPs in the same countries.",
)


def _contents(subject: Subject) -> Contents:
    findings = [each for each in subject.findings if each.isp in subject.plan.isps and each.cause != "mapping"]
    main = subject.main
    parts = [
        _ranking(subject, "ranking", "The ISPs side by side", main, MEDIAN),
        *_first_bytes(subject),
        _ranking(subject, "tail", "The slowest attempts", main, TAIL),
        _failures(subject),
        _under_load(subject),
        _goodput(subject),
        *[_ranking(subject, "resolvers", "Their own resolvers", subject.view("dns"), MEDIAN)] * (main.kind != "dns"),
        _as_measured(subject),
    ]
    exhibits = [_exhibit(subject, each, number) for number, each in enumerate(findings[:MOST_EXHIBITS], 1)]
    tests = [_test(subject, name, findings) for name in subject.plan.isps]
    facts = [("ISPs", f"{len(subject.plan.isps):,} shown")]
    return Contents(facts, findings, exhibits, tests, list(_CAVEATS), parts)


def _proxied(subject: Subject) -> list[str]:
    return [name for name in subject.plan.isps if name in subject.proxied_isps and subject.main.kind == "tcp"]


def _fair(subject: Subject, view: View) -> View:
    """A proxy ends a connect early and accepts every connection, which would flatter its ISP."""
    flattered = _proxied(subject) if view.kind == "tcp" and view.metric == "rtt" else []
    return isp.fair(view).narrow(isp=[name for name in subject.plan.isps if name not in flattered])


def _ranking(subject: Subject, name: str, title: str, view: View, measure: Measure) -> Section:
    rows, fair = subject.rows, _fair(subject, view)
    cells = rows.engine.remembered(repr(fair), lambda: markets.levelled_times(rows, fair.where, fair.metric))
    figures = rankings.ranked(
        summed(cells.dropna(subset=measure.column), measure, SEAT), "device_median_ms", "low_ms", "high_ms"
    )
    text = f"{what(view)}: the {measure.name}" + f", {_LEVELLED}" * (view.kind != "dns")
    text += ". ISPs differ only where their intervals do not overlap."
    return _side_by_side(name, title, text, figures, measure)


def _side_by_side(name: str, title: str, text: str, figures: pd.DataFrame, measure: Measure) -> Section:
    plot = Plot("rows", measure.axis, grouped_by=LINK)
    return Section(name, title, text, figures, len(figures), len(figures), chart=plot)


def _first_bytes(subject: Subject) -> list[Section]:
    if not _proxied(subject):
        return []
    view = replace(subject.main, metric="first-byte")
    return [_ranking(subject, "first_byte", "With the ISPs that have a proxy", view, MEDIAN)]


def _failures(subject: Subject) -> Section:
    view = _fair(subject, subject.main).measuring(FAILED)
    strata = strata_of(view.where)
    cells = markets.with_others_rates(cells_of(subject.rows, view, ["isp", *strata]), strata)
    failing = cells.groupby(list(SEAT), observed=True, dropna=False)["others_failing"].first().to_numpy()
    others = releasable(across_devices.rates(cells, SEAT, "expected").assign(devices_failing=failing))
    figures = with_peers(summed(cells, FAILED, SEAT), others).drop(columns="peer_devices")
    figures = rankings.in_order(figures, "failure_rate")
    text = (
        f"{what(view)} that were refused, unanswered or unreachable, beside other ISPs' rate at the same destinations."
        " A rate needs five devices with a failure."
    )
    return replace(_side_by_side("failures", "Failures", text, figures, FAILED), yardstick="peers")


def _under_load(subject: Subject) -> Section:
    view = loads.view_of(subject).narrow(isp=subject.plan.isps).measuring(IDLE_AND_LOADED)
    figures = loads.graded(subject.own(view, [*SEAT, loads.DIRECTION]))
    figures = rankings.ranked(figures, "added_ms", "added_low_ms", "added_high_ms", loads.DIRECTION)
    text = (
        "What a device's own download or upload adds to its round trips, to the same destination. The queue may be in"
        f" the user's router, and is longer on a slower plan. {loads.GRADES}"
    )
    plot = Plot("added", IDLE_AND_LOADED.axis, grouped_by=[*LINK, loads.DIRECTION])
    return Section("load", "Delay under load", text, figures, len(figures), len(figures), chart=plot)


def _goodput(subject: Subject) -> Section:
    view = loads.view_of(subject).narrow(isp=subject.plan.isps).measuring(GOODPUT)
    figures = rankings.in_order(subject.own(view, [*SEAT, loads.DIRECTION]), "isp", loads.DIRECTION)
    return Section("goodput", "Large transfers", loads.STEPPED, figures, len(figures), len(figures))


def _as_measured(subject: Subject) -> Section:
    view = subject.main.narrow(isp=[name for name in subject.plan.isps if name not in _proxied(subject)])
    figures = rankings.in_order(subject.own(view, SEAT), "device_median_ms")
    text = (
        f"{what(view)}, with nothing adjusted. These depend on where each ISP's users go, and include weak Wi-Fi,"
        " hotspots and roaming, so they are no ranking. An ISP that is missing above shares too little with another on"
        " its sort of link."
    )
    return Section("measured", "As measured", text, figures, len(figures), len(figures))


def _exhibit(subject: Subject, finding: Finding, number: int) -> Section:
    """The chart that the ISP's own report would have, within this country."""
    assert finding.isp
    peers = Peers(subject.rows, Filter(), isp.unfit_as_peers(finding.isp, subject.diagnosis, subject.proxied_isps))
    with excerpt(subject.rows, READER.columns, EVERYTHING, {"isp": finding.isp}) as rows:
        return exhibit(subject.part(finding.isp, rows, peers), finding, number)


def _test(subject: Subject, name: str, findings: Sequence[Finding]) -> tested.Test:
    """All tests of one ISP as a whole. It is not cleared unless it could be tested for a lasting delay."""
    if any(each.isp == name for each in findings):
        return tested.Test(name, (), excuse=tested.FOUND)
    whole = [each for each in subject.diagnosis.about(isp=name, hosting=None, domain=None) if each.verdict != "found"]
    stage = "resolver" if subject.main.kind == "dns" else "isp"
    lasting = tested.Test(name, [each for each in whole if each[:3] == (stage, "delay", "period")])
    return tested.Test(name, whole) if lasting.was_made else lasting


def _opening(subject: Subject, contents: Contents, outcome: Outcome) -> Opening:
    ranking = contents.sections[0]
    assert ranking.figures is not None
    points = rankings.in_words(ranking.figures)[:_MOST_LINKS] or ["No two ISPs have enough in common to be ranked."]
    if proxied := _proxied(subject):
        points.append(
            f"A proxy answers connects early on {', '.join(proxied)}, so those are not ranked. A later table compares"
            " the time to the server's first byte, which a proxy cannot shorten."
        )
    points += listed_findings(contents.findings, lambda each: f"{cards.title(each, 'country')} ({cards.size(each)}).")
    unadjusted = replace(contents.sections[-1], chart=ranking.chart)
    lead = sections.first_drawn([*contents.sections[:2], unadjusted, *contents.sections]) or sections.overview(subject)
    return Opening(_verdict(contents, outcome), [], "In short", points, lead)


def _verdict(contents: Contents, outcome: Outcome) -> str:
    if contents.findings:
        return f"The study found {problems(contents.findings)} on this country's ISPs."
    poor = ", but some figures are poor" * bool(outcome.standouts)
    if not (made := sum(each.was_made for each in contents.tests)):
        return f"The study cannot tell whether any of this country's ISPs has a problem{poor}."
    rest = f" It could test {made} of {len(contents.tests)}." * (made < len(contents.tests))
    return f"The study established no problem on this country's ISPs{poor}.{rest}"


READER = Reader(isp.READER.columns, lambda _: [], _contents, _opening, "{}: its ISPs' latency, side by side")
