"""`pingless compare` on small studies whose answers are known, and its intervals on many drawn ones."""

import csv
import itertools
import json
from datetime import UTC, date, datetime, timedelta

import click
import numpy as np
import pytest
from click.testing import CliRunner
from studies import insert

from pingless import analysis
from pingless.cli.compare import compare
from pingless.errors import PinglessError
from pingless.statistics import weighted
from pingless.statistics.sides import parse_period

MONDAY = datetime(2025, 3, 3, 12, tzinfo=UTC)
WEEK = timedelta(7)


@pytest.fixture
def run(db, url):
    return lambda *arguments: CliRunner().invoke(
        compare, [*arguments, "--database-url", url], catch_exceptions=False, standalone_mode=False
    )


def figures(result):
    return {row["figure"]: row for row in json.loads(result.stdout)}


def attempts(device, count, ms, failed=0, **fields):
    row = {"device": device, "isp": "A", "domain": "near.example", "time": MONDAY} | fields
    return [row | {"rtt_ms": ms}] * count + [row | {"outcome": "timeout", "rtt_ms": None}] * failed


def test_by_default_the_last_week_is_compared_with_the_one_before_on_the_same_devices(db, url, run, tmp_path):
    """The median stays, a tenth of the attempts become slow, and a fifth fail. Newcomers and new sites do not count."""
    rows, later = [], MONDAY + WEEK
    for device in range(12):
        rows += attempts(device, 50, 20 + device)
        rows += attempts(device, 36, 20 + device, failed=10, time=later) + attempts(device, 4, 500, time=later)
        rows += attempts(device, 9, 900, time=later, domain="new.example") + attempts(
            f"new{device}", 9, 900, time=later
        )
    insert(db, rows, source="synthetic")
    found = figures(run("--format", "json"))
    assert (found["median_ms"]["difference"], found["median_ms"]["devices"]) == (0, 12)
    assert (found["p95_ms"]["baseline_value"], found["p95_ms"]["value"]) == (31, 500)
    assert found["p95_ms"]["low"] > 400
    assert found["failure_rate"]["difference"] == pytest.approx(0.2)
    assert 0.15 < found["failure_rate"]["low"] < 0.2 < found["failure_rate"]["high"] < 0.25
    assert figures(run("periods", "2025-W10", "2025-03-10..2025-03-16", "--format", "json"))["p95_ms"]["value"] == 500

    with analysis.open_study(url=url) as study:
        analysis.write_snapshot(study, tmp_path / "snapshot")
    printed = CliRunner().invoke(compare, ["--snapshot", str(tmp_path / "snapshot")], catch_exceptions=False)
    assert printed.stdout.startswith("2025-03-04 to 2025-03-10 against 2025-02-25 to 2025-03-03 (TCP, rtt)\n")
    assert "The median shows no clear difference" in printed.stdout
    assert "The 95th percentile is 469.0 ms slower" in printed.stdout
    assert "The failure rate is 20.0 percentage points higher" in printed.stdout
    assert "Matched: 74% of the attempts" in printed.stderr
    assert "Synthetic data" in printed.stderr


def test_an_isp_is_not_blamed_for_where_its_users_go(db, url, run):
    """B's users mostly go to a far site that often fails, and some are on hotspots. Like for like it is 5 ms slower."""
    rows = []
    for isp, device in itertools.product("AB", range(8)):
        near, far, ms = *((1, 9) if isp == "B" else (9, 1)), 20 + 5 * (isp == "B")
        rows += attempts(f"{isp}{device}", 10 * near, ms, isp=isp)
        rows += attempts(f"{isp}{device}", 8 * far, ms + 200, failed=2 * far, isp=isp, domain="=far.example")
    insert(db, rows + attempts("B0", 500, 900, failed=500, isp="B", session_id=1), network="wifi")
    db.execute("INSERT INTO sessions (device_id, session_id, network, metered) SELECT id, 1, 'wifi', true FROM devices")
    found = figures(run("isps", "B", "A", "--format", "json"))
    assert [found[name]["difference"] for name in found] == pytest.approx([5, 5, 0])
    with analysis.open_study(url=url) as study:
        library = analysis.compare_isps(study, "B", "A").iloc[0]
    assert [found["median_ms"][name] for name in ("low", "high")] == [library["low_ms"], library["high_ms"]]
    by_domain = list(csv.DictReader(run("isps", "B", "--by", "domain", "--format", "csv").stdout.splitlines()))
    assert {
        row["domain"]: float(row["value"]) for row in by_domain if row["figure"] == "failure_rate"
    } == pytest.approx({"'=far.example": 0.2, "near.example": 0})


def test_a_proxy_flatters_neither_an_isps_times_nor_its_failures(db, run):
    rows = []
    for isp, device in itertools.product("ABP", range(8)):
        connect, failed = (2, 0) if isp == "P" else (50, 5)
        rows += attempts(f"{isp}{device}", 20, connect, failed, isp=isp, tls_first_byte_ms=52)
    insert(db, rows)
    with pytest.raises(PinglessError, match="proxy answers the SYN on P"):
        run("isps", "P", "A")
    result = run("isps", "A", "--format", "json")
    assert [(row["difference"], row["baseline_devices"]) for row in figures(result).values()] == [(0, 8)] * 3
    assert "the connect times and failures of P" in result.stderr
    assert "proxy" not in run("isps", "A", "B").stderr
    assert list(figures(run("isps", "P", "A", "--metric", "first-byte", "--format", "json"))) == ["median_ms", "p95_ms"]


def test_an_apps_two_newest_releases_are_compared_unless_others_are_named(db, run):
    rows = attempts(0, 5, 900, app_version="11-test", time=MONDAY + 3 * WEEK)
    for device, (age, version) in itertools.product(range(6), enumerate(["8", "9", "10"])):
        rows += attempts(device, 5, 20 + device + 30 * age**2, app_version=version, time=MONDAY + age * WEEK)
    insert(db, rows, app="chat")
    result = run("versions", "chat")
    assert "chat 10 against chat 9" in result.stdout
    assert "The median is 90.0 ms slower" in result.stdout
    assert "The 95th percentile differs by +90.0 ms, on too little data" in result.stdout
    assert "includes whatever else changed" in result.stderr
    assert "The median is 120.0 ms faster" in run("versions", "chat", "10", "8").stdout


def test_a_small_but_clear_difference_is_not_rounded_to_nothing(db, run):
    weeks = itertools.product(range(8), range(2))
    insert(db, [attempts(device, 1, 20 + 0.03 * week, time=MONDAY + week * WEEK)[0] for device, week in weeks])
    assert "The median is 0.03 ms slower (95% interval +0.03 to +0.03," in run().stdout


def test_what_cannot_be_compared_is_refused_with_the_reason(db, run):
    with pytest.raises(PinglessError, match="no tcp measurements"):
        run()
    insert(db, attempts(1, 1, 20) + attempts(2, 1, 20, isp="B", domain="other.example", time=MONDAY + WEEK))
    for arguments, reason in {
        "": "no device measured the same destination",
        "isps": "one ISP or two",
        "isps A A": "are one ISP",
        "isps A B": "nobody measured the same destination",
        "isps A C": "no tcp measurements of C",
        "versions chat": "no tcp measurement with a version",
        "versions chat 1 1": "two different versions",
        "periods 2025-03 2025-W10": "overlap",
        "periods 2025-02 2025-03": "no tcp measurements of 2025-02-01 to 2025-02-28 to compare$",
        "periods 2025-03 soon": "'soon' is not a period",
        "periods 2025-02 2025-03 --until 2025-03-04": "not both",
        "--since 0001-01-01": "no earlier period",
        "--kind dns --metric handshake": "needs --kind",
    }.items():
        with pytest.raises((PinglessError, click.UsageError), match=reason):
            run(*arguments.split())
    assert parse_period("2024-02") == (date(2024, 2, 1), date(2024, 2, 29))


@pytest.mark.parametrize("paired", [False, True])
def test_intervals_of_tails_and_rates_hold_when_devices_differ_and_one_side_is_busier(paired):
    random, devices, missed = np.random.default_rng(1), 25, np.zeros(2)
    for _ in range(300):
        own, tails, rates = random.normal(size=2 * devices), [], []
        for side, busy in enumerate((20, 100)):
            device = np.arange(devices) + devices * side * (not paired)
            sizes, weights = random.integers(busy // 2, 2 * busy, devices), np.ones(devices)
            times = np.exp(np.repeat(0.4 * own[device], sizes) + random.normal(4, 0.5, sizes.sum()))
            failed = random.binomial(sizes, 0.02 * np.exp(0.7 * own[device]))
            tails.append(weighted.quantile(device, weights, times, sizes, 0.95, 2 * devices))
            rates.append(weighted.rate(device, weights, failed, sizes, 2 * devices))
        found = [weighted.difference(*sides) for sides in (tails, rates)]
        missed += [each.low is not None and not each.low <= 0 <= each.high for each in found]
        assert found[1].high - found[1].low < 0.15
    assert (missed / 300 <= 0.07).all()
