import csv
import io
import json
from datetime import date

import pyarrow as pa
import pytest
from bench.server.plain_effects import Mishap
from bench.server.plain_studies import BASIC_COLUMNS, Delay, plain_study
from commands import fail, finish, start, succeed

from pingless.simulation import FAULTS, Scenario, simulate
from pingless.storage.bulk import write_measurements
from pingless.storage.database import Database

NAMES = ("cause", "isp", "hosting", "domain")


def store(db, rows):
    added = db.execute(
        "INSERT INTO devices (source, name) SELECT 'import', generate_series(0, %s) RETURNING id, name",
        [int(rows.device.max())],
    )
    ids = {int(device["name"]): device["id"] for device in added}
    numbered = rows.assign(device_id=rows.device.map(ids)).drop(columns="device")
    write_measurements(db, pa.Table.from_pandas(numbered, preserve_index=False))


def test_a_simulation_is_diagnosed_alike_from_the_database_and_a_snapshot(db, url, tmp_path):
    simulate(Database(url), Scenario(rows=60_000, start=date(2026, 1, 5)))
    result = succeed("diagnose", "--database-url", url, "--format", "json")

    findings = json.loads(result.stdout)
    assert len(findings) == len(FAULTS)
    planted = {tuple(getattr(fault, name) for name in NAMES): fault.excess_ms for fault in FAULTS}
    for finding in findings:
        assert finding["excess_ms"] == pytest.approx(planted[tuple(finding[name] for name in NAMES)], abs=20)
        assert 25 < finding["low_ms"] <= finding["excess_ms"] <= finding["high_ms"]
        assert finding["since"] or 25 < finding["evidence"]["bound_ms"] <= finding["low_ms"]
        assert f"{finding['devices']} devices" in finding["sentence"]
        assert finding["sources"] == "synthetic"
    for note in ("Synthetic data", "Tessomar Mobile (cellular), where a proxy answers", "too few devices"):
        assert note in result.stderr

    succeed("snapshot", "--database-url", url, tmp_path / "frozen")
    frozen = succeed("diagnose", "--snapshot", tmp_path / "frozen", "--format", "json")
    for theirs, ours in zip(json.loads(frozen.stdout), findings, strict=True):
        assert (theirs["cause"], theirs["since"], theirs["devices"]) == (ours["cause"], ours["since"], ours["devices"])
        assert theirs["excess_ms"] == pytest.approx(ours["excess_ms"], abs=0.02)


def test_a_name_stays_text_and_a_healthy_period_is_silent(db, url):
    name = "=I'0\\ {x} %s \x1b[31m"
    rows = plain_study(1, (40, 30, 30, 3), [Delay({"isp": "I0"}, ms=100, days=range(5, 20))])
    store(db, rows.assign(isp=rows.isp.replace("I0", name)))

    table = succeed("diagnose", "--database-url", url)
    assert "\x1b" not in table.stdout + table.stderr
    assert "It began on about 2026-03-06, and no end is seen." in " ".join(table.stdout.split())
    assert "1 ISP: I3" in table.stderr
    (row,) = csv.DictReader(io.StringIO(succeed("diagnose", "--database-url", url, "--format", "csv").stdout))
    assert (row["cause"], row["isp"][:4], row["sentence"][:2]) == ("access", "'=I'", "'=")
    before = succeed("diagnose", "--database-url", url, "--until", "2026-03-05", "--format", "json")
    assert json.loads(before.stdout) == []


def test_an_empty_study_does_not_read_as_healthy(db, url):
    assert succeed("diagnose", "--database-url", url).stdout == "There is too little data to test.\n"
    assert "from 0 up" in fail("diagnose", "--database-url", url, "--min-excess-ms", "-1")


def test_a_script_can_ask_for_an_exit_status(db, url):
    outage = Mishap({"isp": "I0", "day": range(8, 10)}, "timeout", 0.9)
    store(db, plain_study(1, delays=[outage], columns=(*BASIC_COLUMNS, "outcome")))
    found = finish(start("diagnose", "--database-url", url, "--exit-code", "--format", "json"))
    (finding,) = json.loads(found.stdout)
    assert (found.returncode, finding["symptom"], finding["excess_ms"]) == (3, "failures", None)
    assert (finding["since"], finding["began"]) == ("2026-03-09", "2026-03-09T00:00:00Z")
    assert "Not tested: loss" in found.stderr
    before = succeed("diagnose", "--database-url", url, "--exit-code", "--until", "2026-03-08")
    assert before.stdout == "No trouble was found in what could be tested.\n"
