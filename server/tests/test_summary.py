"""`pingless summary`, against figures worked out here from their definitions."""

import csv
import io
import math
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from cases import cases
from commands import fail, succeed, summary
from phones import Phone, make_batch

from pingless.statistics.intervals import median_interval
from pingless.v1 import record_pb2 as record
from pingless.v1.batch_pb2 import App

FIRST_DAY = datetime(2025, 3, 1, tzinfo=UTC)
COLUMNS = {"rtt": "rtt_ms", "handshake": "tls_handshake_ms", "first-byte": "tls_first_byte_ms"}
FAILURES = ["refused", "timeout", "unreachable", "nxdomain", "servfail"]
EXCLUDING = {"excluded_ambiguous": 2, "excluded_network_changed": 4, "excluded_slept": 8}
MARKING = {
    "marked_retransmitted": 1,
    "marked_radio_wake_up": 16,
    "marked_hello_retry": 256,
    "marked_early_data_offered": 512,
    "marked_quic_retry": 2048,
    "marked_quic_version_negotiation": 4096,
}


def percentile(values, fraction):
    if not values:
        return None
    ordered = sorted(values)
    position = fraction * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def exact_rank(n):
    rank = tail = 0
    while (tail := tail + math.comb(n, rank)) * 40 <= 2**n:
        rank += 1
    return rank


def expected_figures(attempts, kind="tcp", metric="rtt", include_all=False):
    by_device = defaultdict(list)
    counts = dict.fromkeys(["failures", *FAILURES, "aborted", "excluded", *EXCLUDING, *MARKING, "interrupted"], 0)
    for attempt in attempts:
        time = attempt[COLUMNS[metric]]
        if time is None and (kind, metric) == ("quic", "first-byte"):
            time = attempt["rtt_ms"]
        reasons = {name for name, bit in EXCLUDING.items() if attempt["flags"] & bit}
        if kind == "tcp" and metric != "rtt":
            reasons.discard("excluded_ambiguous")
        if time is None and "excluded_ambiguous" not in reasons:
            reasons = set()
        if include_all:
            reasons &= {"excluded_ambiguous"} if time is None else set()
        is_interrupted = attempt["outcome"] in ("timeout", "unreachable") and attempt["flags"] & (4 | 8)
        counted = ["interrupted" if is_interrupted else attempt["outcome"], *reasons]
        if counted[0] in FAILURES:
            counted.append("failures")
        if reasons:
            counted.append("excluded")
        elif time is not None:
            by_device[attempt["device_id"]].append(time)
            counted += [name for name, bit in MARKING.items() if attempt["flags"] & bit]
        for name in set(counted) - {"ok"}:
            counts[name] += 1
    pooled = [sample for samples in by_device.values() for sample in samples]
    medians = sorted(percentile(samples, 0.5) for samples in by_device.values())
    rank = exact_rank(len(medians))
    return {
        "attempts": len(attempts),
        "samples": len(pooled),
        "devices": len(medians),
        "median_ms": percentile(pooled, 0.5),
        "p95_ms": percentile(pooled, 0.95),
        "device_median_ms": percentile(medians, 0.5),
        "low_ms": medians[rank - 1] if len(medians) >= 6 else None,
        "high_ms": medians[-rank] if len(medians) >= 6 else None,
        **counts,
        **dict.fromkeys(("excluded_proxy", "excluded_load", "marked_inferred"), 0),
    }


@pytest.fixture
def attempts(db):
    """Synthetic, with a few heavy devices, unknowns everywhere and times on both sides of midnight."""
    draw = random.Random(1)
    rows = []
    for _ in range(4000):
        app = draw.choices(["mail", "maps", "rare", "mute", None], [50, 30, 0.2, 1, 5])[0]
        rows.append(
            {
                "time": FIRST_DAY + timedelta(days=draw.randrange(10), seconds=draw.choice([0, 43_200, 86_399])),
                "device_id": int(draw.paretovariate(0.7)) % 40,
                "kind": draw.choice(["tcp", "tcp", "dns", "ping", "quic"]),
                "outcome": draw.choice(["ok", "ok", "aborted", *FAILURES]),
                "flags": draw.choice([0, 0, 0, 0, 1, 2, 3, 4, 8, 10, 12, 16, 17, 256, 512, 1024, 2048, 4096]),
                "rtt_ms": None if app == "mute" or draw.random() < 0.1 else round(draw.lognormvariate(3, 1), 3),
                "app": app,
                "domain": draw.choice(["a.example", "b.example", None]),
                "hosting": draw.choice(["Cloud", None]),
                "isp": draw.choice(["One", "Two", None]),
                "country": draw.choice(["DE", None]),
                "network": draw.choice(["wifi", "cellular", None]),
                "radio": draw.choice(["4g", None]),
                "tls_handshake_ms": draw.choice([None, round(draw.lognormvariate(4, 1), 3)]),
                "tls_first_byte_ms": draw.choice([None, round(draw.lognormvariate(3, 1), 3)]),
                "tls_version": draw.choice(["1.0", "1.2", "1.3", None]),
                "tls_resumed": draw.choice([True, False, None]),
                "ip_version": draw.choice([4, 6, None]),
                "alpn": draw.choice(["h2", None]),
                "quic_version": draw.choice([1, 0x6B3343CF, None]),
            }
        )
    with db.cursor().copy(f"COPY measurements ({', '.join(rows[0])}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(list(row.values()))
    db.execute("INSERT INTO party_corrections VALUES ('mail', 'a.example', 'first')")
    db.execute("INSERT INTO tracker_domains VALUES ('list', 'b.example', 'Ads')")
    for row in rows:
        row["day"] = row["time"].date().isoformat()
        is_own = (row["app"], row["domain"]) == ("mail", "a.example")
        row["party"] = row["app"] and row["domain"] and ("first" if is_own else "third")
        row["category"] = {"a.example": "unlisted", "b.example": "Ads", None: None}[row["domain"]]
    return rows


@pytest.mark.parametrize(
    ("by", "selection"),
    [
        ("app", {}),
        ("domain,isp", {"kind": "dns"}),
        ("day", {"kind": "ping", "since": "2025-03-03", "until": "2025-03-08"}),
        ("app,domain,hosting,isp,country,network,radio,day", {"until": "9999-12-31"}),
        ("ip_version", {"include-all": True}),
        ("tls_version,tls_resumed", {"metric": "handshake"}),
        ("alpn", {"metric": "first-byte", "include-all": True}),
        ("quic_version", {"kind": "quic"}),
        ("tls_resumed", {"kind": "quic", "metric": "handshake"}),
        ("isp", {"kind": "quic", "metric": "first-byte"}),
        ("party", {}),
        ("category,app,party,domain", {"since": "2025-03-05"}),
        ("party,category", {"kind": "dns"}),
    ],
)
def test_figures_are_exact(attempts, url, by, selection):
    names = by.split(",")
    groups = defaultdict(list)
    for attempt in attempts:
        in_period = selection.get("since", "") <= attempt["day"] <= selection.get("until", "9")
        if in_period and attempt["kind"] == selection.get("kind", "tcp"):
            groups[tuple(attempt[name] for name in names)].append(attempt)

    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in selection.items()]
    far_from_utc = {"TZ": "Pacific/Auckland", "PGTZ": "Pacific/Auckland"}
    printed = summary("--by", by, *flags, "--database-url", url, env=far_from_utc)

    assert len(printed) == len(groups)
    definition = selection.get("kind", "tcp"), selection.get("metric", "rtt"), "include-all" in selection
    for row in printed:
        key = tuple(row.pop(name) for name in names)
        assert row == pytest.approx(expected_figures(groups.pop(key), *definition), abs=1e-9)


def test_the_interval_has_the_exact_binomial_rank():
    for n in [*range(300), 1000, 2001]:
        rank = exact_rank(n)
        assert median_interval(range(1, n + 1)) == ((rank, n + 1 - rank) if n >= 6 else None)
    # As in the published tables.
    assert median_interval(range(1, 101)) == (40, 61)


def test_the_formats_agree(attempts, url):
    settings = {"PINGLESS_DATABASE_URL": url, "PINGLESS_BY": "app"}
    objects = summary(env=settings)
    as_csv = csv.DictReader(io.StringIO(succeed("summary", env=settings | {"PINGLESS_FORMAT": "csv"}).stdout))
    assert list(as_csv) == [{k: "" if v is None else str(v) for k, v in row.items()} for row in objects]
    header, _, *lines = (line.split() for line in succeed("summary", env=settings).stdout.splitlines())
    assert header == [*list(objects[0])[:9], *FAILURES]
    assert [line[0] for line in lines] == ["mail", "maps", "(unknown)", "mute", "rare"]
    assert lines[0][4] == f"{objects[0]['median_ms']:.2f}"
    assert lines[3][2:9] == ["0", "0", "-", "-", "-", "-", "-"]


def test_uploaded_handshakes_reach_the_table(server, url):
    columns = {
        "kind": [record.KIND_TCP] * 3 + [record.KIND_QUIC] * 3,
        "outcome": [record.OUTCOME_OK] * 4 + [record.OUTCOME_TIMEOUT, record.OUTCOME_ABORTED],
        "flags": [record.FLAG_RADIO_WAKE_UP, record.FLAG_AMBIGUOUS, record.FLAG_SLEPT, 0, 0, 0],
        "rtt_us": [10_000, 0, 900_000, 7000, 0, 0],
        "tls_handshake_us": [20_000, 30_000, 990_000, 8000, 0, 0],
        "resumption": [record.RESUMPTION_RESUMED] * 3 + [0] * 3,
    }
    Phone(server).enrol().upload(make_batch(6, columns=columns))

    def table(*arguments):
        result = succeed("summary", "--by", "tls_resumed", "--database-url", url, *arguments)
        header, _, row = (line.split() for line in result.stdout.splitlines())
        return dict(zip(header, row, strict=True)), result.stderr.splitlines()

    row, notes = table()
    assert (row["tls_resumed"], row["samples"], row["median_ms"], list(row)[-1]) == ("true", "1", "10.00", "high_ms")
    assert notes == ["Excluded: 2 (ambiguous 1, slept 1)", "Marked but included: radio wake up 1"]
    row, notes = table("--metric", "handshake")
    assert (row["samples"], row["median_ms"], notes[0]) == ("2", "25.00", "Excluded: 1 (slept 1)")
    row, notes = table("--include-all")
    assert (row["samples"], row["median_ms"], notes[0]) == ("2", "455.00", "Excluded: 1 (ambiguous 1)")
    row, notes = table("--kind", "quic")
    assert (row["attempts"], row["median_ms"], list(row.items())[-1], notes) == ("3", "7.00", ("timeout", "1"), [])


def test_a_devices_text_stays_text(server, url):
    shown_in_csv = {case["name"]: case["cell"] for case in cases("spreadsheets")}
    apps = [App(name=name) for name in shown_in_csv]
    Phone(server).enrol().upload(make_batch(len(apps), columns={"app": range(1, len(apps) + 1)}, apps=apps))
    arguments = ("--by", "app", "--database-url", url)

    assert {row["app"] for row in summary(*arguments)} == set(shown_in_csv)
    rows = csv.DictReader(io.StringIO(succeed("summary", "--format", "csv", *arguments).stdout))
    assert {row["app"] for row in rows} == set(shown_in_csv.values())
    lines = succeed("summary", *arguments).stdout.splitlines()
    assert len(lines) == 2 + len(apps)
    assert all(line.isprintable() for line in lines)
    assert any(line.startswith("007 ") for line in lines)
    assert "\\u5fae\\u4fe1" in succeed("summary", *arguments, env={"LC_ALL": "C", "PYTHONUTF8": "0"}).stdout


def test_no_data_is_explained(db, url):
    result = succeed("summary", "--by", "app", "--format", "json", "--database-url", url)
    assert result.stdout == "[]\n"
    assert "no tcp measurements yet" in result.stderr
    db.execute("INSERT INTO measurements (time, device_id, kind) VALUES (now(), 1, 'ping')")
    assert "Try --kind ping." in succeed("summary", "--by", "app", "--database-url", url).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--by"),
        (["--by", "app;drop"], "not one of app, domain"),
        (["--by", "app", "--kind", "udp"], "--kind"),
        (["--by", "app", "--kind", "dns", "--metric", "handshake"], "needs --kind tcp or quic"),
        (["--by", "app", "--since", "March"], "--since"),
        (["--by", "app", "--since", "2025-03-02", "--until", "2025-03-01"], "after --until"),
        (["--by", "app", "--database-url", "dbname=x"], "not both"),
        (["--by", "app", "--data", ""], "cannot be empty"),
    ],
)
def test_bad_arguments_are_named_before_a_database_is_made(tmp_path, arguments, cause):
    assert cause in fail("summary", "--data", tmp_path / "data", *arguments)
    assert not (tmp_path / "data").exists()
