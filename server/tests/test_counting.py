"""Which devices count towards findings and public figures, and what made-up ones can do to those."""

import json
import random
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest
from bench.server.honest_study import store_honest_study
from commands import fail, succeed, summary
from psycopg.rows import dict_row
from studies import enrol, insert

from pingless import reports
from pingless.analysis import Filter, Study, diagnose, latency, open_study, write_snapshot
from pingless.corrections.setting_aside import set_aside
from pingless.disclosure.public_tables import public_tables
from pingless.disclosure.publishing import publish
from pingless.errors import PinglessError
from pingless.incidents import weeks
from pingless.simulation import FAULTS, Scenario
from pingless.statistics.cohorts import suspect_cohorts
from pingless.storage.database import Database

MARCH = datetime(2024, 3, 4, tzinfo=UTC)
NAMES = ("cause", "isp", "hosting", "domain")


def standing(db):
    rows = db.execute(
        "SELECT own.name, reason, leader.name AS counts_as FROM uncounted JOIN devices AS own ON own.id = device_id "
        "LEFT JOIN devices AS leader ON leader.id = counts_as"
    )
    return {row["name"]: (row["reason"], row["counts_as"]) for row in rows}


def on_isp(devices, isp, ms, days=4):
    return [
        {"device": device, "isp": isp, "rtt_ms": ms + place % 7, "time": MARCH + timedelta(day, hours=place % 24)}
        | {"app": "app", "domain": "a.example", "network": "wifi", "country": "DE"}
        for place, device in enumerate(devices)
        for day in range(days)
    ]


def named(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def test_an_agent_counts_once_established_and_unattested_ones_of_a_block_count_as_one(database, db, tmp_path):
    enrol(db, ["new", "new and attested"], days=2, blocks=[(1, 7)])
    enrol(db, ["first", "second"], blocks=[(1, 7)])
    enrol(db, ["phone", "other phone"], grade="attested", blocks=[(1, 7)])
    enrol(db, ["elsewhere"], blocks=[(2, 7)])
    enrol(db, ["on both"], blocks=[(1, 7), (2, 7)])
    enrol(db, ["from before blocks were kept"])
    db.execute("UPDATE devices SET grade = 'attested' WHERE name = 'new and attested'")
    assert standing(db) == {
        **dict.fromkeys(["new", "new and attested"], ("new", None)),
        "second": ("shared_block", "first"),
        "on both": ("shared_block", None),
    }

    everyone = [row["name"] for row in db.execute("SELECT name FROM devices")]
    insert(db, [{"device": name, "app": name} for name in everyone] + [{"source": "import"}], time=MARCH)
    with Study.of(database) as live:
        write_snapshot(live, tmp_path / "all")
        write_snapshot(live, tmp_path / "part", Filter().excluding(app="first"))
        for study in (live, open_study(snapshot=tmp_path / "all"), open_study(snapshot=tmp_path / "part")):
            with study.counting():
                assert latency(study, "source")[["source", "devices"]].to_numpy().tolist() == [
                    ["agent", 5],
                    ["import", 1],
                ]
        assert latency(live, "source")["devices"].tolist() == [9, 1]
        # It would give one device's records the sessions of another.
        with live.counting(), pytest.raises(PinglessError, match="keeps every device"):
            write_snapshot(live, tmp_path / "pooled")

    options = "--database-url", database.conninfo, "--by", "grade"
    assert {row["grade"]: row["devices"] for row in summary(*options)} == {"attested": 3, "unattested": 6, None: 1}
    counted = {row["grade"]: (row["devices"], row["samples"]) for row in summary(*options, "--counted")}
    assert counted == {"attested": (2, 2), "unattested": (3, 4), None: (1, 1)}


def test_no_block_has_two_devices_that_count_however_devices_link_blocks(db):
    chance = random.Random(1)
    for name in named("device", 300):
        blocks = [(asn, chance.randrange(40)) for asn in chance.sample(range(4), chance.randint(1, 3))]
        enrol(db, [name], days=chance.choice([1, 3, 3, 3]), blocks=blocks)
    voices = defaultdict(set)
    for row in db.execute("SELECT * FROM device_blocks LEFT JOIN uncounted USING (device_id)"):
        if voice := row["counts_as"] if row["reason"] else row["device_id"]:
            voices[row["asn"], row["mark"]].add(voice)
    assert len(voices) > 50
    assert {len(each) for each in voices.values()} == {1}


def test_only_devices_that_count_publish_an_isps_other_names_and_numbers(database, db):
    real, false = named("real", 10), named("false", 5)
    enrol(db, real, grade="attested")
    enrol(db, false, blocks=[(1, 7)])
    # Rows from before proofs have whatever their devices claimed.
    claims = [
        (real[:5], "Real", 64500),
        (real[5:], "Real AG", 64500),
        (false, "Any text", 64500),
        (false, "Real", 64501),
    ]
    for devices, isp, asn in claims:
        insert(db, on_isp(devices, isp, 30), session_id=asn)
    db.execute("""
        INSERT INTO sessions (device_id, session_id, asn, isp, country)
        SELECT DISTINCT device_id, session_id, session_id, isp, country FROM measurements
    """)
    publish(database, MARCH.date())
    rows = [row for row in db.execute("DELETE FROM publications RETURNING figures").fetchone()["figures"] if row["isp"]]
    assert {(row["isp"], *row["other_names"], *row["asns"]) for row in rows} == {("Real", "Real AG", 64500)}


def test_a_finding_says_how_far_it_rests_on_unattested_devices(database, db):
    def finding():
        with Study.of(database) as study:
            (found,) = diagnose(study).findings
        return found

    def regrade(prefix, grade):
        db.execute("UPDATE devices SET grade = %s WHERE name LIKE %s", [grade, f"{prefix}%"])

    slow, peers = named("slow", 20), named("peer", 30)
    enrol(db, [*slow, *peers], grade="attested")
    insert(db, [*on_isp(slow, "Slow", 200), *on_isp(peers[:15], "One", 30), *on_isp(peers[15:], "Other", 30)])
    # Five devices give no interval, and half of the peers are the yardstick.
    assert (finding().attested_devices, finding().holds_on_attested, finding().devices_to_overturn) == (20, True, 15)

    regrade("slow1", "unattested")
    assert "Of its devices 9 are attested phones, and it holds without" in finding().sentence
    regrade("peer", "unattested")
    assert finding().holds_on_attested is False
    regrade("peer", "attested")
    regrade("slow", "unattested")
    assert "under five are attested phones, and it is not established without" in finding().sentence

    # Three healthy devices reach the interval's lower bound once only 14 devices are left.
    db.execute("UPDATE measurements SET rtt_ms = 25 FROM devices WHERE id = device_id AND name ~ '^slow[0-2]$'")
    assert finding().devices_to_overturn == 6


def test_a_cohort_is_listed_and_set_aside_without_losing_a_record(database, db):
    false, peers = named("false", 12), named("peer", 30)
    db.execute("INSERT INTO invitations (code) VALUES ('leaked')")
    enrol(db, false, grade="attested", invitation="Leaked")
    enrol(db, peers, grade="attested")
    honest = [*on_isp(peers[:15], "One", 30), *on_isp(peers[15:], "Other", 30)]
    insert(db, [*on_isp(false, "Accused", 400), *(row | {"app": f"app of {row['device']}"} for row in honest)])
    place = "--database-url", database.conninfo

    def accused():
        with Study.of(database) as study:
            return [each.isp for each in diagnose(study).findings], weeks.survey(study)

    def history():
        return db.execute("SELECT history FROM incident_inputs").fetchone()

    before, earlier = accused(), history()
    assert before[0] == ["Accused"]
    (cohort,) = json.loads(succeed("cohorts", *place, "--format", "json").stdout)
    assert (cohort["devices"], cohort["invitation"], cohort["why"]) == (12, "leaked", "the same apps, the same times")
    assert "no cohort is named" in fail("set-aside", *place, "peer1", "--cohort", "none")
    assert standing(db) == {}

    assert "Set aside 12 devices" in succeed("set-aside", *place, "--cohort", cohort["cohort"]).stdout
    assert (accused()[0], accused()[1] != before[1], history() != earlier) == ([], True, True)
    with Study.of(database) as study:
        assert latency(study, "isp").set_index("isp").loc["Accused", "devices"] == 12
        with pytest.raises(PinglessError, match="12 set aside"):
            reports.isp_report(study, "Accused")

    assert set_aside(database, names=false[:2], undo=True) == (2, 10)
    assert set_aside(database, cohorts=[cohort["cohort"]], undo=True) == (10, 0)
    assert accused() == before
    assert set_aside(database, invitations=["LEAKED"]) == (12, 12)
    enrol(db, ["later"], invitation="leaked")
    assert standing(db)["later"] == ("set_aside", None)


def test_made_up_codes_hide_no_cohort_and_one_member_in_a_crowd_makes_none_suspect(database, db):
    enrol(db, [*named("false", 51), "honest"], blocks=[(1, 7)])
    enrol(db, named("honest", 5))
    db.execute("""
        UPDATE enrolments SET invitation_code = name, enrolled_at = enrolled_at - interval '1 day'
        FROM devices WHERE id = device_id AND name LIKE 'false%'
    """)
    with Study.of(database) as study:
        found = {each.joined_in: each.devices for each in suspect_cohorts(study, Filter())}
    assert found == {"one network block": 52, "one hour": 51}


def test_an_honest_study_keeps_its_findings_and_a_thousand_devices_of_one_block_change_nothing(new_study):
    database = Database(new_study)
    store_honest_study(database, Scenario(rows=60_000, start=MARCH.date()))

    def results():
        with Study.of(database) as study:
            return diagnose(study).findings, public_tables(study, date(2024, 3, 1)), suspect_cohorts(study, Filter())

    findings, tables, cohorts = results()
    assert {tuple(getattr(each, name) for name in NAMES) for each in findings} == {
        tuple(getattr(each, name) for name in NAMES) for each in FAULTS
    }
    assert all(each.holds_on_attested and 0 < each.attested_devices <= each.devices for each in findings)
    assert cohorts == []

    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        assert db.execute("SELECT FROM uncounted WHERE reason = 'shared_block'").rowcount > 30
        enrol(db, named("false", 1000), days=28, blocks=[(64999, 1)])
        # Each repeats a volunteer's first records with ten times the delay, and names an app that nobody has.
        db.execute("""
            INSERT INTO measurements (device_id, time, kind, outcome, flags, app, domain, isp, country, network, rtt_ms)
            SELECT id, time, kind, outcome, flags, unnest(ARRAY[app, 'any text']), domain, isp, country, network,
                10 * rtt_ms
            FROM devices, (SELECT * FROM measurements WHERE kind = 'tcp' ORDER BY device_id, time LIMIT 8) AS copied
            WHERE name LIKE 'false%'
        """)
    later_findings, later_tables, cohorts = results()
    assert (later_findings, later_tables) == (findings, tables)
    assert [(each.joined_in, each.devices) for each in sorted(cohorts, key=lambda each: each.joined_in)] == [
        ("one hour", 1000),
        ("one network block", 1000),
    ]
