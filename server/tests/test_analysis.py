"""The library on small studies whose answers are known, read from the database and from a snapshot of it."""

import itertools
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from commands import fail, finish, start, summary
from studies import insert

from pingless import analysis
from pingless.analysis import Filter, charts
from pingless.diagnosis import FIELDS
from pingless.errors import PinglessError
from pingless.storage.database import Database

MONDAY = datetime(2025, 3, 3, 23, 30, tzinfo=UTC)
SLEPT, MOVED, AMBIGUOUS = 8, 4, 2


@pytest.fixture(params=["database", "snapshot"])
def study_of(request, db, url, tmp_path):
    def load(rows):
        insert(db, rows, time=MONDAY)
        study = analysis.open_study(url=url)
        if request.param == "snapshot":
            analysis.write_snapshot(study, tmp_path / "snapshot")
            study = analysis.open_study(snapshot=tmp_path / "snapshot")
        request.addfinalizer(study.close)
        return study

    return load


def only_row(frame):
    (row,) = frame.to_dict("records")
    return row


def test_filters_treat_unknowns_and_awkward_names_as_documented(study_of):
    names = ["plain", "it's \\ {x} %s", "", 'two\n"lines",', "NA", None]
    study = study_of([{"app": name, "rtt_ms": 10 + place} for place, name in enumerate(names)])

    def times(where):
        return sorted(analysis.per_device(study, "app", where)["median_ms"])

    for place, name in enumerate(names):
        row = only_row(analysis.per_device(study, "app", Filter(only={"app": name})))
        assert (None if pd.isna(row["app"]) else row["app"], row["median_ms"]) == (name, 10 + place)
    assert times(Filter().excluding(app=names[:4])) == [14, 15]
    assert times(Filter().excluding(app=None).excluding(app="plain")) == [11, 12, 13, 14]
    assert times(Filter().narrow(app=["plain", "NA"]).narrow(app=["NA", ""])) == [14]
    assert times(Filter().narrow(app=[])) == []
    assert times(Filter(since=date(2025, 3, 4))) == []
    assert len(times(Filter(since=date(2025, 3, 3), until=date(2025, 3, 3)).excluding(roaming=True))) == 6


def test_a_sessions_facts_are_dimensions(db, study_of):
    insert(db, [{"device": "a", "kind": "dns"}], time=MONDAY)
    db.execute("""
        INSERT INTO sessions (device_id, session_id, signal_dbm, metered, utc_offset_min)
        SELECT id, 1, -80, true, 330 FROM devices
    """)
    study = study_of([{"device": "a", "session_id": 1, "network": "wifi", "ip": "2001:db8::1"}])
    by = ["weak_wifi", "hotspot", "local_hour", "hour", "week", "month", "ip", "source"]
    row = only_row(analysis.latency(study, by, Filter(only={"ip": "2001:DB8:0::1", "weak_wifi": "True"})))
    week, month = pd.Timestamp("2025-03-03"), pd.Timestamp("2025-03-01")
    assert [row[name] for name in by] == [True, True, 5, 23, week, month, "2001:db8::1", "agent"]


def test_each_metric_has_its_own_samples(study_of):
    times = {"rtt_ms": 10, "tls_first_byte_ms": 14, "tls_handshake_ms": 30, "wait_ms": 11}
    study = study_of([times, times | {"flags": SLEPT}, times | {"flags": AMBIGUOUS, "rtt_ms": None, "wait_ms": 1011}])
    expected = {"rtt": 10, "first-byte": 14, "handshake": 30, "setup": 40, "after-connect": 4, "wait": 511}
    assert {metric: only_row(analysis.latency(study, metric=metric))["median_ms"] for metric in expected} == expected


def test_quantiles_are_exact(study_of):
    times = np.random.default_rng(1).lognormal(3, 1, 100).round(3)
    study = study_of([{"device": place % 7, "rtt_ms": time} for place, time in enumerate(times)])
    own = [times[device::7] for device in range(7)]
    fractions = [0, 0.25, 0.5, 0.75, 1]

    reduced = analysis.per_device(study, quantiles=[0.1])
    assert sorted(reduced["p10_ms"]) == pytest.approx(sorted(np.quantile(values, 0.1) for values in own))
    assert list(analysis.distribution(study, steps=4)["ms"]) == pytest.approx(np.quantile(times, fractions))
    of_devices = analysis.distribution(study, of="devices", steps=4)
    assert list(of_devices["ms"]) == pytest.approx(np.quantile([np.median(values) for values in own], fractions))
    assert (of_devices["samples"][0], of_devices["devices"][0]) == (100, 7)


def test_only_the_networks_failures_count(study_of):
    heavy = [("ok", 0)] * 4 + [("ok", SLEPT), ("refused", SLEPT), ("timeout", 0), ("unreachable", 0)]
    excused = [("aborted", 0), ("aborted", SLEPT), ("timeout", SLEPT), ("unreachable", MOVED)]
    rows = [{"device": "heavy", "outcome": outcome, "flags": flags} for outcome, flags in heavy + excused]
    study = study_of([*rows, {"device": "light"}, {"device": "quitter", "outcome": "aborted"}])
    row = only_row(analysis.failure_rates(study))
    counts = [row[name] for name in ("attempts", "aborted", "interrupted", "judged", "failed", "devices")]
    assert counts == [14, 3, 2, 9, 3, 2]
    assert (row["rate"], row["device_rate"], row["failed_timeout"]) == (3 / 9, 3 / 16, 1)
    assert np.isnan(row["low"])
    summarised = only_row(analysis.latency(study, counts=True))
    assert (summarised["failures"], summarised["interrupted"]) == (3, 2)


def test_an_isp_is_not_blamed_for_its_users_apps_radio_or_wifi(db, study_of):
    """Most of B's traffic goes far away or over 3G, and like for like it is 5 ms slower."""
    rows = []
    for isp, device in itertools.product("AB", range(8)):
        for domain, distance in {"near.example": 0, "far.example": 200, None: 900 * (isp == "B")}.items():
            repeats = 9 if (domain == "far.example") == (isp == "B") else 1
            row = {"device": f"{isp}{device}", "isp": isp, "domain": domain, "radio": "4g"}
            rows += [row | {"rtt_ms": 20 + device + distance + 5 * (isp == "B")}] * repeats
    rows += [{"device": "B0", "isp": "B", "domain": "near.example", "radio": "3g", "rtt_ms": 500}] * 30
    for isp, resolver, time in [("A", "isp", 10), ("B", "isp", 12), ("B", "public", 90), ("B", "public", 90)]:
        rows.append({"device": f"{isp}0", "kind": "dns", "isp": isp, "resolver": resolver, "rtt_ms": time})
    study = study_of(rows)

    plain = analysis.latency(study, "isp").set_index("isp")["device_median_ms"]
    assert plain["B"] > plain["A"] + 200
    row = only_row(analysis.compare_isps(study, "B", "A"))
    assert (row["difference_ms"], row["isp_devices"], row["other_devices"], row["strata"]) == (5, 8, 8, 2)
    assert -5 < row["low_ms"] < 5 < row["high_ms"] < 15
    assert only_row(analysis.compare_isps(study, "B")) == row
    assert only_row(analysis.compare_isps(study, "B", where=Filter("dns")))["difference_ms"] == 2
    with pytest.raises(PinglessError, match="no ISP called 'nobody'"):
        analysis.compare_isps(study, "nobody")


def test_periods_are_compared_on_the_devices_that_saw_both(study_of):
    later = MONDAY + timedelta(days=7)
    before = [{"device": device, "domain": "a.example", "rtt_ms": 10 * device} for device in range(1, 8)]
    after = [row | {"time": later, "rtt_ms": row["rtt_ms"] + row["device"]} for row in before]
    newcomers = [{"device": 10 + device, "domain": "a.example", "time": later, "rtt_ms": 900} for device in range(20)]
    study = study_of(before + after + newcomers)
    row = only_row(analysis.compare_periods(study, (MONDAY.date(),) * 2, (later.date(),) * 2))
    assert [row[name] for name in ("before_ms", "difference_ms", "low_ms", "high_ms")] == [40, 4, 1, 7]
    assert list(analysis.trend(study, every="week")["device_median_ms"]) == [40, 900]


def test_versions_are_compared_on_the_devices_that_ran_both(study_of):
    old = [{"device": n, "app": "chat", "app_version": "1", "domain": "a.example", "rtt_ms": 10 * n} for n in range(7)]
    new = [row | {"app_version": "2", "rtt_ms": row["rtt_ms"] + 5} for row in old]
    others = [row | change | {"rtt_ms": 900} for row in new for change in ({"app": "mail"}, {"device": "newcomer"})]
    row = only_row(analysis.compare_versions(study_of(old + new + others), "chat", "1", "2"))
    assert [row[name] for name in ("old_ms", "new_ms", "difference_ms", "new_devices")] == [30, 35, 5, 7]


def test_protocols_are_compared_on_the_same_destinations(study_of):
    def connection(device, **fields):
        defaults = {"domain": "a.example", "ip_version": 4, "tls_version": "1.3", "tls_resumed": False}
        return {"device": device, "rtt_ms": 20, "tls_handshake_ms": 25} | defaults | fields

    rows = []
    for device in range(6):
        rows += [connection(device), connection(device, tls_resumed=True, tls_handshake_ms=22)]
        rows += [connection(device, kind="quic", tls_handshake_ms=26), connection(device, ip_version=6, rtt_ms=19)]
        rows += [connection(device, domain="only-modern.example", ip_version=6, rtt_ms=1, tls_handshake_ms=2)] * 5
        rows += [connection(f"old{device}", tls_version="1.2", tls_handshake_ms=46)]
    frame = analysis.compare_protocols(study_of(rows))
    assert dict(zip(frame["comparison"], frame["difference_ms"], strict=True)) == {
        "TLS 1.3 against 1.2, full": -21,
        "Resumed against full, TLS 1.3": -3,
        "QUIC against TCP with TLS 1.3": -19,
        "IPv6 against IPv4": -1,
    }


def test_counts_and_sums(study_of):
    own = {"app": "com.alpha", "domain": "alpha.com", "rtt_ms": 10, "tls_handshake_ms": 20}
    rows = [own | {"device": "heavy"}] * 100 + [own | {"domain": "ads.com", "rtt_ms": 980}]
    study = study_of([*rows, own | {"app": "com.beta"}, {"outcome": "timeout", "rtt_ms": None}])
    row = only_row(analysis.census(study))
    assert [row[name] for name in ("devices", "attempts", "apps", "domains", "isps")] == [2, 103, 2, 2, 0]
    assert list(analysis.activity(study)["devices"]) == [1, 1, 0, 0, 0]
    assert list(analysis.activity(study, "apps")["share"]) == [1 / 102, 101 / 102, 0, 0, 0]
    spent = analysis.time_spent(study, ["app", "party"], within="app")
    assert spent[["party", "total_s", "share"]].values.tolist() == [
        ["first", 3, 0.75],
        ["third", 1, 0.25],
        ["third", 0.03, 1],
    ]


def test_probes_are_never_pooled_unawares(study_of):
    study = study_of([{"kind": "dns", "rtt_ms": 10}, {"kind": "dns", "source": "atlas", "rtt_ms": 2}])
    dns = Filter("dns")
    for figure in (analysis.latency, analysis.distribution, analysis.failure_rates, analysis.census):
        with pytest.warns(analysis.PooledSourcesWarning, match="agent and atlas"):
            assert set(figure(study, (), dns)["sources"]) == {"agent+atlas"}
    assert list(analysis.latency(study, "source", dns)["median_ms"]) == [10, 2]
    assert "sources" not in analysis.latency(study, (), dns.narrow(source="agent"))
    assert sorted(analysis.per_device(study, (), dns)["sources"]) == ["agent", "atlas"]


def test_a_simulation_is_left_out_beside_real_devices_but_not_lost(study_of):
    study = study_of([{"rtt_ms": 10}, {"source": "synthetic", "rtt_ms": 2}])
    for figure in (analysis.latency, analysis.failure_rates, analysis.census):
        assert only_row(figure(study))["devices"] == 1
    assert only_row(analysis.latency(study))["median_ms"] == 10
    assert list(analysis.latency(study, "source")["median_ms"]) == [10, 2]
    assert sum(map(len, study.rows(["rtt_ms"]))) == 2


def test_the_command_names_sources_and_credits(db, url, credit):
    insert(db, [{"source": "synthetic", "isp": "Net One"}, {"source": "atlas", "isp": "Net One"}], time=MONDAY)
    result = finish(start("summary", "--by", "isp", "--database-url", url))
    assert result.stdout.split()[-1] == "atlas"
    assert result.stderr.startswith("Left out: simulated devices") and "Synthetic" not in result.stderr
    result = finish(start("summary", "--by", "isp", "--source=atlas", "--source=synthetic", "--database-url", url))
    assert result.stdout.split()[-1] == "atlas+synthetic"
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["These", "Synthetic", credit.split()[0]]
    flags = ("--by", "isp", "--without", "source=atlas", "--only", "app=", "--database-url", url)
    assert [row["sources"] for row in summary(*flags, "--isp", "Net One")] == ["synthetic"]


@pytest.fixture
def credit(db):
    db.execute("DELETE FROM lookup_sources")
    db.execute("""
        INSERT INTO lookup_sources (edition, kind, built_at, attribution) VALUES ('T', 'asn', now(), 'Names by a test.')
    """)
    yield "Names by a test."
    db.execute("DELETE FROM lookup_sources WHERE edition = 'T'")


def test_a_long_name_stays_inside_its_chart(study_of):
    study = study_of([{"isp": isp} for isp in ("RELIANCE JIO INFOCOMM LIMITED, MUMBAI WEST", "Brindlecom Wireless")])
    for chart in (
        charts.cdf(analysis.distribution(study, "isp")),
        charts.timeline(analysis.trend(study, "isp")),
        charts.intervals(analysis.latency(study, "isp")),
    ):
        chart.draw_without_rendering()
        drawn = chart.get_tightbbox()
        assert 0 <= drawn.x0 < drawn.x1 <= chart.get_figwidth()
        assert chart.axes[0].get_position().width * chart.get_figwidth() > 2


def test_charts_and_tables_carry_the_marks_and_keep_text_as_text(credit, study_of, tmp_path):
    name = "_$\\frac$<b>"
    study = study_of([{"source": "synthetic", "isp": name, "country": "SG"}])
    summarised, counted = analysis.latency(study, "isp"), analysis.census(study, "country")
    drawn = [
        charts.cdf(analysis.distribution(study, "isp")),
        charts.timeline(analysis.trend(study, "isp")),
        charts.intervals(summarised),
        charts.bars(summarised[["isp", "attempts"]], "attempts"),
        charts.spread(summarised),
        charts.country_map(counted),
    ]
    for place, chart in enumerate(drawn):
        chart.savefig(tmp_path / "chart.svg")
        picture = (tmp_path / "chart.svg").read_text()
        assert "Synthetic data" in picture
        assert credit in picture
        assert ("_$\\frac$" in picture) == (place < 4)
    page = charts.table(summarised)._repr_html_()
    assert "Synthetic data" in page
    assert credit in page
    assert "<span>$</span>&lt;b&gt;" in page


def test_the_chart_of_hours_gives_each_isp_a_colour_and_a_name():
    frame = pd.DataFrame({"isp": ["A", "A", "_B"], "hour": [1, 2, 1], "device_median_ms": [10.0, 20, 30]})
    (axes,) = charts.hours(frame.assign(low_ms=5.0, high_ms=40.0)).axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[10, 20], [30]]
    assert len({line.get_color() for line in axes.lines}) == 2
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["A", "_B"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda study: Filter(only={"carrier": "x"}), "not one of app"),
        (lambda study: Filter(only={"radio": "lte"}), "radio is one of 2g"),
        (lambda study: Filter(only={"port": "1 OR true"}), "not a value of port"),
        (lambda study: Filter(without={"app": "a\0"}), "not a value of app"),
        (lambda study: Filter(since=date(2025, 2, 1), until=date(2025, 1, 1)), "after its end"),
        (lambda study: analysis.latency(study, "app; DROP"), "not one of app"),
        (lambda study: analysis.latency(study, where=Filter("dns"), metric="handshake"), "needs the kind tcp or quic"),
        (lambda study: analysis.per_device(study, quantiles=[95]), "from 0 to 1"),
        (lambda study: study.rows(["key_hash"]), "not one of app"),
        (lambda study: analysis.open_study(data="a", snapshot="b"), "one place"),
    ],
)
def test_mistakes_are_named(url, mistake, cause):
    with pytest.raises(PinglessError, match=cause):
        mistake(analysis.Study.of(Database(url)))


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--only", "radio"], "DIMENSION=VALUE"), (["--snapshot", "elsewhere"], "not both")]
)
def test_bad_flags_are_named_before_a_database_is_made(tmp_path, flags, cause):
    assert cause in fail("summary", "--by", "app", "--data", tmp_path / "data", *flags)
    assert not (tmp_path / "data").exists()


def test_a_query_amid_streaming_rows_disturbs_neither(db, url, monkeypatch):
    monkeypatch.setattr("pingless.query.engines.duckdb._BATCH_ROWS", 1)
    insert(db, [{}] * 3, time=MONDAY)
    study = analysis.Study.of(Database(url))
    with study.instant():
        batches = study.rows(["device"])
        assert next(batches).to_pylist() == [{"device": "one"}]
        assert list(analysis.census(study)["attempts"]) == [3]
        assert len(list(batches)) == 2
        assert study.sources() == {"agent": 1}
        unfinished = study.rows(["device"])
        next(unfinished)
    assert study.sources() == {"agent": 1}


def test_charts_and_tables_of_findings_show_rates_where_there_is_no_time():
    delay = {"cause": "isp", "symptom": "delay", "isp": "A", "excess_ms": 90.0, "low_ms": 80.0, "high_ms": 99.0}
    failing = {"cause": "isp", "symptom": "failures", "isp": "B", "rate": 0.5, "rate_low": 0.4, "rate_high": 0.6}
    rows = [delay | {"local_hours": (19, 22)}, failing | {"ip_version": 6, "began": MONDAY}]
    frame = pd.DataFrame(rows, columns=FIELDS).assign(devices=30)
    frame.attrs = {"sources": ["agent"], "credits": []}
    drawn = [charts.intervals(part).axes[0] for part in (frame, frame[1:])]
    assert [[label.get_text() for label in axes.get_yticklabels()] for axes in drawn] == [
        ["isp, A"],
        ["isp, B, failures, IPv6"],
    ]
    shown = repr(charts.table(frame))
    assert all(text in shown for text in ("19:00 to 23:00", "40.00%", "2025-03-03 23:30")) and "hosting" not in shown
