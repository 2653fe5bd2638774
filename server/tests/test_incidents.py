"""A study's incidents, from its rows to its command, its API and its team."""

import json
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import psycopg
import pytest
from commands import eventually, finish, run, serving
from phones import Phone, make_batch
from psycopg.rows import dict_row
from receivers import webhook
from studies import insert
from traces import tables_with

from pingless.disclosure import notices
from pingless.incidents import store, weeks
from pingless.incidents.refresh import refresh
from pingless.storage.database import Database

NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
HOUR = timedelta(hours=1)
BEGAN, ENDED = NOW - 60 * HOUR, NOW - 36 * HOUR
DEVICES = 16


def attempts(isp, first, last):
    """An ISP's rows between two times. On `Sick`, they take three times as long from BEGAN to ENDED."""
    random = np.random.default_rng([ord(isp[0]), int(first.timestamp())])
    for time in (first + n * HOUR for n in range((last - first) // HOUR)):
        factor = 3 if isp == "Sick" and BEGAN <= time < ENDED else 1
        for device in range(DEVICES):
            for site in range(2):
                names = {"device": f"{isp}{device}", "isp": isp, "domain": f"d{site}.example", "hosting": f"H{site}"}
                yield names | {"time": time, "rtt_ms": factor * (60 + device) * random.lognormal(0, 0.1)}


@pytest.fixture
def database(new_study):
    """A study of its own, since the shared one's lock on incidents is held for as long as its server runs."""
    return Database(new_study)


@pytest.fixture
def own(new_study):
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as connection:
        yield connection


@pytest.fixture
def upload(own):
    return lambda *arguments: insert(own, attempts(*arguments), network="wifi", country="SG")


@pytest.fixture
def baseline(upload):
    upload("Well", NOW - 192 * HOUR, NOW)
    upload("Sick", NOW - 192 * HOUR, BEGAN)


def troubled(url, source, days_ago=0):
    """Gives a study of its own all the rows at once."""
    rows = [row for isp in ("Well", "Sick") for row in attempts(isp, NOW - 192 * HOUR, NOW)]
    with psycopg.connect(url, row_factory=dict_row) as db:
        moved = [row | {"time": row["time"] - timedelta(days_ago)} for row in rows]
        insert(db, moved, network="wifi", country="SG", source=source)
    return Database(url)


def refreshed(database):
    refresh(database)
    with database.connect() as connection:
        return store.incidents(connection)


@pytest.mark.usefixtures("baseline")
def test_late_uploads_open_and_close_an_incident_and_silence_does_neither(database, own, upload):
    assert refreshed(database) == []
    upload("Sick", BEGAN, BEGAN + 12 * HOUR)
    (opened,) = refreshed(database)
    assert (opened.status, opened.began, opened.finding["isp"]) == ("open", BEGAN, "Sick")
    upload("Sick", BEGAN + 12 * HOUR, NOW)
    (closed,) = refreshed(database)
    assert (closed.id, closed.status, closed.began, closed.ended) == (opened.id, "closed", BEGAN, ENDED)
    assert refresh(database) == 0

    own.execute("TRUNCATE incidents, incident_weeks, incident_state")
    assert refreshed(database) == [closed]


def test_only_the_weeks_around_changed_rows_are_examined_again_and_the_newest_first(database, own, monkeypatch):
    def add(*days_ago):
        insert(own, [{"device": device, "time": NOW - timedelta(day)} for device in range(6) for day in days_ago])

    def examine(study, monday, data_until, real=weeks.examine):
        order.append(monday)
        return real(study, monday, data_until)

    order = []
    monkeypatch.setattr(weeks, "examine", examine)
    add(0, 28, 35, 70)
    assert refresh(database, in_background=True) == 4
    assert order[0] == max(order)
    for days_ago, changed in ((0, 1), (35, 2)):
        add(days_ago)
        assert refresh(database, in_background=True) == changed


def test_a_file_that_is_imported_again_with_other_flags_revises_the_incidents(database, new_study, tmp_path):
    rows = [row for isp in ("Well", "Sick") for row in attempts(isp, NOW - 120 * HOUR, NOW - 24 * HOUR)]
    lines = ["{time},{device},tcp,{isp},{domain},{rtt_ms},60".format_map(row) for row in rows]
    text = "\n".join(["time,device,kind,isp,domain,rtt_ms,steady", *lines])
    (tmp_path / "rows.csv").write_text(text)
    run(new_study, "import", tmp_path / "rows.csv")
    (found,) = refreshed(database)
    run(new_study, "import", tmp_path / "rows.csv", "--column", "rtt_ms=steady")
    assert [(each.id, each.status) for each in refreshed(database)] == [(found.id, "retracted")]


@pytest.mark.usefixtures("baseline")
def test_an_incident_survives_a_restore_and_a_new_name_but_not_its_devices(database, new_study, upload, tmp_path):
    def pingless(*arguments):
        return run(new_study, *arguments, PINGLESS_LEDGER=str(tmp_path / "ledger")).stdout

    upload("Sick", BEGAN, BEGAN + 12 * HOUR)
    (opened,) = refreshed(database)
    assert "incidents" not in tables_with(new_study, "Sick0")
    upload("Sick", BEGAN + 12 * HOUR, NOW)
    pingless("backup", "-o", tmp_path / "backup")
    pingless("restore", tmp_path / "backup", "--replace")
    pingless("delete", "--yes", "Well0")
    pingless("isps", "name", "Sick", "Ailing")
    (closed,) = refreshed(database)
    assert (closed.id, closed.status, closed.finding["isp"]) == (opened.id, "closed", "Ailing")

    pingless("delete", "--yes", *(f"Sick{device}" for device in range(3, DEVICES)))
    (row,) = json.loads(pingless("incidents", "--status", "retracted", "--format", "json"))
    assert (row["id"], row["isp"], row["excess_ms"]) == (opened.id, None, None)
    assert {"incidents", "incident_weeks"}.isdisjoint(tables_with(new_study, "Ailing"))


def test_retention_takes_an_incident_with_its_records(new_study, tmp_path):
    database = troubled(new_study, "agent", days_ago=14)
    assert len(refreshed(database)) == 1
    (tmp_path / "study.toml").write_text('name = "A study"\nconsent_text = "We time."\nretention_days = 7\n')
    run(new_study, "settings", "apply", tmp_path / "study.toml", "--shorten-retention")
    run(new_study, "expire")
    assert {"incidents", "incident_weeks"}.isdisjoint(tables_with(new_study, "Sick"))
    assert refreshed(database) == []


def test_a_server_finds_an_incident_tells_the_team_and_lists_it(new_study):
    database = troubled(new_study, "import")
    token = run(new_study, "token", "issue", "reader").stdout.strip()
    with webhook() as hook:
        secret = {"PINGLESS_NOTIFY": f"json://{hook.address}/t0ken-abc"}
        with serving("--database-url", new_study, env=secret) as server:
            eventually(lambda: hook.received)

            def listed(**asked):
                address, headers = f"{server.web_url}/api/v1/incidents", {"Authorization": f"Bearer {token}"}
                return httpx.get(address, params=asked, headers=headers, trust_env=False).json()["incidents"]

            (incident,) = listed()
            assert listed(status="open") == listed(until=str(NOW.date() - timedelta(5))) == []
            assert not database.run(store.is_behind)
            Phone(server).enrol().upload(make_batch())
            assert database.run(store.is_behind)
            server.process.terminate()
            assert "t0ken" not in finish(server.process).stderr
    assert (incident["finding"]["isp"], datetime.fromisoformat(incident["ended"])) == ("Sick", ENDED)
    assert [each["title"] for each in hook.received] == [f"Incident {incident['id']} is closed: Sick, slow"]
    assert hook.received[0]["message"].count("It lasted from") == 1
    printed = run(new_study, "incidents")
    assert f"{incident['id']}  closed    {BEGAN:%Y-%m-%d %H:%M}" in printed.stdout
    assert "pingless incidents refresh" in printed.stderr


@pytest.mark.usefixtures("baseline")
def test_a_published_incident_has_whole_days_gets_its_end_and_goes_with_its_evidence(database, own, upload):
    def published():
        run(database.conninfo, "publish", "--incident", incident.id)
        (notice,) = database.run(notices.standing)
        return notice

    upload("Sick", BEGAN, BEGAN + 12 * HOUR)
    (incident,) = refreshed(database)
    opened = published()
    assert (opened.finding["began"], opened.finding["ended"]) == (f"{BEGAN:%Y-%m-%d}T00:00:00Z", None)
    assert (opened.finding["devices"], incident.finding["devices"]) == (15, DEVICES)
    assert ":00 UTC" not in opened.finding["sentence"] and f"{DEVICES} devices" not in opened.finding["sentence"]
    upload("Sick", BEGAN + 12 * HOUR, NOW)
    refresh(database)
    closed = published()
    assert (closed.id, closed.finding["until"]) == (opened.id, f"{ENDED - HOUR:%Y-%m-%d}")
    own.execute("DELETE FROM measurements WHERE isp = 'Sick' AND time >= %s", [BEGAN])
    refresh(database)
    assert own.execute("SELECT id, finding FROM notices").fetchall() == [{"id": opened.id, "finding": None}]
