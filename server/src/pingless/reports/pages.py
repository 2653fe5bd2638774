"""Puts a report into the words and pictures that its HTML and its PDF both show."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import keys_of
from pingless.reports import cards, method, tables
from pingless.reports.document import Report, Section
from pingless.terms import Terms

_MOST_OTHERS = 6
_RATES = (
    f'"{tables.FEW.capitalize()}" means that under five devices had such an attempt, so no rate is given. These rates'
    " leave out answers that a name does not exist."
)
_TESTED = {
    "isp": "Other ISPs are those in the same countries and on the same sorts of network, whatever their destinations."
    f" {_RATES}",
    "app": f"The figures are of this app's own attempts, and all apps' are to whatever destinations they use. {_RATES}",
    "country": "Each ISP is tested for delay, tails, loss, failures and delay under load, throughout and at times.",
}


def header(report: Report, terms: Terms) -> list[tuple[str, str]]:
    run_by = ", ".join(filter(None, (terms.name, terms.institution)))
    return [
        *report.facts,
        ("Period", f"{report.first_day} to {report.last_day}, UTC"),
        ("Study", run_by),
        ("Contact", terms.contact or "Whoever sent you this report"),
    ]


def pages(report: Report, terms: Terms, *chart_inches: float) -> dict[str, Any]:
    """Each chart is drawn at each of these widths."""
    others = [_plain(cards.summary(each, report)) for each in report.others_findings]
    exhibits = [_section(each, report, chart_inches) for each in report.exhibits]
    opening, lead = report.opening, report.opening.lead
    sections = [each for each in (_unrepeated(each, report) for each in report.sections) if each]
    empty = [each.title for each in sections if _is_empty(each)]
    return {
        "title": _plain(report.title),
        "marks": method.marks(report),
        "facts": [[name, _plain(value)] for name, value in header(report, terms)],
        "verdict": _plain(report.verdict),
        "is_poor": bool(report.findings or report.standouts),
        "key_figures": [each._asdict() for each in opening.key_figures],
        "points_title": opening.points_title,
        "points": list(map(_plain, opening.points)),
        "lead": lead and _section(lead, report, chart_inches) | {"table": None},
        # A regulator has asked for the comparison, and everyone else for what is wrong.
        "are_findings_first": report.reader != "country",
        "findings": [
            _card(each, report) | {"exhibit": exhibits[place] if place < len(exhibits) else None}
            for place, each in enumerate(report.findings)
        ],
        "standouts": list(map(_plain, report.standouts)),
        "others_title": f"Met by {'' if report.reader == 'country' else 'your '}users, with a cause elsewhere",
        "others": others[:_MOST_OTHERS],
        "more_others": others[_MOST_OTHERS:],
        "tested": tables.of_tests(report.tested, report.sides, "ISP" if report.reader == "country" else "Test"),
        "caveats": [*map(_plain, report.caveats), _TESTED[report.reader], method.NEVER_TESTED],
        "method": method.paragraphs(report),
        "sections": [_section(each, report, chart_inches) for each in sections if not _is_empty(each)],
        "left_out": f"Left out, for lack of such data from five devices: {'; '.join(empty)}." * bool(empty),
        "credits": [*map(_plain, report.credits), f"Made with Pingless on {datetime.now(UTC):%Y-%m-%d}."],
    }


def _plain(text: str) -> str:
    """Replaces unprintable characters, which could break a line or reverse the text's direction."""
    return label("", text.strip())


def _card(finding: Finding, report: Report) -> dict[str, Any]:
    title, sentence, facts = cards.card(finding, report)
    return {
        "title": _plain(title),
        "sentence": _plain(sentence),
        "facts": [[name, _plain(text)] for name, text in facts],
    }


def _is_empty(section: Section) -> bool:
    """That nothing failed is news, but an empty table of times is not."""
    return section.figures is not None and section.figures.empty and not section.if_empty


def _unrepeated(section: Section, report: Report) -> Section | None:
    """What is left of a section whose chart the first page or a finding has already."""
    figures, lead = section.figures, report.opening.lead
    if figures is None or figures.empty:
        return section
    if any(each.figures is not None and _are_same(figures, each.figures) for each in report.exhibits):
        return None
    if lead and lead.name == section.name:
        return None if section.is_line else replace(section, chart=None, title=f"{section.title}, in figures")
    return section


def _are_same(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Whatever categories their columns could have held."""
    return one.shape == other.shape and one.astype(object).equals(other.astype(object))


def _section(section: Section, report: Report, chart_inches: Sequence[float]) -> dict[str, Any]:
    # Matplotlib takes long to import, and a CSV does without it.
    from pingless.reports.pictures import picture

    page = {"title": section.title, "text": _plain(section.text), "command": section.command}
    page |= {"table": None, "chart": None, "note": ""}
    frame, plot = section.figures, section.chart
    if frame is None:
        return page
    if frame.empty:
        return page | {"note": section.if_empty or "No group here has five devices."}
    chart = picture(plot, frame, report, chart_inches)._asdict() if plot and section.is_drawn else None
    if section.is_line:
        return page | {"chart": chart}
    alike = frame.groupby(keys_of(frame)[0], observed=True, dropna=False)
    first = alike.head(section.most_alike).head(section.most_rows).index
    heading = plot.axis if plot and plot.shape == "rows" else None
    return page | {"chart": chart, "table": tables.of_figures(frame, frame.index.isin(first), heading)}
