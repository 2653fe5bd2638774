"""Troubles that are confined in time or to a part, in several symptoms or several at once, and how they are said."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from bench.server.plain_effects import Delay, Mark, Mishap, SynProxy, Trait
from bench.server.plain_studies import AGENT_COLUMNS, FAR_SITE, LIFELIKE, START, plain_study
from bench.server.scratch_studies import imported

from pingless.diagnosis import diagnose, find_incidents, narrowing
from pingless.diagnosis.scopes import Daily, Window
from pingless.statistics import thinning

I0 = {"isp": "I0"}
CONNECTIONS = {"kind": ("tcp", "quic")}
EVENING = {"local_hour": range(19, 23)}
TWO_DAYS = {"day": range(8, 10)}


def study_with(*effects, attempts=100, isps=(30, 30, 30), **options):
    effects = [Trait({}, {"attempts": attempts}), *effects]
    return plain_study(1, isps, effects, **{"habits": LIFELIKE, "columns": AGENT_COLUMNS, "days": 14, **options})


def diagnosed(rows):
    with imported(rows) as study:
        return diagnose(study)


def hour(number):
    return START + timedelta(hours=number)


def verdicts(diagnosis, **names):
    return {(each.symptom, each.extent): each.verdict for each in diagnosis.about(**names)}


def test_evening_congestion_has_its_hours_and_is_no_tail_and_no_incident():
    with imported(study_with(Delay(I0 | EVENING, 320))) as study:
        diagnosis, incidents = diagnose(study), find_incidents(study)
    (finding,) = diagnosis.findings
    assert (finding.cause, finding.local_hours, finding.began, incidents) == ("access", (19, 22), None, [])
    assert finding.excess_ms == pytest.approx(320, abs=10)
    assert "each day from 19:00 to 23:00 local time" in finding.sentence
    answers = verdicts(diagnosis, test="isp", isp="I0")
    assert (answers["delay", "local_hours"], answers["failures", "period"]) == ("found", "clear")
    assert set(verdicts(diagnosis, test="isp", isp="I1").values()) == {"clear"}


def test_local_hours_without_a_time_zone_are_said_to_be_utc():
    (finding,) = diagnosed(study_with(Delay(I0 | EVENING, 120)).drop(columns="utc_offset_min")).findings
    assert finding.local_hours == (18, 21)
    assert "from 18:00 to 22:00 UTC" in finding.sentence


def test_an_outage_with_all_its_symptoms_is_one_finding_in_any_order_of_rows():
    during = I0 | TWO_DAYS
    rows = study_with(Delay(during, 150), Mishap(during, "resent", 0.5), Mishap(during, "timeout", 0.6))
    (finding,) = diagnosed(rows).findings
    assert (finding.symptom, finding.isp, finding.evidence.also) == ("failures", "I0", ("delay", "loss"))
    assert (finding.began, finding.ended, finding.until) == (hour(192), hour(240), hour(239).date())
    assert finding.excess_ms is None
    assert finding.expected_rate < 0.04 < finding.rate_low < 0.6 < finding.rate_high
    with imported(rows.sample(frac=1, random_state=0)) as study:
        assert find_incidents(study) == [finding]


def test_a_heavy_tail_under_a_normal_median_is_no_delay():
    (finding,) = diagnosed(study_with(Mishap(I0, "stalled", 0.25))).findings
    assert (finding.symptom, finding.isp, finding.share) == ("tail", "I0", None)
    assert finding.rate - finding.expected_rate == pytest.approx(0.25, abs=0.04)
    assert "interval" not in replace(finding, rate_low=None, rate_high=None).sentence


@pytest.mark.parametrize(
    ("sites", "cause", "has_alternative"),
    [({"I0": FAR_SITE}, "mapping", False), ({}, "peering", False), ({"I0": 1, "I1": 2}, "peering", True)],
    ids=["a far site", "the same site", "a site for each ISP"],
)
def test_addresses_tell_a_far_site_from_a_slow_route(sites, cause, has_alternative):
    marks = [Mark({"isp": isp, "hosting": "H1"}, {"site": site}) for isp, site in sites.items()]
    (finding,) = diagnosed(study_with(Delay(I0 | {"hosting": "H1"}, 90), *marks)).findings
    assert (finding.cause, finding.names) == (cause, {"isp": "I0", "hosting": "H1"})
    assert bool(finding.alternative) == has_alternative


def test_a_slow_core_may_be_an_island_unless_it_began():
    (lasting,) = diagnosed(study_with(Delay(I0 | CONNECTIONS, 100))).findings
    assert lasting.cause == "isp_core"
    assert "island" in lasting.sentence
    assert lasting.alternative.settled_by in lasting.check
    (recent,) = diagnosed(study_with(Delay(I0 | CONNECTIONS, 100, days=range(7, 14)))).findings
    assert (recent.cause, recent.began, recent.ended, recent.alternative) == ("isp_core", hour(168), None, None)


def test_without_destinations_nothing_is_said_of_them():
    rows = study_with(
        Delay({"isp": "I1"} | CONNECTIONS, 300), Delay(I0 | TWO_DAYS, 100), Mishap({"isp": "I2"}, "timeout", 0.2)
    )
    diagnosis = diagnosed(rows.drop(columns=["app", "domain", "hosting", "ip"]))
    assert [(each.symptom, each.isp) for each in diagnosis.findings] == [("failures", "I2"), ("delay", "I0")]
    assert not any("same destinations" in each.sentence for each in diagnosis.findings)
    assert "destinations" in diagnosis.findings[0].alternative.cause
    assert verdicts(diagnosis, test="isp", isp="I1")["delay", "period"] == "nothing_to_compare"


def test_devices_seen_for_two_days_support_only_an_incident():
    visitors = Trait(I0, {"joined_day": 8, "stay_days": 2})
    diagnosis = diagnosed(study_with(visitors, Delay(I0, 150)))
    assert (diagnosis.findings, verdicts(diagnosis, test="isp", isp="I0")["delay", "period"]) == ([], "few_days")
    (finding,) = diagnosed(study_with(visitors, Mishap(I0 | {"hour": range(205, 211)}, "timeout", 0.9))).findings
    assert (finding.began, finding.ended, finding.evidence.yardstick) == (hour(205), hour(211), "baseline")


def test_two_incidents_are_two_findings_and_one_that_peaks_is_one():
    first, second = I0 | {"day": range(2, 4)}, I0 | {"day": range(8, 12)}
    rows = study_with(Delay(first, 100), Delay(second, 80), Delay(I0 | {"day": range(9, 12)}, 400), attempts=200)
    edges = sorted(
        (edge - START) / timedelta(hours=1) for each in diagnosed(rows).findings for edge in (each.began, each.ended)
    )
    assert edges == pytest.approx([48, 96, 192, 288], abs=2)


def test_an_incident_is_found_on_top_of_a_lasting_fault_and_in_a_study_of_one_isp():
    rows = study_with(Delay(I0, 100), Delay(I0 | TWO_DAYS, 150))
    found = {each.began: each.excess_ms for each in diagnosed(rows).findings}
    assert found == pytest.approx({None: 100, hour(192): 150}, abs=15)
    assert [each.began for each in diagnosed(rows[rows.isp == "I0"]).findings] == [hour(192)]


def test_a_release_that_all_took_at_once_may_be_the_servers():
    slower = Delay({"app": "app0", "app_version": "2.0"} | CONNECTIONS, 100)
    (gradual,) = diagnosed(study_with(slower, releases={0: 6})).findings
    (sudden,) = diagnosed(study_with(slower, Trait({}, {"update_lag_hours": 0.0}), releases={0: 6})).findings
    assert gradual.names == sudden.names == {"app": "app0", "app_version": "2.0"}
    assert (gradual.evidence.last_version, gradual.alternative) == ("1.9", None)
    assert "servers" in sudden.alternative.cause


def test_what_slows_everybody_is_not_blamed_on_the_isp_whose_volunteers_came_late():
    late = Trait(I0 | {"member": range(14)}, {"joined_day": 9, "stay_days": 5})
    early = Trait(I0 | {"member": range(14, 30)}, {"stay_days": 11})
    assert diagnosed(study_with(late, early, Delay({}, 70, days=range(9, 14)))).findings == []


def test_a_name_that_fails_for_all_is_no_fault_of_the_resolver_that_is_asked_most():
    queries = {"domain": "d0.h1.test", "kind": "dns"}
    assert diagnosed(study_with(Mishap(queries, "nxdomain", 0.5), fans={"I0": 1})).findings == []
    (finding,) = diagnosed(study_with(Mishap(I0 | queries, "nxdomain", 1))).findings
    assert (finding.cause, finding.isp, finding.domain) == ("resolver", "I0", "d0.h1.test")


def test_failures_that_were_not_recorded_are_not_called_clear():
    answers = verdicts(diagnosed(plain_study(1)), test="isp", isp="I0")
    assert (answers["failures", "period"], answers["loss", "incident"]) == ("not_recorded", "not_recorded")


def test_a_large_study_is_thinned_at_the_cost_of_its_large_isps_and_heavy_users(monkeypatch):
    heavy = Trait({"isp": "I1", "member": 0}, {"attempts": 20_000})
    rows = study_with(heavy, Mishap(I0 | TWO_DAYS, "timeout", 0.9), isps=(30, 30, 60))
    monkeypatch.setattr(thinning, "MOST_ATTEMPTS", 11_000)
    monkeypatch.setattr(thinning, "MOST_DEVICES", 100)
    diagnosis = diagnosed(rows)
    assert (diagnosis.thinned_to, diagnosis.devices_left_out) == (1100, 20)
    lasting = diagnosis.about(test="isp", symptom="delay", extent="period")
    assert {each.isp: each.devices for each in lasting} == {"I0": 30, "I1": 30, "I2": 40}
    assert [(each.isp, each.since) for each in diagnosis.findings] == [("I0", hour(192).date())]


def test_wrong_clocks_and_odd_times_do_not_hide_an_incident():
    rows = study_with(Delay(I0 | TWO_DAYS, 100))
    rows.loc[:2, "time"] = pd.to_datetime(["1971-01-01", "2001-01-01", "2190-01-01"], utc=True)
    rows.loc[3:400, "rtt_ms"] = np.tile([0, 3e6], 199)
    assert [(each.isp, each.began) for each in diagnosed(rows).findings] == [("I0", hour(192))]


def test_a_search_that_swings_between_dates_and_local_hours_ends(monkeypatch):
    def swung(trial):
        scope = trial.scope
        other = (
            replace(scope, window=None, daily=Daily(19, 4))
            if scope.window
            else replace(scope, window=window, daily=None)
        )
        return narrowing.Narrowing([other], 1, 1)

    window = Window(*(int(hour(each).timestamp()) // 3600 for each in (192, 240)))
    monkeypatch.setattr(narrowing, "in_time", swung)
    assert [each.began for each in diagnosed(study_with(Delay(I0 | TWO_DAYS, 100))).findings] == [hour(192)]


def test_one_attempt_of_each_device_clears_nobody():
    rows = study_with(attempts=1).drop(columns=["app", "domain", "hosting", "ip"])
    assert "clear" not in {each.verdict for each in diagnosed(rows).examined}


@pytest.mark.parametrize(("kinds", "cause"), [(("dns",), "resolver"), (("dns", "tcp", "quic"), "access")])
def test_a_slow_first_hop_is_not_blamed_on_the_resolver_for_want_of_destinations(kinds, cause):
    rows = study_with(Delay(I0 | {"kind": kinds}, 100)).drop(columns=["app", "domain", "hosting", "ip"])
    (finding,) = diagnosed(rows).findings
    assert (finding.cause, bool(finding.alternative)) == (cause, cause == "access")


def test_a_tail_that_spares_dns_lies_beyond_the_first_hop():
    assert [each.cause for each in diagnosed(study_with(Mishap(I0 | CONNECTIONS, "stalled", 0.1))).findings] == [
        "isp_core"
    ]


def test_a_lasting_trouble_of_a_rarely_used_domain_is_still_dated():
    rows = study_with(
        Delay({"domain": "d0.h1.test"} | CONNECTIONS, 150, days=range(3, 14)), attempts=30, isps=(40, 40, 40)
    )
    assert [(each.domain, each.since) for each in diagnosed(rows).findings] == [("d0.h1.test", hour(72).date())]


def test_the_devices_of_a_slow_isp_still_count_against_a_slow_domain():
    rare = {"domain": "d0.h0.test"}
    only_twelve = Mark(rare | {"member": range(4, 30)}, {"domain": "d1.h0.test"})
    findings = diagnosed(study_with(only_twelve, Delay(I0, 100), Delay(rare | CONNECTIONS, 100))).findings
    assert [(each.cause, each.devices) for each in findings] == [("access", 30), ("domain", 12)]


def test_quic_has_no_tail_for_taking_longer_than_the_connects_that_a_proxy_answers():
    far, on_cellular = Delay(CONNECTIONS, 150), Trait({}, {"wifi_share": 0.0})
    diagnosis = diagnosed(study_with(on_cellular, far, Delay(EVENING, 150), SynProxy(I0)))
    assert (diagnosis.proxied_isps, diagnosis.findings) == (["I0"], [])
    (tail,) = diagnosis.about(isp="I0", symptom="tail", extent="quic")
    assert tail.value == pytest.approx(tail.expected, abs=0.02)


def test_lulls_in_an_outage_of_under_three_days_are_no_local_hours():
    hours = [*range(94, 108), *range(116, 132), *range(140, 156)]
    findings = diagnosed(study_with(Mishap(I0 | {"hour": hours}, "timeout", 0.3))).findings
    assert {(each.symptom, each.isp, each.local_hours) for each in findings} == {("failures", "I0", None)}


def test_devices_that_hardly_use_a_domain_do_not_hide_that_it_fails():
    rows = study_with(Mishap(I0 | CONNECTIONS | {"domain": "d0.h0.test"}, "timeout", 0.11), attempts=300)
    blocked = rows[(rows["isp"] == "I0") & (rows["domain"] == "d0.h0.test") & (rows["kind"] != "dns")]
    light = blocked[blocked["device"] >= 12]
    once = light[light["outcome"] == "ok"].drop_duplicates("device")
    (finding,) = diagnosed(rows.drop(light.index.difference(once.index))).findings
    assert (finding.isp, finding.domain) == ("I0", "d0.h0.test")
    assert finding.rate_low < 0.11 < finding.rate_high
