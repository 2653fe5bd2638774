"""What is found, and what is not, in studies that the simulator did not make and in ones that it did."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from bench.server.plain_studies import DAYS, START, Delay, plain_study
from bench.server.scratch_studies import imported, simulated

from pingless.analysis import Filter, diagnose, latency, syn_proxies
from pingless.errors import PinglessError
from pingless.simulation import FAULTS, Scenario


def core(isp, **size):
    return Delay({"isp": isp, "kind": "tcp"}, **size)


def access(isp, **size):
    return Delay({"isp": isp}, **size)


def resolver(isp, **size):
    return Delay({"isp": isp, "kind": "dns"}, **size)


def hosting(name, **size):
    return Delay({"hosting": name}, **size)


def domain(name, **size):
    return Delay({"domain": name, "kind": "tcp"}, **size)


def peering(isp, name, **size):
    return Delay({"isp": isp, "hosting": name}, **size)


def diagnosed(rows, *arguments, **options):
    with imported(rows) as study:
        return diagnose(study, *arguments, **options)


def found(diagnosis):
    names = [(each.cause, each.isp, each.hosting, each.domain) for each in diagnosis.findings]
    return sorted(" ".join(filter(None, each)) for each in names)


def day(number):
    return START.date() + timedelta(days=number)


# Each is a study's options, its delays and what must be found.
CASES = {
    "core": ({}, [core("I1", ms=90)], ["isp_core I1"]),
    "core, multiplied": ({}, [core("I1", factor=2.5)], ["isp_core I1"]),
    "access": ({}, [access("I2", ms=80)], ["access I2"]),
    "access, multiplied": ({}, [access("I2", factor=2.5)], ["access I2"]),
    "resolver": ({}, [resolver("I0", ms=90)], ["resolver I0"]),
    "hosting, multiplied": ({}, [hosting("H1", factor=3)], ["hosting H1"]),
    "hosting of two": ({"hostings": 2}, [hosting("H1", ms=100)], ["hosting H1"]),
    "hosting with one domain": ({"domains": 1}, [hosting("H1", ms=100)], ["hosting H1"]),
    "two hostings of four": ({}, [hosting("H1", ms=100), hosting("H2", ms=200)], ["hosting H1", "hosting H2"]),
    "domain of two": ({"domains": 2}, [domain("d0.h2.test", ms=150)], ["domain H2 d0.h2.test"]),
    "domain at the only hosting": ({"hostings": 1}, [domain("d0.h0.test", ms=90)], ["domain H0 d0.h0.test"]),
    "two domains of five": (
        {"domains": 5},
        [domain("d0.h2.test", ms=150), domain("d1.h2.test", factor=3)],
        ["domain H2 d0.h2.test", "domain H2 d1.h2.test"],
    ),
    "peering of the largest": ({"isps": (90, 25, 25)}, [peering("I0", "H3", ms=120)], ["peering I0 H3"]),
    "peering to one of two": ({"hostings": 2}, [peering("I0", "H1", ms=150)], ["peering I0 H1"]),
    "peering to its users' favourite": ({"fans": {"I1": 2}}, [peering("I1", "H2", ms=120)], ["peering I1 H2"]),
    "two peerings to one hosting": (
        {"isps": (50, 40, 25, 25, 25)},
        [peering("I0", "H3", ms=120), peering("I1", "H3", ms=120)],
        ["peering I0 H3", "peering I1 H3"],
    ),
    "one of two ISPs": ({"isps": (40, 40)}, [core("I0", ms=100)], ["isp_core I0"]),
    "the largest ISP": ({"isps": (100, 25, 25)}, [core("I0", factor=3)], ["isp_core I0"]),
    "the two largest of four": (
        {"isps": (70, 60, 25, 25)},
        [core("I0", ms=100), access("I1", ms=100)],
        ["access I1", "isp_core I0"],
    ),
    "two of three": (
        {"isps": (50, 40, 30)},
        [core("I0", ms=150), core("I1", ms=150)],
        ["isp_core I0", "isp_core I1"],
    ),
    "a slow hosting and its fans": ({"fans": {"I0": 1}}, [hosting("H1", ms=200)], ["hosting H1"]),
    "multiplied twice": ({}, [core("I0", factor=3), hosting("H1", factor=3)], ["hosting H1", "isp_core I0"]),
    "resolver and peering of one ISP": (
        {},
        [resolver("I1", ms=120), peering("I1", "H0", ms=120)],
        ["peering I1 H0", "resolver I1"],
    ),
    "a domain and a peering at one hosting": (
        {},
        [domain("d1.h0.test", ms=150), peering("I0", "H0", ms=120)],
        ["domain H0 d1.h0.test", "peering I0 H0"],
    ),
    "all at once": (
        {"isps": (60, 40, 40, 30, 30, 30), "hostings": 5},
        [
            *(core("I0", ms=150), access("I1", ms=90), resolver("I2", ms=120), peering("I3", "H0", ms=140)),
            *(hosting("H1", ms=200), domain("d0.h2.test", ms=160)),
        ],
        ["access I1", "domain H2 d0.h2.test", "hosting H1", "isp_core I0", "peering I3 H0", "resolver I2"],
    ),
    "healthy": ({}, [], []),
    "mostly on 3G": ({"mostly_3g": "I1"}, [], []),
    "one unusually fast ISP that is the largest": ({"isps": (100, 25, 25, 25)}, [access("I0", factor=0.5)], []),
    "a tiny slow ISP": ({"isps": (40, 30, 30, 4)}, [access("I3", ms=300)], []),
    "a delay under both minimums": ({"spread_ms": 0}, [core("I0", ms=20), hosting("H1", ms=20)], []),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_is_found_once_under_its_name(case):
    options, delays, expected = CASES[case]
    assert found(diagnosed(plain_study(1, delays=delays, **{"spread_ms": 10, **options}))) == expected


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        (["country", "app"], ["hosting H1", "isp_core I0"]),
        (["network", "radio"], ["hosting H1", "isp_core I0"]),
        (["domain"], ["hosting H1", "isp_core I0"]),
        (["hosting"], ["domain d0.h1.test", "domain d1.h1.test", "isp_core I0"]),
        (["hosting", "domain"], ["isp_core I0"]),
        (["isp"], ["hosting H1"]),
        (["resolver"], ["hosting H1", "isp I0"]),
        (["app", "domain", "hosting"], []),
        (["app", "domain", "hosting", "network", "radio", "isp", "country"], []),
    ],
)
def test_a_missing_column_costs_only_the_findings_that_name_it(missing, expected):
    rows = plain_study(2, delays=[core("I0", ms=150), hosting("H1", ms=150)], domains=2)
    assert found(diagnosed(rows.drop(columns=missing))) == expected


def test_isps_are_not_compared_on_unknown_destinations():
    diagnosis = diagnosed(plain_study(2, delays=[core("I0", ms=300)]).drop(columns=["app", "domain", "hosting"]))
    untested = {each.isp: each.reason for each in diagnosis.untested if each.test == "isp"}
    assert untested == dict.fromkeys(["I0", "I1", "I2", "I3"], "nothing_to_compare")
    assert (diagnosis.without_destinations, diagnosis.tested["isp"]) == (set(untested), 0)


def test_an_isp_that_is_stored_under_two_names_is_tested_as_one():
    rows = plain_study(2, (16, 30, 30), [core("I0", ms=150)])
    assert found(diagnosed(rows.assign(isp=rows.isp.mask(rows.device < 7, "i-0")))) == ["isp_core I0"]


def test_a_simulation_is_diagnosed_apart_from_real_devices():
    real, invented = plain_study(12).assign(source="agent"), plain_study(13, (90, 30, 30), [core("I0", ms=150)])
    with imported(pd.concat([real, invented.assign(device=invented.device + 1000, source="synthetic")])) as study:
        together, alone = diagnose(study), diagnose(study, Filter(only={"source": "synthetic"}))
    assert (found(together), together.sources, together.sources_left_out) == ([], ["agent"], ["synthetic"])
    assert found(alone) == ["isp_core I0"]


def test_a_hosting_missing_from_some_rows_is_still_one_fault():
    rows = plain_study(2, delays=[hosting("H1", ms=150)])
    assert found(diagnosed(rows.assign(hosting=rows.hosting.mask(rows.device % 2 == 0)))) == ["hosting H1"]


@pytest.mark.parametrize("whose", ["public", "local", None])
def test_only_an_isps_own_resolver_is_evidence(whose):
    rows = plain_study(3, delays=[resolver("I0", ms=200), resolver("I1", ms=200), core("I1", ms=100)])
    diagnosis = diagnosed(rows.assign(resolver=np.where(rows.isp.isin(["I0", "I1"]), whose, "isp")))
    assert found(diagnosis) == ["isp I1"]
    assert {each.isp for each in diagnosis.untested if each.test == "resolver"} == {"I0", "I1"}


@pytest.mark.parametrize(
    ("network", "column", "usual", "unfair"),
    [("wifi", "signal_dbm", -50, -85), ("wifi", "metered", False, True), ("cellular", "roaming", False, True)],
)
def test_weak_wifi_hotspots_and_roaming_are_not_held_against_an_isp(network, column, usual, unfair):
    rows = plain_study(3).query("network == @network").assign(session_id=1)
    afflicted = (rows.isp == "I0") & (rows.device >= 5)
    rows = rows.assign(rtt_ms=rows.rtt_ms + 150 * afflicted)
    assert found(diagnosed(rows.assign(**{column: np.where(afflicted, unfair, usual)}))) == []
    assert found(diagnosed(rows.assign(**{column: usual}))) == ["access I0"]


def test_a_heavy_slow_device_and_a_far_country_accuse_nobody():
    near, far = plain_study(4), plain_study(5, (30, 30))
    far = far.assign(device=far.device + 1000, isp="far " + far.isp, country="NZ", rtt_ms=far.rtt_ms + 200)
    heavy = near[near.isp == "I1"].sample(20_000, replace=True, random_state=0)
    assert found(diagnosed(pd.concat([near, far, heavy.assign(device=999, rtt_ms=heavy.rtt_ms + 500)]))) == []


def test_an_isp_that_is_slow_in_one_country_is_named_with_it():
    home, abroad = plain_study(4, (70, 30, 30)), plain_study(5, (30, 30, 30), [core("I0", ms=120)])
    rows = pd.concat([home, abroad.assign(device=abroad.device + 1000, country="FR")])
    assert found(diagnosed(rows)) == ["isp_core I0 (FR)"]
    rows = rows.assign(session_id=1, asn=rows.isp.str[1:].astype(int) + 1)
    (finding,) = diagnosed(rows).findings
    assert (finding.cause, finding.isp, finding.country) == ("isp_core", "I0", "FR")
    assert "I0 in FR" in finding.sentence


def test_a_finding_has_its_size_and_its_evidence():
    (finding,) = diagnosed(plain_study(6, delays=[core("I1", ms=90)])).findings
    evidence = finding.evidence
    assert evidence.threshold_ms < evidence.bound_ms <= finding.low_ms < 90 < finding.high_ms < 115
    assert (finding.devices, evidence.peer_devices, finding.since, finding.until) == (30, 95, None, None)
    assert evidence.unmatched == ()
    assert sorted(evidence.by_hosting) == ["H0", "H1", "H2", "H3"]
    assert evidence.first_hop.low_ms < 0 < evidence.first_hop.high_ms
    assert f"I1 is {finding.excess_ms:.0f} ms slower" in finding.sentence


@pytest.mark.parametrize("onset", [4, 10, 15])
def test_a_fault_that_begins_partway_has_its_day_and_its_full_size(onset):
    late = range(onset, DAYS)
    rows = plain_study(7, delays=[core("I0", ms=120, days=late), hosting("H1", ms=120, days=late)], rows_per_device=150)
    diagnosis = diagnosed(rows)
    assert found(diagnosis) == ["hosting H1", "isp_core I0"]
    for finding in diagnosis.findings:
        assert (finding.since, finding.excess_ms) == (day(onset), pytest.approx(120, abs=15))
    assert found(diagnosed(rows, Filter(until=day(onset - 1)))) == []


def test_a_fault_that_is_over_says_so():
    (finding,) = diagnosed(plain_study(8, delays=[access("I0", ms=120, days=range(16))])).findings
    assert (finding.cause, finding.since, finding.until) == ("access", None, day(15))


def test_both_minimums_can_be_set():
    rows = plain_study(9, delays=[hosting("H0", ms=18)])
    assert found(diagnosed(rows, min_excess_ms=10, min_excess_percent=5)) == ["hosting H0"]
    assert found(diagnosed(rows, min_excess_ms=10)) == found(diagnosed(rows, min_excess_percent=5)) == []
    with pytest.raises(PinglessError, match="from 0 up"):
        diagnosed(rows, min_excess_ms=float("nan"))


@pytest.mark.parametrize("evidence", ["tls", "flat"])
def test_a_syn_proxy_is_named_and_makes_nobody_look_slow(evidence):
    far = [Delay({"kind": "tcp"}, ms=80), hosting("H0", ms=70)]
    rows = plain_study(10, (60, 30, 30), far)
    if evidence == "tls":
        rows["tls_first_byte_ms"] = rows.rtt_ms + 3
    proxied = (rows.isp == "I0") & (rows.kind == "tcp") & (rows.network == "cellular")
    rows.loc[proxied, "rtt_ms"] = plain_study(10, (60, 30, 30)).rtt_ms - 25
    with imported(rows) as study:
        assert found(diagnose(study)) == ["hosting H0"]
        assert syn_proxies(study).to_numpy().tolist() == [["I0", "cellular", 60, evidence]]
        summary = latency(study, "isp", counts=True).set_index("isp")
        assert list(summary["devices"].sort_index()) == [0, 30, 30]
        assert summary["excluded_proxy"]["I0"] == summary["attempts"]["I0"]
        assert latency(study, where=Filter().narrow(isp="I0"), include_all=True)["devices"][0] == 60


def test_a_syn_proxy_is_named_among_equally_far_servers_by_its_resolver():
    rows = plain_study(10, (60, 30, 30), [Delay({"kind": "tcp"}, ms=25)])
    proxied = (rows.isp == "I0") & (rows.kind == "tcp")
    rows.loc[proxied, "rtt_ms"] = (plain_study(10, (60, 30, 30)).rtt_ms - 32).clip(lower=1)
    diagnosis = diagnosed(rows)
    assert (found(diagnosis), {proxy.isp for proxy in diagnosis.proxies}) == ([], {"I0"})


@pytest.mark.parametrize(
    "delays",
    [[resolver("I0", ms=60)], [access("I1", ms=90), access("I2", ms=90)], [core("I1", ms=90)]],
    ids=["its resolver is slow", "others' first hops are slow", "one other is slow"],
)
def test_connects_that_are_as_fast_as_dns_are_not_enough_for_a_proxy(delays):
    diagnosis = diagnosed(plain_study(10, (60, 30, 30), [Delay({"kind": "dns"}, ms=32), *delays]))
    assert (diagnosis.proxies, len(diagnosis.findings)) == ([], len(delays))


def test_a_finding_says_when_it_could_not_allow_for_the_radio():
    rows = plain_study(3, delays=[core("I1", ms=120)]).drop(columns="radio")
    (finding,) = diagnosed(rows).findings
    assert finding.evidence.unmatched == ("radio",)
    assert "Its rows give no radio" in finding.sentence


def test_servers_that_are_slow_to_answer_are_no_proxy():
    rows = plain_study(11)
    assert diagnosed(rows.assign(tls_first_byte_ms=rows.rtt_ms * 2)).proxies == []


def test_probes_are_diagnosed_apart_from_apps():
    apps, probes = plain_study(12), plain_study(13, delays=[core("I0", ms=150)])
    probes = probes.assign(device=probes.device + 1000, kind=probes.kind.replace("tcp", "ping"), source="atlas")
    with imported(pd.concat([apps.assign(source="import"), probes])) as study:
        together, alone = diagnose(study), diagnose(study, Filter(only={"source": "atlas"}))
    assert (found(together), together.sources, together.sources_left_out) == ([], ["import"], ["atlas"])
    assert (found(alone), list(alone.to_frame().sources)) == (["isp_core I0"], ["atlas"])


def test_what_could_not_be_tested_is_listed_with_the_reason():
    rows = plain_study(14, (40, 30, 4, 30))
    untested = diagnosed(rows.assign(country=rows.country.mask(rows.isp == "I3", "IS"))).untested
    assert [(each.isp, each.devices, each.reason) for each in untested if each.test == "isp"] == [
        ("I3", 30, "nothing_to_compare"),
        ("I2", 4, "few_devices"),
    ]


@pytest.mark.parametrize("kept", ["kind == 'dns'", "kind == 'tcp'", "device == 0", "index == 0", "device < 0"])
def test_a_fragment_of_a_study_is_no_error(kept):
    assert diagnosed(plain_study(15, (8, 8)).query(kept)).findings == []


def test_every_fault_of_a_simulation_is_found_with_its_size_and_onset():
    scenario = Scenario(rows=80_000, start=date(2026, 1, 5))
    with simulated(scenario) as study:
        findings = {each.cause: each for each in diagnose(study).findings}
    assert len(findings) == len(FAULTS)
    for fault in FAULTS:
        finding = findings[fault.cause]
        assert (finding.isp, finding.hosting, finding.domain) == (fault.isp, fault.hosting, fault.domain)
        assert finding.excess_ms == pytest.approx(fault.excess_ms, abs=15)
        assert finding.since == (scenario.onset_day(fault) if fault.onset else None)


def test_a_healthy_simulation_is_silent_but_for_its_proxy():
    with simulated(Scenario(rows=60_000, faults=())) as study:
        diagnosis = diagnose(study)
    assert found(diagnosis) == []
    assert [proxy.isp for proxy in diagnosis.proxies] == ["Tessomar Mobile"]
    assert diagnosis.tested["isp"] >= 18
