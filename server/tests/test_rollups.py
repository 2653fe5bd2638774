"""What the dashboards read, against the library and through every way in which rows come and go."""

import asyncio
import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from commands import eventually, serving, succeed, summary
from phones import NOW_S, Phone
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb
from studies import at_version, enrol, insert, label_of
from traces import marked_batch, tables_with

from pingless import analysis
from pingless.analysis import Filter
from pingless.corrections.networks import correct
from pingless.corrections.setting_aside import set_aside
from pingless.dashboards.catalogue import shipped
from pingless.dashboards.queries import chart_sql, filtered_views
from pingless.dashboards.reader import create_reader
from pingless.dashboards.views import create_views
from pingless.deletion.retention import expire
from pingless.rollups import attempts as reading
from pingless.rollups import changes, figures, findings, schedule
from pingless.rollups.breakdowns import BREAKDOWNS, RENAMED
from pingless.rollups.refresh import refresh
from pingless.service.rollup_keeper import is_behind
from pingless.statistics import goodput, load
from pingless.storage.database import Database, open_database

TODAY = datetime.now(UTC).date()
LAST_MONTH_END = TODAY.replace(day=1) - timedelta(1)
FIGURES = ("attempts", "devices", "device_median_ms", "low_ms", "high_ms")
EVERYTHING = {"period": "All time", "country": "All", "network": "All", "radio": "All"}


def prepared(url):
    refresh(Database(url))
    with psycopg.connect(url, autocommit=True) as connection:
        create_views(connection)
    return url


@pytest.fixture(scope="module")
def rolled_up(simulated):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "_ROWS_TO_READ", 100_000)
        patch.setattr(figures, "_ROWS_TO_REDUCE", 30_000)
        return prepared(simulated)


def rows_of(url, view, **filters):
    filters = EVERYTHING | filters
    with psycopg.connect(url, row_factory=dict_row) as connection:
        conditions = " AND ".join(f"{name} = %({name})s" for name in filters)
        return connection.execute(f"SELECT * FROM dashboards.{view} WHERE {conditions}", filters).fetchall()


def chart_rows(connection, page, title, **filters):
    """A chart's rows, with these filters put in as Superset does."""
    (dashboard,) = (each for each in shipped() if each.name == page)
    chart = next(each for each in dashboard.charts if each.title.startswith(title))
    query = chart_sql(dashboard, chart, filtered_views(connection))
    for name, value in filters.items():
        query = query.replace(f"chosen('{name}')", f"'{value}'::text")
    return connection.cursor(row_factory=dict_row).execute(f"{query} ORDER BY place").fetchall()


def as_charts_do(url):
    return psycopg.connect(url, options="-c search_path=dashboards -c jit=off")


def by_key(rows, keys):
    return {tuple(row[key] for key in keys): [row[name] for name in FIGURES] for row in rows}


@pytest.mark.parametrize(
    ("filters", "flags"),
    [
        ({}, []),
        ({"period": "Last 7 days", "network": "cellular"}, ["--network=cellular"]),
        ({"period": "Last 30 days", "country": "IN"}, ["--country=IN"]),
        (
            {"period": f"{LAST_MONTH_END:%Y-%m}", "country": "US", "radio": "4g"},
            [f"--since={LAST_MONTH_END.replace(day=1)}", f"--until={LAST_MONTH_END}", "--country=US", "--radio=4g"],
        ),
    ],
)
@pytest.mark.parametrize("dimension", ["isp", "app"])
def test_a_ranking_has_the_figures_of_the_summary(rolled_up, dimension, filters, flags):
    if days := {"Last 7 days": 7, "Last 30 days": 30}.get(filters.get("period")):
        # Midnight may have passed since the tests began.
        with psycopg.connect(rolled_up) as connection:
            ((today,),) = connection.execute("SELECT today FROM rollup_state")
        flags = [*flags, f"--since={today - timedelta(days - 1)}"]
    expected = by_key(summary("--by", dimension, *flags, "--database-url", rolled_up), [dimension])
    shown = by_key(rows_of(rolled_up, f"tcp_by_{dimension}", **filters), [dimension])
    assert any(each[-1] is not None for each in expected.values())
    assert shown == {key: pytest.approx(each) for key, each in expected.items()}


@pytest.mark.parametrize("name", [name for name, each in BREAKDOWNS.items() if each.kinds[0] != "coverage"])
def test_every_breakdown_agrees_with_the_library(rolled_up, name):
    kinds, keys, metric = BREAKDOWNS[name]
    shown = rows_of(rolled_up, name, network="cellular")
    where = Filter(None).narrow(kind=kinds, network="cellular")
    with analysis.open_study(url=rolled_up) as study:
        if "fate" in keys:
            (whole,) = analysis.latency(study, where=where, counts=True).to_dict("records")
            fates = {fate: sum(row["attempts"] for row in shown if row["fate"] == fate) for fate in ("used", "no time")}
            assert (fates["used"], whole["attempts"] - sum(fates.values())) == (whole["samples"], whole["excluded"])
            return
        by = [RENAMED.get(key, key) for key in keys]
        expected = analysis.latency(study, by, where, metric=metric)
        rates = analysis.failure_rates(study, by, where)["device_rate"]

    def ordered(rows):
        return sorted(
            [0 if row[each] is None or math.isnan(row[each]) else row[each] for each in FIGURES] for row in rows
        )

    assert len(shown) > 0
    assert ordered(shown) == list(map(pytest.approx, ordered(expected.to_dict("records"))))
    assert sum(row["failure_rate"] or 0 for row in shown) == pytest.approx(rates.sum())


@pytest.mark.parametrize(
    ("filters", "where"),
    [
        ({}, Filter(None)),
        (
            {"period": f"{LAST_MONTH_END:%Y-%m}", "network": "cellular"},
            Filter(None, LAST_MONTH_END.replace(day=1), LAST_MONTH_END).narrow(network="cellular"),
        ),
    ],
)
def test_loaded_delay_and_goodput_agree_with_the_library(rolled_up, filters, where):
    with analysis.open_study(url=rolled_up) as study, study.instant():
        for view, compute, names in (
            ("load", load.under_load, load.FIGURES),
            ("goodput", goodput.goodput_steps, goodput.FIGURES),
        ):
            kept = [name for name in names if name not in ("rpm", "transfer_rtt_ms")]
            for by in ([], ["isp"]):
                shown = {
                    tuple(row[key] for key in (*by, "load_direction")): [row[name] for name in kept]
                    for row in rows_of(rolled_up, f"{view}_by_{by[0] if by else 'direction'}", **filters)
                }
                expected = {
                    each.key: pytest.approx([each.figures[names.index(name)] for name in kept])
                    for each in compute(study, by, where)
                }
                assert shown == expected
                assert shown or filters


def test_no_chart_reads_another_choice_of_filters(rolled_up):
    with as_charts_do(rolled_up) as connection, connection.transaction(force_rollback=True):
        views = filtered_views(connection)
        queries = [chart_sql(page, chart, views) for page in shipped() for chart in page.charts]
        # Equal figures may come in either order.
        counted = [f"SELECT count(*), sum(length(drawn::text)) FROM ({query}) AS drawn" for query in queries]
        before = [connection.execute(query).fetchone() for query in counted]
        assert all(rows for rows, _ in before)
        connection.execute(
            "DELETE FROM public.rollup_choices WHERE (country, network, radio) <> ('All', 'All', 'All')"
            " OR period LIKE 'Last%'"
        )
        assert [connection.execute(query).fetchone() for query in counted] == before


def test_findings_and_measuring_time_are_the_studys(rolled_up):
    with analysis.open_study(url=rolled_up) as study, psycopg.connect(rolled_up) as connection:
        expected = {each.sentence for each in analysis.diagnose(study).findings}
        shown = connection.execute("SELECT sentence FROM dashboards.findings WHERE period = 'All time'").fetchall()
        ((seconds,),) = connection.execute("SELECT sum(duration_s) FROM coverage")
    assert len(expected) >= 6
    assert {sentence for (sentence,) in shown} == expected
    assert [row["seconds"] for row in rows_of(rolled_up, "measuring")] == [seconds]


def test_the_reader_sees_the_views_and_can_change_nothing(rolled_up):
    with psycopg.connect(rolled_up, autocommit=True) as connection:
        role = create_reader(connection, "secret")
        undocumented = "SELECT viewname FROM pg_views WHERE schemaname = 'dashboards' AND obj_description(('dashboards.' || viewname)::regclass) IS NULL"  # noqa: E501
        assert connection.execute(undocumented).fetchall() == []
    with psycopg.connect(make_conninfo(rolled_up, user=role), autocommit=True) as reader:
        assert reader.execute("SELECT count(*) FROM attempts").fetchone() == (50_000,)
        reader.execute("SET default_transaction_read_only = off")
        for refused in (
            "DELETE FROM public.measurements",
            "CREATE TABLE mine ()",
            "SELECT * FROM public.enrolments",
            "SELECT * FROM public.api_tokens",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(refused)


def test_no_view_gives_a_proxys_connect_times_or_pools_a_simulation(rolled_up):
    for view in (name for name, each in BREAKDOWNS.items() if "isp" in each.keys and each.kinds == ("tcp",)):
        proxied = [row for row in rows_of(rolled_up, view) if row["isp"] == "Tessomar Mobile"]
        assert {(row["devices"], row["device_median_ms"], row["low_ms"]) for row in proxied} == {(0, None, None)}
    with psycopg.connect(rolled_up) as connection, connection.transaction(force_rollback=True):
        connection.execute("UPDATE devices SET source = 'agent' WHERE id = (SELECT min(id) FROM devices)")
        assert connection.execute("SELECT max(devices_seen) FROM dashboards.activity").fetchone() == (1,)
        assert connection.execute("SELECT DISTINCT sources FROM dashboards.about").fetchall() == [(["agent"],)]


def attempts(url, **filters):
    return {row["app"]: row["attempts"] for row in rows_of(url, "tcp_by_app", **filters)}


def test_a_server_keeps_them_current_through_late_uploads_and_a_withdrawal(new_study):
    with serving("--database-url", prepared(new_study)) as server:
        stays, leaves = Phone(server).enrol().joined_days_ago(10, new_study), Phone(server).enrol()
        stays.upload(marked_batch("stayer"))
        leaves.upload(marked_batch("leaver"))
        eventually(lambda: attempts(new_study) == {"org.stayer": 3, "org.leaver": 3})
        leaves.leave()
        assert attempts(new_study) == {"org.stayer": 3}
        assert not tables_with(new_study, "leaver")
        stays.upload(marked_batch("stayer", number=2, time_s=NOW_S - 10 * 86400))
        eventually(lambda: attempts(new_study) == {"org.stayer": 6})
        assert attempts(new_study, period="Last 7 days") == {"org.stayer": 3}


def keep_for(db, days):
    db.execute("INSERT INTO consents VALUES ('v', '', 'text', '{}')")
    db.execute(
        "INSERT INTO study_settings (name, institution, contact, consent_version, retention_days, invitation_codes)"
        " VALUES ('Study', '', '', 'v', %s, '{}')",
        [days],
    )


def test_imports_and_retention_reach_even_large_periods_at_once(new_study, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_ROWS", 0)
    now = datetime.now(UTC)
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": now - timedelta(40), "app": "expired"}, {"time": now, "app": "recent"}])
        for day in ("2020-01-01", "2020-01-02"):
            (tmp_path / "rows.csv").write_text(f"time,device,kind,app,rtt_ms\n{day}T00:00:00Z,a,tcp,imported,5\n")
            succeed("import", tmp_path / "rows.csv", "--database-url", new_study)
            prepared(new_study)
        assert attempts(new_study) == {"expired": 1, "recent": 1, "imported": 2}
        assert refresh(Database(new_study)).devices == 0

        keep_for(db, 30)
        # As a withdrawal does. Retention must not wait for it, or the two could deadlock.
        with db.transaction():
            db.execute("SELECT FROM devices FOR UPDATE")
            assert (
                Database(new_study).run(lambda connection: asyncio.wait_for(expire(connection, 30), 60)).measurements
                == 1
            )
    Database(new_study).run(lambda connection: expire(connection, 30))
    assert Database(new_study).run(is_behind)
    assert refresh(Database(new_study)) == (1, [])
    assert not Database(new_study).run(is_behind)
    assert attempts(new_study) == {"recent": 1, "imported": 2}
    assert not tables_with(new_study, "expired")


def about(url, period):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        return connection.execute("SELECT * FROM dashboards.about WHERE period = %s", [period]).fetchone()


def pass_a_night(url):
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE rollup_state SET today = today - 1")
        day = "interval '1 day'"
        connection.execute(
            f"UPDATE rollup_periods SET refreshed_at = refreshed_at - {day}, diagnosed_at = diagnosed_at - {day}"
        )


def test_large_periods_follow_nightly_and_say_so_and_closed_months_are_not_read(new_study, monkeypatch):
    database, long_ago = Database(new_study), TODAY - timedelta(100)
    with serving("--database-url", new_study, "--no-maintenance") as server:
        stays, leaves = Phone(server).enrol().joined_days_ago(100, new_study), Phone(server).enrol()
        stays.upload(marked_batch("stayer", count=20, time_s=NOW_S - 100 * 86400))
        stays.upload(marked_batch("stayer", number=2))
        leaves.upload(marked_batch("leaver"))
        prepared(new_study)
        monkeypatch.setattr(schedule, "MOST_ROWS", 15)
        read_since, diagnosed_since, read, diagnose = [], [], reading.read, findings.diagnose
        monkeypatch.setattr(reading, "read", lambda *given: read_since.append(given[2].since) or read(*given))
        monkeypatch.setattr(
            findings,
            "diagnose",
            lambda *given, **more: diagnosed_since.append(given[1].since) or diagnose(*given, **more),
        )

        stays.upload(marked_batch("stayer", number=3))
        assert (about(new_study, "Last 7 days")["devices_behind"], database.run(is_behind)) == (1, True)
        assert refresh(database) == (1, ["All time"])
        assert not database.run(is_behind)
        assert min(*read_since, *diagnosed_since) >= TODAY - timedelta(31)
        assert attempts(new_study, period="Last 30 days") == {"org.stayer": 6, "org.leaver": 3}
        assert attempts(new_study) == {"org.stayer": 23, "org.leaver": 3}
        for period, waits in (("All time", True), ("Last 7 days", False), (f"{long_ago:%Y-%m}", False)):
            said = about(new_study, period)
            assert (said["devices_behind"], said["figures_wait"], said["findings_wait"]) == (waits, waits, waits)

        leaves.leave()
        assert attempts(new_study) == {"org.stayer": 23}
        assert about(new_study, "All time")["diagnosed_at"] is None
        assert about(new_study, f"{long_ago:%Y-%m}")["diagnosed_at"]
        assert database.run(is_behind)
        assert refresh(database) == (0, ["All time"])
        assert about(new_study, "All time")["diagnosed_at"]

        pass_a_night(new_study)
        assert database.run(is_behind)
        assert refresh(database) == (1, [])
        assert attempts(new_study) == {"org.stayer": 26}

        stays.upload(marked_batch("stayer", number=4, time_s=NOW_S - 100 * 86400))
        assert refresh(database) == (0, [f"{long_ago:%Y-%m}", "All time"])
        assert refresh(database, everything=True) == (1, [])
        assert attempts(new_study, period=f"{long_ago:%Y-%m}") == {"org.stayer": 23}


def test_a_new_phone_waits_for_the_night_in_a_large_study_however_few_its_rows(new_study, monkeypatch):
    with serving("--database-url", new_study, "--no-maintenance") as server:
        Phone(server).enrol().upload(marked_batch("first"))
        prepared(new_study)
        Phone(server).enrol().upload(marked_batch("second"))
        assert refresh(Database(new_study)) == (1, [])
        Phone(server).enrol().upload(marked_batch("third"))
    monkeypatch.setattr(schedule, "MOST_ROWS", 5)
    monkeypatch.setattr(reading, "spans", lambda *_: pytest.fail("every day of the study was read"))
    assert "All time" in refresh(Database(new_study)).waiting
    assert attempts(new_study) == {"org.first": 3, "org.second": 3}
    assert attempts(new_study, period="Last 7 days") == {"org.first": 3, "org.second": 3, "org.third": 3}


def test_all_time_is_never_ahead_of_the_months_that_give_it_its_days(new_study, monkeypatch):
    with serving("--database-url", new_study, "--no-maintenance") as server:
        phone = Phone(server).enrol()
        phone.upload(marked_batch("app"))
        prepared(new_study)
        phone.upload(marked_batch("app", number=2))
    monkeypatch.setattr(schedule, "MOST_ROWS", 0)
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": datetime.now(UTC) - timedelta(100)}])
    refresh(Database(new_study))
    assert about(new_study, "All time")["devices_behind"] == 0
    assert sum(row["attempts"] for row in rows_of(new_study, "activity_by_day")) == 7


def test_a_simulations_months_are_diagnosed_again_when_the_last_real_device_goes(new_study):
    def tested():
        with psycopg.connect(prepared(new_study)) as connection:
            query = "SELECT sum(tested + few_devices + few_days + nothing_to_compare) FROM dashboards.tests"
            return connection.execute(f"{query} WHERE period = '2020-01'").fetchone()[0] or 0

    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        simulated = {"source": "synthetic", "time": datetime(2020, 1, 1, tzinfo=UTC), "isp": "Net", "country": "IN"}
        insert(db, [simulated | {"network": "wifi"}, {"source": "import", "time": datetime(2021, 1, 1, tzinfo=UTC)}])
        assert tested() == 0
        db.execute("DELETE FROM measurements WHERE isp IS NULL; DELETE FROM devices WHERE source = 'import'")
        assert tested() > 0


def test_a_new_spelling_in_uploads_leaves_closed_months_alone(new_study, monkeypatch):
    with serving("--database-url", new_study, "--no-maintenance") as server:
        phones = [Phone(server).enrol().joined_days_ago(100, new_study) for _ in range(3)]
        for phone in phones:
            phone.upload(marked_batch("first", time_s=NOW_S - 100 * 86400))
        prepared(new_study)
        respelled = marked_batch("first", number=2, session=2)
        respelled.sessions[0].isp.name = "First Ltd"
        for phone in phones:
            phone.upload(respelled)
    monkeypatch.setattr(schedule, "MOST_ROWS", 10)
    assert "All time" in refresh(Database(new_study)).waiting
    assert [(row["isp"], row["attempts"]) for row in rows_of(new_study, "tcp_by_isp", period="Last 7 days")] == [
        ("first", 9)
    ]


def test_a_correction_does_not_wait_even_if_one_device_has_the_name(new_study, monkeypatch):
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": datetime.now(UTC), "isp": "Net"}])
    prepared(new_study)
    monkeypatch.setattr(schedule, "MOST_ROWS", 0)
    correct(Database(new_study), "isp", ["Net"], "Better")
    assert refresh(Database(new_study)) == (1, [])
    assert [row["isp"] for row in rows_of(new_study, "tcp_by_isp")] == ["Better"]


def test_a_new_day_moves_the_rolling_periods(new_study, monkeypatch):
    now = datetime.now(UTC)
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": now - timedelta(7), "app": "old"}, {"time": now, "device": 2, "app": "new"}])
    with monkeypatch.context() as yesterday:
        yesterday.setattr(changes, "_BEGIN", changes._BEGIN.replace("now()", "now() - interval '1 day'"))
        prepared(new_study)
    assert attempts(new_study, period="Last 7 days") == {"old": 1}
    refresh(Database(new_study))
    assert attempts(new_study, period="Last 7 days") == {"new": 1}
    assert attempts(new_study, period="Last 30 days") == {"old": 1, "new": 1}


def test_all_time_has_the_days_of_every_month(rolled_up):
    expected = summary("--by", "day", "--kind", "dns", "--database-url", rolled_up)
    shown = [row | {"day": str(row["day"])} for row in rows_of(rolled_up, "dns_by_day")]
    assert by_key(shown, ["day"]) == {key: pytest.approx(each) for key, each in by_key(expected, ["day"]).items()}


def test_a_subjects_dashboard_shows_rates_and_times_that_concern_it(new_study, rolled_up, monkeypatch):
    with analysis.open_study(url=rolled_up) as study:
        diagnosis = analysis.diagnose(study)
    delay = next(each for each in diagnosis.findings if each.cause == "hosting")
    rates = {"symptom": "failures", "rate": 0.25, "rate_low": 0.2, "rate_high": 0.3, "expected_rate": 0.012}
    times = dict.fromkeys(("excess_ms", "low_ms", "high_ms"))
    found = [
        replace(delay, cause="isp", isp="Net", hosting=None, domain="a.example", **rates, **times),
        replace(delay, hosting="Cloud", excess_ms=120.4),
        replace(delay, hosting="Another cloud"),
        replace(delay, cause="access", isp="Net", hosting=None, symptom="load", load_direction="upload", excess_ms=300),
    ]
    monkeypatch.setattr(type(delay), "sentence", "In words.")
    monkeypatch.setattr(findings, "diagnose", lambda *_, **__: replace(diagnosis, findings=found))
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": datetime.now(UTC), "isp": "Net", "app": "app", "domain": "a.example", "hosting": "Cloud"}])
        prepared(new_study)
    with as_charts_do(new_study) as connection:
        sizes = {
            page: [row["trouble"] for row in chart_rows(connection, page, "Findings", **{page: subject})]
            for page, subject in {"isp": "Net", "app": "app", "domain": "a.example"}.items()
        }
        headings = [row["section"] for row in chart_rows(connection, "findings", "How large")]
    failing = "25.0% fail, against 1.2%"
    assert sizes == {
        "isp": [failing, "300 ms slower under load"],
        "app": [failing, "120 ms slower"],
        "domain": [failing, "120 ms slower"],
    }
    assert "Added delay while the link is busy: upload" in headings


def test_volunteers_by_week_and_invitation_and_without_those_set_aside(new_study):
    monday = TODAY - timedelta(TODAY.weekday() + 28)
    joined, now = datetime.combine(monday, datetime.min.time(), UTC), datetime.now(UTC)
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        db.execute("INSERT INTO invitations (code) VALUES ('poster'), ('forum')")
        enrol(db, ["stays", "goes", "silent"], invitation=" Poster")
        enrol(db, list("abcde"), invitation="forum", days=1)
        db.execute("UPDATE enrolments SET enrolled_at = %s", [joined])
        times = {"stays": [joined, joined + timedelta(8), now], "goes": [joined]} | {name: [joined] for name in "abcde"}
        rows = [{"device": name, "time": time} for name, own in times.items() for time in own]
        insert(db, rows, source="agent", app="app", rtt_ms=20)
        with as_charts_do(prepared(new_study)) as connection:

            def values(page, title, **filters):
                return [row["value"] for row in chart_rows(connection, page, title, **filters)]

            assert values("volunteers", "Totals") == [8, 7, 1]
            assert values("volunteers", "Totals", invitation=label_of("poster")) == [3, 2, 1]
            assert values("volunteers", "Totals", period="Last 7 days") == [0, 0, 0]
            assert values("volunteers", "Active each week") == [7, 1, 0, 0, 1]
            assert values("volunteers", "Staying", invitation=label_of("poster")) == [66.7, 33.3, 0, 0]
            assert values("health", "Which devices") == [5, 3]
            (cohort,) = chart_rows(connection, "health", "Suspect cohorts")
            assert (cohort["Invitation"], cohort["Devices"]) == (label_of("forum"), 5)
            views = connection.execute("SELECT viewname FROM pg_views WHERE schemaname = 'dashboards'").fetchall()
            codes = "SELECT FROM {} AS every WHERE every::text ~* 'poster|forum'"
            assert [view for (view,) in views if connection.execute(codes.format(view)).rowcount] == []

            # Their first two weeks are no longer whole, which is not to say that they were idle.
            keep_for(db, (TODAY - monday).days - 8)
            assert [row["label"] for row in chart_rows(connection, "volunteers", "Staying")] == ["2", "3"]

            db.execute("UPDATE invitations SET set_aside = true WHERE code = 'forum'")
            db.execute("UPDATE devices SET set_aside = true WHERE name = 'goes'")
            assert values("volunteers", "Totals") == [2, 1, 1]
            assert attempts(new_study) == {"app": 3}
            assert "set aside and left out: 6." in chart_rows(connection, "apps", "About")[0]["about"]


def test_a_stored_cohort_follows_members_that_have_no_rows_in_the_period(new_study):
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:

        def shown():
            query = "SELECT devices, set_aside FROM dashboards.suspect_cohorts WHERE period = '2020-01'"
            return [tuple(row.values()) for row in db.execute(query)]

        db.execute("INSERT INTO invitations (code) VALUES ('forum')")
        enrol(db, list("abcde"), invitation="forum")
        db.execute("UPDATE enrolments SET enrolled_at = now()")
        insert(db, [{"source": "agent", "device": "a", "time": datetime(2020, 1, 1, tzinfo=UTC)}])
        prepared(new_study)
        stored = [{"cohort": db.execute("TABLE cohort_members").fetchone()["cohort"], "devices": 5, "set_aside": 0}]
        db.execute("UPDATE rollup_periods SET cohorts = %s", [Jsonb(stored)])
        db.execute("UPDATE devices SET set_aside = true WHERE name = 'd'")
        assert shown() == [(5, 1)]
        db.execute("DELETE FROM devices WHERE name = 'e'")
        assert shown() == []
        refresh(Database(new_study))
        assert db.execute("SELECT DISTINCT cohorts FROM rollup_periods").fetchall() == [{"cohorts": []}]


def test_devices_that_are_set_aside_cannot_give_an_isp_a_proxy(new_study):
    made_up = list("abcdefgh")
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        enrol(db, [*made_up, "honest"], days=1)
        rows = [{"device": name, "rtt_ms": 2} for name in made_up] + [{"device": "honest", "rtt_ms": 100}]
        insert(
            db, rows * 10, source="agent", isp="Net", network="cellular", time=datetime.now(UTC), tls_first_byte_ms=100
        )
        assert [row["device_median_ms"] for row in rows_of(prepared(new_study), "tcp_by_isp")] == [None]
    set_aside(Database(new_study), names=made_up)
    refresh(Database(new_study))
    assert [row["device_median_ms"] for row in rows_of(new_study, "tcp_by_isp")] == [100]


def test_a_trend_marks_the_incidents_within_its_filters_and_gives_a_lapsed_one_no_end(rolled_up):
    with as_charts_do(rolled_up) as connection, connection.transaction(force_rollback=True):
        connection.execute(
            "INSERT INTO public.incidents (id, status, began, data_until, sources, finding)"
            " VALUES ('a', 'lapsed', current_date - 20, current_date - 15, '{}', %s)",
            [Jsonb({"cause": "resolver", "symptom": "delay", "isp": "Avelorn Mobile", "excess_ms": 50})],
        )
        for page in ("isp", "dns"):
            days = chart_rows(connection, page, "Each day")
            assert [days[0]["incidents"], days[-1]["incidents"]] == [None, "Avelorn Mobile: 50 ms slower, no end seen"]
            assert [sum(bool(day["incident_seen"]) for day in days), days[-1]["incident_seen"]] == [6, False]
            assert {day["incidents"] for day in chart_rows(connection, page, "Each day", country="NZ")} == {None}


def test_a_closed_month_is_diagnosed_again_when_one_of_its_devices_begins_to_count(new_study):
    def subjects():
        with psycopg.connect(prepared(new_study)) as connection:
            query = "SELECT sum(few_devices + few_days + nothing_to_compare) FROM dashboards.tests"
            return connection.execute(f"{query} WHERE period = '2020-01'").fetchone()[0] or 0

    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        enrol(db, ["1"], days=2)
        time = datetime(2020, 1, 1, tzinfo=UTC)
        insert(db, [{"source": "agent", "device": 1, "time": time, "isp": "Net", "country": "IN", "network": "wifi"}])
        assert subjects() == 0
        db.execute("UPDATE enrolments SET upload_days = 3")
        assert subjects() > 0


def test_an_upgrade_keeps_what_a_researcher_built_on_the_views(new_database):
    url = at_version(new_database(), "0016")
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"time": datetime.now(UTC), "app": "app"}])
        db.execute("""
            CREATE SCHEMA dashboards;
            CREATE VIEW dashboards.choices AS SELECT period, country, network, radio FROM rollup_choices;
            CREATE VIEW dashboards.mine AS SELECT DISTINCT period FROM dashboards.choices;
            INSERT INTO rollup_devices SELECT id, 0, current_date, current_date, current_date FROM devices;
            INSERT INTO rollup_state VALUES (true, now(), 1)
        """)
        with open_database(url=url) as database:
            assert database.run(is_behind)
        assert attempts(prepared(url)) == {"app": 1}
        assert len(db.execute("SELECT FROM dashboards.mine").fetchall()) == 4
