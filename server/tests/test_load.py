"""Delay under load and goodput, on studies whose answers are known."""

from datetime import UTC, datetime

import pandas as pd
import pytest
from bench.server.scratch_studies import imported, simulated
from cases import cases
from commands import fail, succeed, summary
from studies import insert

from pingless import analysis, exchange
from pingless.analysis import Filter, PinglessError
from pingless.record.labels import FLAGS
from pingless.simulation import TROUBLES, Scenario
from pingless.statistics import comparison
from pingless.statistics.attempts import Attempts
from pingless.statistics.failures import device_faults
from pingless.statistics.load import responsiveness
from pingless.statistics.side_by_side import side_by_side
from pingless.storage.database import Database

USUAL = {"time": datetime(2025, 3, 3, tzinfo=UTC), "kind": "tcp", "outcome": "ok", "flags": 0, "isp": "Net"}
IDLE = {"load": "idle"}
DOWN, UP = ({"load": "heavy", "load_direction": way} for way in ("download", "upload"))


def attempts(device, columns, *times, domain="near.test"):
    return [USUAL | {"device": device, "domain": domain, "rtt_ms": ms} | columns for ms in times]


def transfers(device, *steps, **columns):
    usual = USUAL | {"device": device, "kind": "transfer", "load_direction": "download", "rtt_ms": None}
    return [usual | {"goodput_kbps": step} | columns for step in steps]


def of_a_device(device):
    """Its downloads add 300 ms, and its uploads 10 ms more with each device. The rest would each mislead."""
    base = 20 + device
    return [
        *attempts(device, IDLE, base - 1, base, base + 5),
        *attempts(device, DOWN, base + 290, base + 300, base + 900),
        *attempts(device, UP, *[base + 10 * device] * 3),
        *attempts(device, IDLE | {"flags": FLAGS["radio_wake_up"]}, *[400] * 9),
        *attempts(device, {"load": "light", "load_direction": "download"}, *[5] * 9),
        *attempts(device, {}, *[6] * 9),
        *attempts(device, DOWN | {"flags": FLAGS["slept"]}, *[9000] * 9),
        *attempts(device, DOWN | {"network": "cellular"}, *[9000] * 9),
        *attempts(device, DOWN, *[9000] * 9, domain="only-loaded.test"),
        *attempts(device, IDLE, *[1] * 9, domain="only-idle.test"),
        *(row for load in (IDLE, DOWN) for row in attempts(device, load, 7, 7, 7, domain=None)),
        *(row for load in (IDLE, DOWN) for row in attempts(device, load | {"kind": "dns"}, 2, 2, 2)),
        *transfers(device, 1000, 25_000 * (1 + device % 2), 100_000, 500_000, rtt_ms=250.0 + device),
    ]


@pytest.fixture(scope="module")
def study():
    too_few = [*attempts(7, IDLE, 10), *attempts(7, DOWN, 5000, 5000)]
    with imported(pd.DataFrame([*(row for device in range(7) for row in of_a_device(device)), *too_few])) as opened:
        yield opened


def test_each_device_is_compared_with_itself_on_like_destinations(study):
    down, up = analysis.loaded_delay(study, "isp").to_dict("records")
    assert down == {
        **{"isp": "Net", "load_direction": "download", "devices": 7, "samples": 21, "idle_ms": 23},
        **{"loaded_ms": 323, "loaded_low_ms": 320, "loaded_high_ms": 326},
        **{"added_ms": 300, "added_low_ms": 300, "added_high_ms": 300, "rpm": 186, "responsiveness": "poor"},
    }
    assert [up[name] for name in ("added_ms", "added_low_ms", "added_high_ms", "responsiveness")] == [30, 0, 60, "good"]
    for where in (Filter(None).narrow(load_direction="upload"), Filter().excluding(load_direction=["download", None])):
        assert analysis.loaded_delay(study, "isp", where).to_dict("records") == [up]
    assert list(analysis.loaded_delay(study, where=Filter("dns"))["added_ms"]) == [0]
    with pytest.raises(PinglessError, match="cannot be grouped by load"):
        analysis.loaded_delay(study, "load")


def test_the_grades_are_the_agents():
    given = cases("responsiveness")
    assert [responsiveness(case["loaded_ms"]) for case in given] == [case["responsiveness"] for case in given]


def test_heavy_load_is_left_out_of_times_unless_it_is_asked_about(study):
    where = Filter().narrow(domain="only-loaded.test")
    (row,) = analysis.latency(study, (), where, counts=True).to_dict("records")
    assert [row[name] for name in ("attempts", "samples", "excluded", "excluded_load")] == [63, 0, 63, 63]
    for asking in (
        analysis.latency(study, "load", where),
        analysis.latency(study, "load_direction", where),
        analysis.latency(study, (), where.narrow(load="heavy")),
        analysis.latency(study, (), where, include_all=True),
    ):
        assert list(asking["samples"]) == [63]
    assert analysis.distribution(study, (), where).empty and analysis.per_device(study, (), where).empty
    # The light and the unmarked stay in, as do the idle.
    assert list(analysis.latency(study, (), Filter().narrow(domain="near.test"))["samples"]) == [7 * 30 + 1]


def test_goodput_is_a_step_that_a_device_had(study):
    assert analysis.goodput(study).to_dict("records") == [
        {"load_direction": "download", "devices": 7, "transfers": 28}
        | {"device_median_kbps": 25_000, "low_kbps": 25_000, "high_kbps": 50_000, "transfer_rtt_ms": 253}
    ]
    steps = analysis.goodput(study, "goodput_kbps")
    assert list(zip(steps["goodput_kbps"], steps["transfers"], strict=True))[:3] == [
        (1000, 7),
        (25_000, 4),
        (50_000, 3),
    ]


def test_a_transfer_is_no_attempt():
    rows = [*attempts(0, {}, 10), *attempts(0, {"outcome": "timeout"}, None), *transfers(0, 1000, 1000, rtt_ms=900.0)]
    with imported(pd.DataFrame([*rows, *transfers(1, 1000)])) as study:
        for where in (Filter(None), Filter(None).narrow(kind=["tcp", "transfer"])):
            assert analysis.latency(study, (), where)[["attempts", "p95_ms"]].to_numpy().tolist() == [[2, 10]]
            assert list(analysis.failure_rates(study, (), where)["rate"]) == [0.5]
            assert analysis.census(study, (), where)[["devices", "attempts"]].to_numpy().tolist() == [[1, 2]]
        assert analysis.activity(study)["devices"].sum() == 1
        with pytest.raises(PinglessError, match="needs the kind tcp"):
            analysis.latency(study, (), Filter("transfer"))


def test_what_fails_during_a_download_is_not_held_against_the_isp():
    rows = [
        *attempts(0, IDLE, 10),
        *attempts(0, DOWN | {"outcome": "timeout"}, None),
        *attempts(1, {"isp": "Other"}, 10),
    ]
    with imported(pd.DataFrame(rows)) as study:
        assert device_faults(study, ["isp"], Filter())["failed"].sum() == 0
        assert device_faults(study, ["isp", "load"], Filter())["failed"].sum() == 1
        *_, failures = side_by_side(study, comparison.of_isps(study, "Net", "Other", Filter(), "rtt")).figures
    assert (failures.name, failures.contrast[:3]) == ("failure_rate", (0, 0, 0))


def test_an_encrypted_look_up_has_a_time_but_no_say_in_failure_rates():
    hidden = {"kind": "dns", "flags": FLAGS["inferred"] | FLAGS["dns_over_tls"]}
    rows = [*attempts(0, hidden, 30, 30, 30), *attempts(0, {"kind": "dns", "outcome": "nxdomain"}, 10)]
    with imported(pd.DataFrame(rows)) as study:
        (row,) = analysis.latency(study, (), Filter("dns"), counts=True).to_dict("records")
        assert (row["median_ms"], row["marked_inferred"]) == (30, 3)
        assert list(analysis.failure_rates(study, (), Filter("dns"))["rate"]) == [1]
        assert list(analysis.latency(study, "inferred", Filter("dns"))["median_ms"]) == [30, 10]


def test_a_handshake_with_an_encrypted_resolver_is_kept_for_diagnosis_but_is_no_apps_connection():
    rows = [*attempts(0, {}, 80), *attempts(0, {"outcome": "timeout"}, None)]
    rows += attempts(0, {"resolver_scope": "public"}, 5, 5, 5, domain=None)
    with imported(pd.DataFrame(rows)) as study:
        assert analysis.latency(study, "isp")[["attempts", "median_ms"]].to_numpy().tolist() == [[2, 80]]
        assert list(analysis.failure_rates(study)["rate"]) == [0.5]
        assert sum(map(len, study.rows(["kind"]))) == len(Attempts.of(study, Filter(None))) == 5


def test_the_simulations_bufferbloat_is_measured_at_its_size_and_in_its_direction():
    fault = TROUBLES["bufferbloat"]
    with simulated(Scenario(rows=100_000, faults=(fault,))) as study:
        added = (
            analysis.loaded_delay(study, "isp").query("devices >= 3").set_index(["isp", "load_direction"])["added_ms"]
        )
        assert added.pop((fault.isp, "download")) == pytest.approx(fault.excess_ms + 20, rel=0.15)
        assert 10 < added.median() < added.max() < 100
        assert list(analysis.latency(study, "kind", Filter(None))["kind"]) == ["tcp", "dns", "quic", "stun"]


def test_the_command_gives_them_for_each_device_and_every_copy_of_a_study_keeps_them(db, url, new_study, tmp_path):
    insert(db, [row for device in (1, 2) for row in of_a_device(device)], source="import")
    at = ("--database-url", url)
    rows = summary("--under-load", "--by", "device", *at)
    assert [(row["device"], row["load_direction"], row["added_ms"]) for row in rows] == [
        *(("1", "download", 300), ("1", "upload", 10), ("2", "download", 300), ("2", "upload", 20))
    ]
    header, _, row = (
        line.split() for line in succeed("summary", "--by=isp", "--kind=transfer", *at).stdout.splitlines()
    )
    assert dict(zip(header, row, strict=True))["device_median_kbps"] == "25000"
    assert (
        "Try --kind tcp or --kind dns or --kind transfer" in succeed("summary", "--by=isp", "--kind=ping", *at).stderr
    )
    assert "neither --metric" in fail("summary", "--by=isp", "--under-load", "--metric=wait", *at)

    with analysis.open_study(url=url) as study:
        expected = analysis.loaded_delay(study), analysis.goodput(study)
        analysis.write_snapshot(study, tmp_path / "snapshot")
        exchange.export_file(study, tmp_path / "all.csv")
    exchange.import_file(Database(new_study), tmp_path / "all.csv")
    for place in ({"snapshot": tmp_path / "snapshot"}, {"url": new_study}):
        with analysis.open_study(**place) as copy:
            for found, wanted in zip((analysis.loaded_delay(copy), analysis.goodput(copy)), expected, strict=True):
                pd.testing.assert_frame_equal(found, wanted)
