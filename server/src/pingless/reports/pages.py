"""Puts a report into the words and pictures that its HTML and its PDF both show."""

import io
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from pingless.charts import plots
from pingless.charts.canvas import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import FIGURES, keys_of
from pingless.query import provenance
from pingless.reports.document import Report, Section
from pingless.terms import Terms

_METHOD = Path(__file__).with_name("method.txt")
_NOTHING = "No group here has five devices, or the data does not record this."
_MOST_OTHERS = 6
_HEADINGS = {
    "isp": "ISP",
    "ip": "Address",
    "ip_version": "Version",
    "tls_version": "Version",
    "tls_resumed": "Handshake",
    "basis": "From",
    "interval": "95% interval",
    "device_median_ms": "Median, ms",
    "difference_ms": "Difference, ms",
    "failure_rate": "Failed",
}
_CAUSES = {
    "hosting": "A slow hosting network",
    "domain": "A slow domain",
    "isp_core": "A slow core network",
    "access": "A slow first hop",
    "isp": "Slow to most destinations",
    "resolver": "A slow resolver",
    "peering": "A slow route",
}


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


def certainty(finding: Finding) -> str:
    evidence = finding.evidence
    return (
        f"Even allowing for the {evidence.comparisons:,} comparisons that were made, the excess is at least"
        f" {evidence.bound_ms:,.0f} ms. The chance of any false finding in the whole study is under 5%."
    )


def pages(report: Report, terms: Terms) -> dict[str, Any]:
    others = [_plain(each.sentence) for each in report.others_findings]
    if len(others) > _MOST_OTHERS:
        others[_MOST_OTHERS - 1 :] = [f"And {len(others) - _MOST_OTHERS + 1} smaller ones, which the CSV lists."]
    return {
        "title": _plain(report.title),
        "marks": marks(report),
        "facts": [[name, _plain(value)] for name, value in header(report, terms)],
        "verdict": _plain(report.verdict),
        "is_slow": bool(report.findings),
        "findings": [_card(each, report) for each in report.findings],
        "caveats": list(map(_plain, report.caveats)),
        "others": others,
        "method": method(),
        "sections": [_section(each, report) for each in report.sections],
        "credits": [*map(_plain, report.credits), f"Made with Pingless on {datetime.now(UTC):%Y-%m-%d}."],
    }


def _plain(text: str) -> str:
    """Replaces unprintable characters, which could break a line or reverse the text's direction."""
    return label("", text)


def _card(finding: Finding, report: Report) -> dict[str, Any]:
    since = f"About {finding.since}" if finding.since else f"Unknown: no start is seen after {report.first_day}"
    subject = finding.domain or finding.hosting
    return {
        "title": _plain(_CAUSES[finding.cause] + (f": {subject}" if subject else "")),
        "sentence": _plain(finding.sentence),
        "facts": [
            ["How much", f"{finding.excess_ms:,.0f} ms, for the median of {finding.devices:,} devices or more"],
            ["Since", since + (f"; it ended on about {finding.until}" if finding.until else "")],
            ["How sure", certainty(finding)],
            ["What to check", finding.check],
        ],
    }


def _section(section: Section, report: Report) -> dict[str, Any]:
    page = {
        "title": section.title,
        "text": _plain(section.text),
        "command": section.command,
        "table": None,
        "chart": None,
    }
    frame = section.figures
    if frame is None:
        return page | {"note": ""}
    if frame.empty:
        return page | {"note": _NOTHING}
    chart_only = section.chart in ("trend", "hours")
    alike = frame.groupby(keys_of(frame)[0], observed=True, dropna=False)
    shown = frame if chart_only else alike.head(section.most_alike).head(section.most_rows)
    note = f"These are {len(shown)} of {len(frame):,} rows; the CSV has all." if len(shown) < len(frame) else ""
    return page | {
        "table": None if chart_only else _table(shown),
        "chart": _chart(section, shown, report),
        "note": note,
    }


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    records = frame.to_dict("records")
    columns = [_column(name, "name", [_key(name, row) for row in records]) for name in keys_of(frame)]
    for name, bounds in FIGURES.items():
        if name in frame:
            intervals = [" to ".join(filter(None, (_number(name, row[each]) for each in bounds))) for row in records]
            columns.append(_column(name, "figure", [_number(name, row[name]) for row in records]))
            columns.append(_column("interval", "interval", intervals))
    filled = [column for column in columns if any(column["cells"])]
    return {
        "columns": [{"heading": column["heading"], "role": column["role"]} for column in filled],
        "rows": list(zip(*(column["cells"] for column in filled), strict=True)),
    }


def _column(name: str, role: str, cells: list[str]) -> dict[str, Any]:
    return {"heading": _HEADINGS.get(name, name.replace("_", " ").capitalize()), "role": role, "cells": cells}


def _key(name: str, row: dict[Any, Any]) -> str:
    has_none = name == "radio" and pd.isna(row[name]) and row.get("network") != "cellular"
    return "" if has_none else label(name, row[name])


def _number(name: str, value: float) -> str:
    form = {"difference_ms": "+,.0f", "failure_rate": ".0%", "share": ".0%"}.get(name, ",.0f")
    return "" if pd.isna(value) else format(value, form).replace("-", "\u2212").replace("+0", "0")


def _chart(section: Section, frame: pd.DataFrame, report: Report) -> str | None:
    frame = frame.copy()
    frame.attrs = {"sources": report.sources}
    match section.chart:
        case "trend":
            chart = plots.timeline(frame)
        case "hours":
            chart = plots.hours(frame)
        case "differences" if frame["difference_ms"].notna().any():
            frame = frame.assign(low_ms=frame["difference_low_ms"], high_ms=frame["difference_high_ms"])
            chart = plots.intervals(frame, xlabel="Against other ISPs (ms)")
        case _:
            return None
    chart.set_figwidth(6.6)
    picture = io.StringIO()
    with warnings.catch_warnings():
        # A missing glyph in a chart is harmless, since the table beside it has the name in full.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart.savefig(picture, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return picture.getvalue()
