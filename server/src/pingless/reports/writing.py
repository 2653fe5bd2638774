"""Writes a report as HTML, PDF or CSV, whichever the file's name asks for."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import pandas as pd
import pyarrow as pa
import typst

from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import FIGURES, LABELS
from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.tables import write_table
from pingless.query.provenance import named
from pingless.reports import pages
from pingless.reports.document import Report
from pingless.terms import Terms

_HERE = Path(__file__).parent
_NAMES = (
    *("isp", "app", "app_version", "domain", "party", "hosting", "prefix", "ip", "country", "network", "radio"),
    *("resolver", "kind", "ip_version", "tls_version", "tls_resumed", "local_hour", "day", "week", *LABELS),
)
_NUMBERS = [each for name, bounds in FIGURES.items() for each in (name, *bounds)]
_CSV = pa.schema(
    [
        *((name, pa.string()) for name in ("section", "text", "cause", "since", "until", *_NAMES)),
        *((name, pa.float64()) for name in _NUMBERS),
        ("sources", pa.string()),
    ]
)


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".pdf", ".csv"):
        raise PinglessError(f"the name {path} must end in .html, .pdf or .csv")


def write_report(report: Report, terms: Terms, path: Path | str) -> None:
    """Writes a report in the format that the path's suffix names. `terms` gives the study's name and contact."""
    check_name(path := Path(path))
    if path.suffix.lower() == ".csv":
        rows = [row | {"sources": named(report.sources)} for row in _rows(report, terms)]
        write_table(path, _CSV, pa.Table.from_pylist(rows, _CSV).to_batches())
        return
    content = (_html if path.suffix.lower() == ".html" else _pdf)(pages.pages(report, terms))
    with replacing(path) as file:
        file.write(content)


def _html(pages: dict[str, Any]) -> bytes:
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["embedded"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return templates.from_string((_HERE / "report.html").read_text("utf-8")).render(pages).encode()


def _pdf(pages: dict[str, Any]) -> bytes:
    fonts = [str(Path(mpl.get_data_path(), "fonts/ttf"))]
    return typst.compile(str(_HERE / "report.typ"), font_paths=fonts, sys_inputs={"report": json.dumps(pages)})


def _rows(report: Report, terms: Terms) -> Iterator[dict[str, Any]]:
    facts = [f"{name}: {value}" for name, value in pages.header(report, terms)]
    yield from ({"section": "about", "text": text} for text in (report.title, *pages.marks(report), *facts))
    yield from ({"section": "verdict", "text": text} for text in (report.verdict, *report.caveats))
    yield from (_finding("finding", each) for each in report.findings)
    yield from (_finding("others_finding", each) for each in report.others_findings)
    yield from ({"section": "method", "text": ". ".join(paragraph)} for paragraph in pages.method())
    for section in report.sections:
        yield {"section": section.name, "text": f"{section.title}. {section.text}"}
        for line in filter(None, (section.command or "").splitlines()):
            yield {"section": section.name, "text": line.strip()}
        for row in [] if section.figures is None else section.figures.to_dict("records"):
            yield {"section": section.name} | {str(name): _cell(str(name), value) for name, value in row.items()}
    yield from ({"section": "credit", "text": text} for text in report.credits)


def _finding(section: str, finding: Finding) -> dict[str, Any]:
    names = ("cause", "isp", "hosting", "domain", "since", "until", "devices")
    return {name: _cell(name, getattr(finding, name)) for name in names} | {
        "section": section,
        "text": f"{finding.sentence} {pages.certainty(finding)} {finding.check}",
        "difference_ms": round(finding.excess_ms or 0),
        "difference_low_ms": round(finding.low_ms or 0),
        "difference_high_ms": round(finding.high_ms or 0),
    }


def _cell(name: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if name in _NUMBERS:
        return float(value)
    if isinstance(value, pd.Timestamp):
        return value.date().isoformat()
    return str(value).lower() if pd.api.types.is_bool(value) else str(value)
