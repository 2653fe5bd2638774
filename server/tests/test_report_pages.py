"""A report's first page, and its HTML in a real browser, on a phone and on a desk."""

import base64
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bench.server.plain_effects import Delay
from pictures import picture
from report_readers import TERMS, figures_of, pdf_pages, rows_with, study_of

from pingless import reports
from pingless.analysis import charts
from pingless.charts import named_rows
from pingless.charts.beside_peers import Look

LONG = "telemetry-collector-0123456789.eu-central-1.prod.analytics.example.test"
SEARCHED = "assets.cdn-eu.example.test"
# The cells whose text is hidden, cut off or outside the window. An interval may stand under its figure.
OUT_OF_SIGHT = """() => [...document.querySelectorAll('td')].filter(cell => {
    const box = cell.getBoundingClientRect();
    if (!box.width) {
        const under = cell.previousElementSibling && getComputedStyle(cell.previousElementSibling, '::after').content;
        return cell.textContent && under !== JSON.stringify(cell.textContent);
    }
    return box.left < 0 || box.right > innerWidth || cell.scrollWidth > cell.clientWidth + 1;
}).map(cell => cell.textContent)"""
CHARTS = "() => [...document.images].map(each => [each.currentSrc, each.width])"


@pytest.fixture(scope="module")
def made():
    troubles = Delay({"isp": "I0", "hosting": "H1"}, 100), Delay({"isp": "I0", "kind": "dns"}, 120)
    rows = rows_with(*troubles, Delay({"domain": "d0.h2.test"}, 20), isps=(30, 30, 30, 5), attempts=120, domains=4)
    rows = rows.replace({"domain": {"d0.h2.test": SEARCHED, "d1.h2.test": LONG}}).assign(source="synthetic")
    with study_of(rows) as study:
        return {
            "findings": reports.isp_report(study, "I0"),
            "healthy": reports.isp_report(study, "I1"),
            "few": reports.isp_report(study, "I3"),
            "app": reports.app_report(study, "app2"),
            "country": reports.country_report(study, "DE"),
        }


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("findings", "Check the resolvers' load"),
        ("healthy", "Nothing of yours needs fixing"),
        ("few", "Ask the study for another report when it has more devices"),
        ("app", f"Its slowest domain is {SEARCHED}"),
    ],
)
def test_the_first_page_has_the_verdict_the_figures_what_to_do_and_a_chart(made, name, advice, tmp_path):
    first = pdf_pages(replace(made[name], sections=[]), tmp_path)[0]
    assert made[name].verdict in first and "TCP connects, 95th percentile" in first
    assert advice in first.partition("What to do")[2] and "(ms)" in first


def test_a_pdf_can_be_searched_for_a_long_name(made, tmp_path):
    failures = [each for each in made["app"].sections if each.name == "by_country"]
    text = " ".join(pdf_pages(replace(made["app"], sections=failures), tmp_path))
    table = text.partition("Each domain by country")[2]
    assert SEARCHED in table and LONG in table.replace("\ufffe", "-").replace(" ", "") and "\u200b" not in text


@pytest.mark.parametrize("name", ["findings", "app", "country"])
def test_a_phone_and_a_desk_show_every_figure_and_legible_charts(made, name, browser, tmp_path):
    reports.write_report(made[name], TERMS, tmp_path / "report.html")
    for width in (390, 1280):
        with browser.new_context(viewport={"width": width, "height": 800}) as context:
            page = context.new_page()
            page.goto((tmp_path / "report.html").as_uri())
            page.screenshot(path=picture(f"report-{name}-{width}"))
            for more in page.locator("summary").all():
                more.click()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(OUT_OF_SIGHT) == [] and "CSV" not in page.inner_text("body")
            shown = page.evaluate(CHARTS)
            assert len(shown) >= 3 and min(smallest_letters(*each) for each in shown) >= 9.5
            if name == "findings":
                rows = page.locator("tr:visible", has_text=re.compile(r"/(24|48)")).count()
                assert rows == len(figures_of(made[name], "prefixes"))


def smallest_letters(source, pixels):
    svg = base64.b64decode(source.partition(",")[2]).decode()
    points = float(re.search(r'width="([\d.]+)pt"', svg)[1])
    return min(map(float, re.findall(r"font-size: ([\d.]+)px", svg))) * pixels / points


def test_one_wide_interval_does_not_flatten_a_chart():
    frame = pd.DataFrame({"value": [5, 40, -10], "low": [0, 30, -3000], "high": [9, 55, 20], "devices": 10})
    named = frame.assign(name=list("abc"), group="", figure="", peers=np.nan)
    drawn = frame.set_axis(["difference_ms", "low_ms", "high_ms", "devices"], axis="columns").assign(isp=list("abc"))
    for chart in (named_rows.rows(named, Look(("", ""), "", 5, is_rate=False)), charts.intervals(drawn)):
        first, last = chart.axes[0].get_xlim()
        assert -100 < first < -10 and 55 < last < 100


def test_a_finding_is_said_as_one_time_against_another_and_no_interval_is_a_point(made):
    finding = replace(made["findings"].findings[0], excess_ms=179.2, low_ms=178.9, high_ms=179.4)
    usual = round(finding.evidence.expected_ms)
    said = f"(95% interval narrower than 1 ms, {finding.devices} devices compared): {usual + 179} ms against {usual}."
    assert f"179 ms slower than other ISPs {said}" in finding.sentence
