"""Puts a report into the words and pictures that its HTML and its PDF both show."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import keys_of
from pingless.query import provenance
from pingless.reports import cards, tables
from pingless.reports.document import Report, Section
from pingless.terms import Terms

_METHOD = Path(__file__).with_name("method.txt")
_NOTHING = "No group here has five devices, or the data does not record this."
_NO_FAILURES = "No destination failed for five devices."
_MOST_OTHERS = 6
_TESTED = {
    "isp": "Other ISPs are those in the same countries and on the same sorts of network, whatever their destinations.",
    "app": "The figures are of this app's own attempts, and all apps' are to whatever destinations they use.",
}
_RATES = (
    f'"{tables.FEW.capitalize()}" means that under five devices had such an attempt, so no rate is given. These rates'
    " leave out answers that a name does not exist."
)
NEVER_TESTED = (
    "Never tested: throughput, delay under load, a trouble that everyone shares, and whatever too few devices used."
)


def header(report: Report, terms: Terms) -> list[tuple[str, str]]:
    run_by = ", ".join(filter(None, (terms.name, terms.institution)))
    return [
        *report.facts,
        ("Period", f"{report.first_day} to {report.last_day}, UTC"),
        ("Study", run_by),
        ("Contact", terms.contact or "Whoever sent you this report"),
    ]


def marks(report: Report) -> list[str]:
    """The notices about the data's sources that every page must show."""
    lines = provenance.notes(report.sources, [])
    lines += ["From RIPE Atlas probes, not apps' traffic."] if "atlas" in report.sources else []
    return lines + (["Includes data imported from another study."] if "import" in report.sources else [])


def method() -> list[list[str]]:
    """The paragraphs of method.txt, each split into its first sentence and the rest."""
    return [" ".join(paragraph.split()).split(". ", 1) for paragraph in _METHOD.read_text("utf-8").split("\n\n")]


def pages(report: Report, terms: Terms, chart_inches: float) -> dict[str, Any]:
    others = [_plain(cards.summary(each, report)) for each in report.others_findings]
    if len(others) > _MOST_OTHERS:
        others[_MOST_OTHERS - 1 :] = [f"And {len(others) - _MOST_OTHERS + 1} smaller ones, which the CSV lists."]
    exhibits = [_section(each, report, chart_inches) for each in report.exhibits]
    return {
        "title": _plain(report.title),
        "marks": marks(report),
        "facts": [[name, _plain(value)] for name, value in header(report, terms)],
        "verdict": _plain(report.verdict),
        "is_poor": bool(report.findings or report.standouts),
        "findings": [
            _card(each, report) | {"exhibit": exhibits[place] if place < len(exhibits) else None}
            for place, each in enumerate(report.findings)
        ],
        "standouts": list(map(_plain, report.standouts)),
        "others": others,
        "tested": tables.of_tests(report.tested, report.sides),
        "caveats": [*map(_plain, report.caveats), f"{_TESTED[report.reader]} {_RATES}", NEVER_TESTED],
        "method": method(),
        "sections": [_section(each, report, chart_inches) for each in report.sections if not _is_shown(each, report)],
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


def _is_shown(section: Section, report: Report) -> bool:
    """Whether a finding has the same chart already."""
    figures = section.figures
    if figures is None or figures.empty:
        return False
    return any(each.figures is not None and figures.equals(each.figures) for each in report.exhibits)


def _section(section: Section, report: Report, chart_inches: float) -> dict[str, Any]:
    # Matplotlib takes long to import, and a CSV does without it.
    from pingless.reports.pictures import picture

    page = {
        "title": section.title,
        "text": _plain(section.text),
        "command": section.command,
        "table": None,
        "chart": None,
        "note": "",
    }
    frame, plot = section.figures, section.chart
    if frame is None:
        return page
    if frame.empty:
        return page | {"note": _NO_FAILURES if section.name == "failures" else _NOTHING}
    if plot and plot.shape == "line":
        return page | {"chart": picture(plot, frame, report, chart_inches)}
    alike = frame.groupby(keys_of(frame)[0], observed=True, dropna=False)
    shown = alike.head(section.most_alike).head(section.most_rows)
    return page | {
        "table": tables.of_figures(shown, plot.axis if plot and plot.shape == "rows" else None),
        "chart": plot and picture(plot, shown, report, chart_inches),
        "note": f"These are {len(shown)} of {len(frame):,} rows; the CSV has all." if len(shown) < len(frame) else "",
    }
