"""A report as the rows of one table, whose column `section` tells its parts apart."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import FIGURES
from pingless.query.provenance import named
from pingless.reports import cards, method, pages
from pingless.reports.document import Report, Section
from pingless.terms import Terms

_WORDS = (
    *("section", "text", "cause", "since", "until", "isp", "app", "app_version", "domain", "party", "hosting"),
    *("prefix", "ip", "country", "network", "radio", "resolver", "kind", "ip_version", "tls_version", "tls_resumed"),
    *("local_hour", "day", "week", "stage", "comparison", "basis"),
    *("symptom", "began", "ended", "local_hours", "measure", "result", "hour", "percentile", "band"),
    *("holds_on_attested", "load_direction", "responsiveness"),
)
_NUMBERS = (
    *(each for name, bounds in FIGURES.items() for each in (name, *bounds)),
    *("attested_devices", "devices_to_overturn"),
)
# Where a finding's figures go.
_OF_FINDINGS = {
    "excess_ms": "difference_ms",
    "low_ms": "difference_low_ms",
    "high_ms": "difference_high_ms",
    "rate": "failure_rate",
    "rate_low": "failure_low",
    "rate_high": "failure_high",
    "expected_rate": "peer_rate",
}
SCHEMA = pa.schema(
    [*((name, pa.string()) for name in _WORDS), *((name, pa.float64()) for name in _NUMBERS), ("sources", pa.string())]
)


def rows(report: Report, terms: Terms) -> list[dict[str, Any]]:
    sources = {"sources": named(report.sources)}
    return [{str(name): _cell(name, value) for name, value in row.items()} | sources for row in _rows(report, terms)]


def _rows(report: Report, terms: Terms) -> Iterator[dict[Any, Any]]:
    facts = [f"{name}: {value}" for name, value in pages.header(report, terms)]
    yield from ({"section": "about", "text": text} for text in (report.title, *method.marks(report), *facts))
    verdict = report.verdict, *report.opening.points, *report.standouts, *report.caveats, method.NEVER_TESTED
    yield from ({"section": "verdict", "text": text} for text in verdict)
    figures = (f"{name}: {value}. {beside}".strip() for name, value, beside in report.opening.key_figures)
    yield from ({"section": "key_figure", "text": text} for text in figures)
    yield from (_finding("finding", each, report) for each in report.findings)
    yield from (_finding("others_finding", each, report) for each in report.others_findings)
    yield from ({"section": "tested"} | row for row in report.tested.to_dict("records"))
    yield from ({"section": "method", "text": ". ".join(paragraph)} for paragraph in method.paragraphs(report))
    for section in (*report.exhibits, *report.sections):
        yield from _section(section)
    yield from ({"section": "credit", "text": text} for text in report.credits)


def _section(section: Section) -> Iterator[dict[Any, Any]]:
    yield {"section": section.name, "text": ". ".join(filter(None, (section.title, section.text)))}
    for line in filter(None, (section.command or "").splitlines()):
        yield {"section": section.name, "text": line.strip()}
    for row in [] if section.figures is None else section.figures.to_dict("records"):
        yield {"section": section.name} | row


def _finding(section: str, finding: Finding, report: Report) -> dict[str, Any]:
    words = finding.sentence, cards.certainty(finding), cards.responsibility(finding, report), finding.check
    return {_OF_FINDINGS.get(name, name): value for name, value in finding.to_dict().items()} | {
        "section": section,
        "text": " ".join(filter(None, words)),
        "local_hours": finding.local_hours and "{} to {}".format(*finding.local_hours),
    }


def _cell(name: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if name in _NUMBERS:
        return float(value)
    if isinstance(value, pd.Timestamp):
        return value.date().isoformat()
    return str(value).lower() if pd.api.types.is_bool(value) else str(value)
