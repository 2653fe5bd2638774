"""`report --country`: like with like, and no order that the intervals do not support."""

import numpy as np
import pandas as pd
import pytest
from bench.server.plain_effects import Delay, Mark, Mishap, SynProxy
from report_readers import figures_of, results, rows_with, section, study_of, study_with, written

from pingless import reports
from pingless.analysis import Filter
from pingless.errors import PinglessError
from pingless.reports.rankings import UNRANKED, in_words, ranked
from pingless.statistics import across_devices, markets


def on_4g(report, name):
    figures = figures_of(report, name)
    return figures[figures["radio"] == "4g"].set_index("isp")


def test_a_regulator_sees_who_is_slow_and_not_whose_users_go_far(tmp_path):
    far, flaky = Delay({"hosting": "H3"}, 200), Mishap({"hosting": "H3"}, "timeout", 0.2)
    slow, stalling = Delay({"isp": "I2"}, 60), Mishap({"isp": "I3"}, "stalled", 0.2)
    rows = rows_with(far, flaky, slow, stalling, isps=(30, 30, 30, 30, 8, 3), fans={"I0": 3}, mostly_3g="I4")
    with study_of(rows.assign(source="synthetic")) as study:
        report = reports.country_report(study, "de")
    raw, ranking, tail, failures = (on_4g(report, name) for name in ("measured", "ranking", "tail", "failures"))
    assert raw["device_median_ms"].idxmax() == "I0"
    gaps = ranking["device_median_ms"] - ranking.loc["I1", "device_median_ms"]
    assert gaps[["I0", "I2"]].tolist() == pytest.approx([0, 60], abs=15)
    assert ranking.loc[["I0", "I2"], "result"].tolist() == ["Better than 1 of 3", "Worse than 3 of 3"]
    assert tail.loc["I3", "result"] == "Worse than 3 of 3"
    assert failures.loc["I0", "failure_rate"] > 2 * failures.loc["I1", "failure_rate"]
    assert failures.loc["I0", "peer_rate"] == pytest.approx(failures.loc["I0", "failure_rate"], abs=0.04)
    assert set(figures_of(report, "ranking").query("isp == 'I4'")["result"]) == {UNRANKED}
    assert (results(report)["I1"], results(report)["I2"]) == ("Nothing found", "Problem found")

    texts, pages, rows = written(report, tmp_path)
    assert "Germany" in pages[0] and "No single one is clearly the fastest. I2 is the slowest." in pages[0]
    assert "Median time (ms)" in pages[0] and all("I5" not in text and "Worse than 3 of 3" in text for text in texts)
    assert all(section(rows, name) for name in ("ranking", "tail", "failures", "resolvers", "finding_1"))


def test_a_proxy_wins_no_ranking():
    with study_with(SynProxy({"isp": "I0"}), isps=(20, 20, 20), attempts=100) as study:
        report = reports.country_report(study, "DE")
    assert all("I0" not in set(figures_of(report, name)["isp"]) for name in ("ranking", "tail", "failures", "measured"))
    assert on_4g(report, "first_byte").loc["I0", "result"] == "Overlaps all the others"
    assert "A proxy answers connects early on I0" in " ".join(report.opening.points)
    assert results(report)["I0"] == "Not tested: a proxy answers" and report.verdict.endswith("It could test 2 of 3.")


def test_a_filter_that_sets_a_few_of_an_isps_devices_apart_costs_that_isp_its_rows():
    old = [
        Mark({"isp": isp, "member": range(devices)}, {"app_version": "0.1"}) for isp, devices in (("I0", 2), ("I1", 6))
    ]
    with study_with(*old, isps=(12, 12, 4), attempts=60) as study:
        report = reports.country_report(study, "DE", where=Filter().excluding(app_version="0.1"))
    assert list(results(report)) == ["I1"] and set(figures_of(report, "measured")["isp"]) == {"I1"}
    assert report.opening.points == ["No two ISPs have enough in common to be ranked."] and report.opening.lead


def test_a_country_whose_isps_all_have_too_few_devices_has_no_report():
    with study_with(isps=(4, 4), attempts=20) as study, pytest.raises(PinglessError, match="no ISP in DE has 5"):
        reports.country_report(study, "DE")


def market(random, isps, destinations):
    """Devices of equal ISPs, each of which reaches only its own list of destinations. Those lie far apart."""
    rows = [
        {"device": f"{isp}{device}", "isp": isp, "domain": f"d{place}", "rtt_ms": own + 30 * place + random.gamma(2, 3)}
        for isp in isps
        for device in range(15)
        for own in [random.lognormal(3.5, 0.3)]
        for place in destinations[isp]
    ]
    return pd.DataFrame(rows)


def levelled(markets_rows):
    """Each market is given a link of its own, so that one study holds them all."""
    rows = pd.concat(each.assign(radio=str(place)) for place, each in enumerate(markets_rows))
    rows = rows.assign(device=pd.factorize(rows["device"] + " " + rows["radio"])[0], kind="tcp", outcome="ok")
    with study_of(rows.assign(time=pd.Timestamp("2026-03-01", tz="UTC"), network="cellular")) as study:
        cells = markets.levelled_times(study, Filter(), "rtt")
    return across_devices.medians(cells, markets.SEAT)


def test_equal_isps_are_seldom_told_apart_however_their_destinations_differ():
    random, chain = np.random.default_rng(1), {"A": range(6), "B": range(2, 9), "C": range(6, 12)}
    ranking = ranked(
        levelled([market(random, "ABC", chain) for _ in range(100)]), "device_median_ms", "low_ms", "high_ms"
    )
    assert len(ranking) == 300 and np.ptp(ranking.groupby("isp")["device_median_ms"].mean()) < 2
    assert sum("Their intervals overlap" in each for each in in_words(ranking)) >= 95


def test_isps_that_no_shared_destination_joins_are_not_put_on_one_scale():
    apart = {"A": [0, 1], "B": [0, 1], "C": [0, 1], "D": [8, 9], "E": [8, 9], "F": [5]}
    assert set(levelled([market(np.random.default_rng(1), "ABCDEF", apart)])["isp"]) == set("ABC")
