"""What a report says and shows of each kind of finding, and of none."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from bench.server.plain_effects import Busy, Delay, Mark, Mishap, Trait
from bench.server.plain_studies import FAR_SITE, START
from report_readers import figures_of, laid_out, results, rows_with, study_of, study_with

from pingless import analysis, reports
from pingless.charts import beside_peers
from pingless.reports.survey import survey
from pingless.statistics.excess import against_peers

ISP = {"isp": "I0"}


@pytest.mark.parametrize(
    ("effect", "test", "along", "stands_out"),
    [
        (Delay({**ISP, "local_hour": range(19, 23)}, 120), "Certain hours of each day", "local_hour", [19, 20, 21, 22]),
        (Mishap({**ISP, "day": [5, 6]}, "timeout", 0.9), "Incidents of hours or days", "day", ["03-06", "03-07"]),
        (Mishap(ISP, "stalled", 0.25), "TCP connects, 95th percentile", "percentile", [80, 90, 95]),
        (Delay({**ISP, "member": range(10)}, 200), "A part of its devices alone", "band", ["Worst quarter"]),
    ],
)
def test_a_findings_chart_shows_it_beside_the_peers(effect, test, along, stands_out):
    with study_with(effect) as study:
        report = reports.isp_report(study, "I0")
    assert report.verdict == "The study found one problem on I0." and results(report)[test] == "Problem found"
    figures = report.exhibits[0].figures
    if "failure_rate" in figures:
        far = figures[figures["failure_rate"] - figures["peer_rate"].fillna(0) > 0.5]
    else:
        far = figures[figures["device_median_ms"] - figures["peer_ms"] > 80]
    assert [f"{each:%m-%d}" if along == "day" else each for each in far[along]] == stands_out
    chart = laid_out(report)["findings"][0]["exhibit"]["chart"]["svgs"][0]
    assert "This ISP" in chart and "Other ISPs" in chart


def test_a_queue_is_shown_idle_against_loaded_graded_and_in_one_direction():
    queue = Delay({**ISP, "load": "heavy", "load_direction": "upload"}, 300)
    with study_with(Busy({}, 0.3, 20), queue, Mark({"luck": range(15, 20)}, {"kind": "stun"})) as study:
        report = reports.isp_report(study, "I0")
        app, country = reports.app_report(study, "app0"), reports.country_report(study, "DE")
        exact = analysis.loaded_delay(study, (), analysis.Filter(None).narrow(isp="I0")).set_index("load_direction")
    (card,) = laid_out(report)["findings"]
    assert card["title"] == "Slow during uploads" and "fq_codel" in dict(card["facts"])["What to check"]
    assert all(word in card["exhibit"]["chart"]["svgs"][0] for word in ("Idle", "Busy", "This ISP", "Other ISPs"))
    assert report.standouts == [] and "during a large upload" in report.sections[-1].command
    assert [results(report)[f"Delay added by {each}"] for each in ("downloads", "uploads")] == [
        "Nothing found",
        "Problem found",
    ]
    assert results(report)["TCP connects, median"] == "Nothing found"

    figures = figures_of(report, "load").set_index(["basis", "load_direction"])
    times = ["idle_ms", "loaded_ms", "added_ms"]
    assert figures.loc["This ISP", times].to_numpy() == pytest.approx(exact[times].round().to_numpy())
    assert figures.xs("upload", level=1)["responsiveness"].tolist() == ["poor", "fair"]
    assert set(figures_of(app, "load")["load_direction"]) == {"download", "upload"}
    ranking = figures_of(country, "load").query("radio == '4g' and isp == 'I0'").set_index("load_direction")["result"]
    assert ranking.to_dict() == {"download": "Overlaps all the others", "upload": "Worse than 2 of 2"}


def test_a_queue_is_charted_beside_the_peers_even_if_their_links_are_seldom_busy():
    with study_with(Busy({"isp": ["I1", "I2"]}, 0.02, 20), Busy(ISP, 0.3, 300), attempts=80) as study:
        report = reports.isp_report(study, "I0")
    assert [each.symptom for each in report.findings] == ["load"] and report.opening.lead is None
    figures = report.exhibits[0].figures.iloc[0]
    assert figures["added_ms"] - figures["peer_ms"] == report.findings[0].excess_ms
    assert "Other ISPs" in laid_out(report)["findings"][0]["exhibit"]["chart"]["svgs"][0]


def test_a_carriers_hotspots_do_not_make_fixed_isps_its_peers():
    rows = rows_with(Trait({"isp": "I1"}, {"wifi_share": 1.0}), Mark(ISP, {"metered": True}), isps=(9, 9), attempts=30)
    with study_of(rows) as study:
        (plan,) = survey(study, "isp", analysis.Filter(None).narrow(isp="I0"))
    assert dict(plan.market)["network"] == ("cellular",) and "wifi" in set(rows.query("isp == 'I0'")["network"])


def test_the_header_owns_to_countries_that_have_too_few_devices_to_name():
    rows = rows_with(isps=(20,), attempts=10).assign(asn=64500)
    rows["country"] = ["US" if device < 6 else f"A{chr(65 + device)}" for device in rows["device"]]
    with study_of(rows) as study:
        assert ("Country", "US, others") in reports.isp_report(study, "I0").facts


def test_blocked_quic_shows_in_the_table_of_tests():
    with study_with(Mishap({**ISP, "kind": "quic"}, "timeout", 0.9)) as study:
        report = reports.isp_report(study, "I0")
    rows = {row[0]: row[1:] for row in laid_out(report)["tested"]["rows"]}
    assert re.fullmatch(r"30 (8|9)\d% .* [0-3]% Problem found", " ".join(rows["QUIC handshakes, failed"]))
    assert "--http3-only" in report.sections[-1].command


def test_the_table_of_tests_agrees_with_the_finding_above_it():
    with study_with(Delay({**ISP, "local_hour": range(19, 23)}, 120)) as study:
        report = reports.isp_report(study, "I0")
    assert "Its DNS shares the trouble" in report.findings[0].sentence
    rows = {row[0]: row[1:] for row in laid_out(report)["tested"]["rows"]}
    assert rows["TCP connects, median"][-1] == "Found at certain hours"
    assert rows["DNS look-ups, median"][-1] == rows["QUIC handshakes, median"][-1] == "Nothing beyond the findings"
    assert rows["DNS look-ups, failed"][-1] == "Nothing found"


@pytest.mark.parametrize(("kinds", "outcome"), [(["dns"], "nxdomain"), (["tcp", "quic"], "refused")])
def test_a_blocked_name_is_in_the_chart_the_failures_and_the_commands(kinds, outcome):
    name = "d0.h1.test"
    with study_with(Mishap({**ISP, "domain": name, "kind": kinds}, outcome, 1), attempts=400) as study:
        report = reports.isp_report(study, "I0")
    sections = {each.name: each for each in report.sections}
    assert [each.domain for each in report.findings] == [name] and report.standouts == []
    assert set(report.exhibits[0].figures["failure_rate"]) == {1}
    assert sections["failures"].figures.loc[0, ["domain", "failure_rate"]].tolist() == [name, 1]
    assert f"dig {name} | grep -E 'status:" in sections["reproduce"].command


def test_a_steady_rate_is_not_drawn_as_coming_and_going():
    with study_with(Mishap(ISP, "resent", 0.1), attempts=40) as study:
        (exhibit,) = reports.isp_report(study, "I0").exhibits
    assert "week" in exhibit.figures and (exhibit.figures["failure_rate"].dropna() > 0.05).sum() >= 2
    days = pd.DataFrame({"day": pd.date_range("2026-03-01", periods=3), "value": [0.2, np.nan, 0.2]})
    unknown = dict.fromkeys(("low", "high", "peers", "peer_devices"), np.nan)
    chart = beside_peers.line(days.assign(**unknown), "day", beside_peers.Look(("Own", "Peers"), "", 5, True))
    assert np.isnan(chart.axes[0].lines[0].get_ydata()[1])


def test_an_outage_that_every_isp_shares_is_shown_and_owned_to():
    with study_with(Mishap({"day": [5]}, "timeout", 0.9)) as study:
        report = reports.isp_report(study, "I0")
    assert report.findings == [] and report.verdict.endswith("but some figures are poor.")
    assert any(re.match(r"Failures over time: 2026-03-06 \([89]\d%\)", each) for each in report.standouts)


def test_a_developer_is_told_once_of_an_isps_outage_of_one_day():
    with study_with(Mishap({**ISP, "day": [5]}, "timeout", 1), attempts=400) as study:
        report = reports.app_report(study, "app0")
    assert "failure_trend" in [each.name for each in report.sections] and report.standouts == []
    assert "It lasted for about the whole of 2026-03-06, UTC." in laid_out(report)["others"][0]


def test_a_developer_hears_that_a_slow_route_may_be_a_far_anycast_site():
    with study_with(Delay({**ISP, "hosting": "H1"}, 100)) as study:
        (other,) = laid_out(reports.app_report(study, "app1"))["others"]
    assert "If H1 uses anycast, a far site would look the same" in other


def test_a_far_site_and_a_slow_release_are_the_developers_business():
    route, version = {**ISP, "hosting": "H1"}, {"app": "app3", "app_version": "2.0", "kind": ("tcp", "quic")}
    effects = Mark(route, {"site": FAR_SITE}), Delay(route, 100), Delay(version, 150, stage="server")
    with study_with(*effects, releases={3: 6}) as study:
        isp, mapped, released = reports.isp_report(study, "I0"), *(reports.app_report(study, f"app{n}") for n in (1, 3))
    assert isp.findings == [] and {each.cause for each in isp.others_findings} == {"mapping", "release"}
    assert isp.verdict.startswith("Your users meet 2 problems") and "for H1 to fix" in " ".join(laid_out(isp)["others"])
    for report, cause, key, slowest in ((mapped, "mapping", "isp", "I0"), (released, "release", "app_version", "2.0")):
        assert [each.cause for each in report.findings] == [cause]
        assert dict(laid_out(report)["findings"][0]["facts"])["Whose to fix"].startswith("Yours")
        ranked = report.exhibits[0].figures.sort_values("device_median_ms", ascending=False)
        assert ranked[key].iloc[0] == slowest and -ranked["device_median_ms"].diff().iloc[1] > 70


def test_two_causes_that_fit_alike_are_both_named_with_what_would_settle_it():
    with study_with(Delay({**ISP, "kind": ("tcp", "quic")}, 100), attempts=60) as study:
        isp, app = reports.isp_report(study, "I0"), reports.app_report(study, "app0")
    (card,), (other,) = laid_out(isp)["findings"], laid_out(app)["others"]
    alternative = isp.findings[0].alternative
    assert "two possible causes" in card["title"]
    for text in (f"{card['sentence']} {dict(card['facts'])['What to check']}", other):
        assert alternative.cause in text and alternative.settled_by in text


def test_finding_nothing_comes_with_what_was_tested_and_what_was_not():
    shared_evenings = Delay({"local_hour": range(19, 23)}, 80)
    with study_with(shared_evenings, Mark({"kind": "quic"}, {"kind": "tcp"})) as study:
        report = reports.isp_report(study, "I0")
    assert report.verdict == "The tests listed below found no problem on I0."
    page = laid_out(report)
    rows = {row[0]: " ".join(filter(None, row[1:])) for row in page["tested"]["rows"]}
    assert re.fullmatch(r"30 \d+ ms \d+ to \d+ \d+ ms Nothing found", rows["TCP connects, median"])
    assert rows["Delay under load"] == "Not tested: few or none were recorded"
    assert rows["QUIC handshakes, failed"].startswith("Not tested")
    assert "Never tested: throughput" in page["caveats"][-1] and "healthy" not in str(page).lower()


def test_poor_figures_are_owned_to_where_no_test_can_be_made():
    seen_briefly = Trait(ISP, {"stay_days": 1})
    with study_with(seen_briefly, Delay(ISP, 150), Mishap(ISP, "timeout", 0.3), attempts=60) as study:
        report = reports.isp_report(study, "I0")
    assert report.findings == [] and report.verdict.endswith("but some figures are poor.")
    assert {"Against other ISPs", "Failures"} <= {each.partition(":")[0] for each in report.standouts}
    assert not results(report)["TCP connects, median"].startswith("Nothing found")


def test_an_incident_does_not_date_from_the_hour_of_a_few_devices():
    hours = range(5 * 24 + 3, 8 * 24 + 3)
    with study_with(Mishap({**ISP, "hour": hours}, "timeout", 0.9), isps=(12, 20, 20), attempts=100) as study:
        (exact,), (shown,) = analysis.diagnose(study).findings, reports.isp_report(study, "I0").findings
        rows = pd.concat(batch.to_pandas() for batch in study.rows(["time", "isp", "device_id"])).query("isp == 'I0'")
    assert START < shown.began < exact.began and exact.ended <= shown.ended < exact.ended + timedelta(1)
    first_step = rows[rows["time"].between(shown.began, shown.began + timedelta(hours=6 if shown.began.hour else 24))]
    assert shown.began.hour % 6 == 0 and first_step["device_id"].nunique() >= 5


def test_a_differences_interval_allows_for_the_doubt_in_few_peers():
    random, groups = np.random.default_rng(1), 1000

    def cells(devices):
        app, device = np.divmod(np.arange(groups * devices), devices)
        times = random.lognormal(4, 0.4, len(app))
        return pd.DataFrame({"port": app, "device_id": devices * groups * app + device, "median_ms": times})

    figures = against_peers(cells(60), cells(12), ["port"], ["port"])
    assert set(figures["peer_devices"]) == {12}
    assert 0.92 < ((figures["low_ms"] <= 0) & (figures["high_ms"] >= 0)).mean() < 0.99
