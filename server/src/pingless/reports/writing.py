"""Writes a report as HTML, PDF or CSV, whichever the file's name asks for."""

import base64
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import typst

from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.tables import write_table
from pingless.reports import csv_rows
from pingless.reports.document import Report
from pingless.reports.pages import pages
from pingless.terms import Terms

if TYPE_CHECKING:
    import jinja2

FORMATS = ("pdf", "html", "csv")

_HERE = Path(__file__).parent
# The width of a chart on a page or a large screen, and on a phone.
_WIDE_INCHES, _NARROW_INCHES = 6.6, 3.5


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise PinglessError(f"the name {path} must end in .html, .pdf or .csv")
    return suffix


def prepare(file_format: str) -> None:
    """Loads what a format needs, so that another thread can do that while the figures are computed."""
    if file_format != "csv":
        import_module("pingless.reports.pictures")
        import_module("matplotlib.backends.backend_svg")
        (_fonts if file_format == "pdf" else _template)()


def write_report(report: Report, terms: Terms, path: Path | str) -> None:
    """Writes a report in the format that the path's suffix names. `terms` gives the study's name and contact."""
    match format_of(path := Path(path)):
        case "csv":
            table = pa.Table.from_pylist(csv_rows.rows(report, terms), csv_rows.SCHEMA)
            write_table(path, csv_rows.SCHEMA, table.to_batches())
            return
        case "html":
            content = _template().render(pages(report, terms, _WIDE_INCHES, _NARROW_INCHES)).encode()
        case _:
            inputs = {"report": json.dumps(pages(report, terms, _WIDE_INCHES))}
            content = typst.compile(str(_HERE / "report.typ"), font_paths=_fonts(), sys_inputs=inputs)
    with replacing(path) as file:
        file.write(content)


@cache
def _template() -> "jinja2.Template":
    import jinja2

    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["embedded"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return templates.from_string((_HERE / "report.html").read_text("utf-8"))


@cache
def _fonts() -> typst.Fonts:
    import matplotlib as mpl

    return typst.Fonts(font_paths=[str(Path(mpl.get_data_path(), "fonts/ttf"))])
