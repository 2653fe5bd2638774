"""Makes studies for reports without a database, and reads a report as its readers would."""

import csv
import html
import re
from contextlib import contextmanager

import pypdfium2
from bench.server.plain_effects import Trait
from bench.server.plain_studies import AGENT_COLUMNS, LIFELIKE, plain_study
from bench.server.scratch_studies import imported
from pictures import picture

from pingless import reports
from pingless.reports.pages import pages
from pingless.terms import Terms

TERMS = Terms("Example study", "Consent.", "Example Institute", "team@study.example")


def rows_with(*effects, isps=(30, 30, 30), attempts=200, seed=1, **options):
    effects = [Trait({}, {"attempts": attempts}), *effects]
    return plain_study(seed, isps, effects, days=14, habits=LIFELIKE, columns=AGENT_COLUMNS, **options)


@contextmanager
def study_of(rows):
    with imported(rows) as study:
        study.engine.fetch("CREATE TABLE party_values (app text, domain text, party text)")
        yield study


def study_with(*effects, **options):
    return study_of(rows_with(*effects, **options))


def laid_out(report):
    return pages(report, TERMS, 5)


def results(report):
    return dict(zip(report.tested["measure"], report.tested["result"], strict=True))


def figures_of(report, name):
    (figures,) = (each.figures for each in report.sections if each.name == name)
    return figures


def pdf_pages(report, folder, shown_as=None):
    reports.write_report(report, TERMS, folder / "report.pdf")
    document = pypdfium2.PdfDocument(folder / "report.pdf")
    if shown_as:
        document[0].render(scale=1.6).to_pil().save(picture(f"report-{shown_as}-1"))
    return [" ".join(page.get_textpage().get_text_range().split()) for page in document]


def written(report, folder, shown_as=None):
    """The text of each format, the PDF's pages, and the CSV's rows."""
    for suffix in ("html", "csv"):
        reports.write_report(report, TERMS, folder / f"report.{suffix}")
    pages = pdf_pages(report, folder, shown_as)
    with (folder / "report.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    markup = re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", (folder / "report.html").read_text())
    texts = [html.unescape(markup), " ".join(pages), " ".join(cell for row in rows for cell in row.values())]
    return texts, pages, rows


def section(rows, name):
    return [row for row in rows if row["section"] == name and row["devices"]]
