import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from commands import FREE_PORTS, fail, serving, succeed
from grpc import StatusCode
from phones import Phone, make_batch, status_of
from traces import contents
from watching import health

from pingless.errors import PinglessError
from pingless.simulation import FAULTS, TROUBLES, Fault, Scenario, generate, simulate, store
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.population import Population
from pingless.storage.database import Database
from pingless.storage.terms import adopt
from pingless.terms import Terms

SMALL = Scenario(rows=20_000, devices=200, start=date(2026, 1, 5))
TINY = replace(SMALL, rows=500, devices=50)


def frame(scenario):
    return pa.concat_tables(generate(scenario)).to_pandas()


def count(db, query):
    return db.execute(f"SELECT count(*) FROM {query}").fetchone()["count"]


def test_a_seed_fixes_the_study():
    assert frame(SMALL).equals(frame(SMALL))
    assert not frame(SMALL).rtt_ms.equals(frame(replace(SMALL, seed=2)).rtt_ms)


@pytest.mark.parametrize(("rows", "devices", "days"), [(1, 1, 1), (7, 7, 400), (100_001, 3, 2)])
def test_a_study_has_the_size_and_days_asked_for(rows, devices, days):
    made = frame(replace(SMALL, rows=rows, devices=devices, days=days))
    assert (len(made), made.device_id.nunique()) == (rows, devices)
    assert made.time.min().date() >= SMALL.start
    assert (made.time.max().date() - SMALL.start).days < days


def test_devices_are_as_unequal_as_in_mopeye():
    rows = Population(Scenario(rows=5_252_758, devices=2351), Catalogue(2351)).rows
    assert (rows >= 100).sum() == pytest.approx(1037, rel=0.15)
    assert (rows >= 1000).sum() == pytest.approx(462, rel=0.15)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.cause)
def test_a_fault_delays_its_subject_from_its_onset_and_nothing_else(fault):
    healthy, faulty = frame(replace(SMALL, faults=())), frame(replace(SMALL, faults=(fault,)))
    delay = (faulty.rtt_ms - healthy.rtt_ms).dropna()
    touched = faulty.loc[delay.index[delay != 0]]
    assert set(delay.round()) == {0, fault.excess_ms}
    assert touched.time.min().date() >= SMALL.onset_day(fault)
    for name in ("isp", "hosting", "domain"):
        if getattr(fault, name):
            assert set(touched[name].dropna()) == {getattr(fault, name)}


def changed(trouble):
    """The rows that a trouble changes, and the columns."""
    healthy, faulty = frame(replace(SMALL, faults=())), frame(replace(SMALL, faults=(TROUBLES[trouble],)))
    differs = (healthy != faulty) & (healthy.notna() | faulty.notna())
    return faulty[differs.any(axis=1)], set(differs.columns[differs.any()])


@pytest.mark.parametrize(
    ("trouble", "confined_to"),
    [
        ("quic-block", {"isp": "Lumbrisa Wireless", "kind": "quic", "outcome": "timeout"}),
        ("domain-block", {"isp": "Mirathel Broadband", "domain": "cdn.quillo.example", "outcome": "timeout"}),
        ("resolver-failure", {"kind": "dns", "resolver": "isp", "outcome": "timeout"}),
        ("bufferbloat", {"isp": "Rushenby Broadband", "load": "heavy", "load_direction": "download"}),
        ("ipv6", {"isp": "Rushenby Broadband", "ip_version": 6}),
        ("country", {"hosting": "Thornaquill Compute", "country": "IN"}),
        ("release", {"app": "example.vantrel.video", "app_version": "2.2.0"}),
        ("release-dns", {"app": "example.pindrel.maps", "kind": "dns"}),
    ],
)
def test_a_trouble_stays_within_its_extent(trouble, confined_to):
    rows, _ = changed(trouble)
    assert {name: set(rows[name].dropna()) for name in confined_to} == {k: {v} for k, v in confined_to.items()}


def test_a_trouble_keeps_its_hours():
    assert set(changed("evening")[0].time.dt.tz_convert("Etc/GMT+5").dt.hour) == {19, 20, 21, 22}
    times = changed("outage")[0].time
    assert datetime(2026, 1, 23, 8, tzinfo=UTC) <= times.min() < times.max() < datetime(2026, 1, 25, 20, tzinfo=UTC)


def test_each_symptom_shows_where_an_agent_would_record_it():
    assert changed("release-tls")[1] == {"tls_first_byte_ms", "tls_handshake_ms"}
    # DNS over TLS hides a loss.
    lost = changed("loss")[0].query("port != 853")
    assert (lost["flags"] & 1).all() and (lost.query("outcome == 'ok'").wait_ms > 1000).all()
    far = changed("mapping")[0].ip.dropna()
    assert len(far) and set(far).isdisjoint(frame(SMALL).ip)


@pytest.mark.parametrize(
    "wrong",
    [
        {"cause": "release"},
        {"hosting": "Nimbrel Cloud"},
        {"symptom": "loss"},
        {"excess_rate": 0.1},
        {"symptom": "tail", "excess_rate": 10},
        {"local_hours": (19, 24)},
        {"hours": 0},
        {"stage": "tls"},
        {"load_direction": "upload"},
    ],
)
def test_an_impossible_fault_is_refused(wrong):
    with pytest.raises(PinglessError):
        replace(TROUBLES["access"], **wrong)


def test_simulate_plants_the_troubles_asked_for_and_prints_their_truth(db, url):
    flags = ("simulate", "--database-url", url, "--devices", "20", "--start", "2026-01-05", "--trouble", "outage")
    (outage,) = json.loads(succeed(*flags, "--format", "json").stdout)
    assert (outage["symptom"], outage["excess_rate"], outage["excess_ms"]) == ("failures", 0.8, None)
    assert (outage["since"], outage["until"], outage["ended"][:13]) == ("2026-01-23", "2026-01-25", "2026-01-25 20")
    assert "cannot go with --trouble" in fail(*flags, "--healthy")


def test_simulate_fills_every_column_and_replaces_an_earlier_simulation(db, url):
    simulate(Database(url), replace(SMALL, rows=500, devices=50))
    result = succeed("simulate", "--database-url", url, "--rows", "5000", "--devices", "100", "--format", "json")

    assert "synthetic" in result.stderr
    planted = [fault["cause"] for fault in json.loads(result.stdout)]
    assert planted == [*(fault.cause for fault in FAULTS), "access", "access", "release", "access"]
    assert count(db, "devices") == count(db, "devices WHERE source = 'synthetic'") == 100
    assert count(db, "measurements") == count(db, "measurements JOIN sessions USING (device_id, session_id)") == 5000
    assert count(db, "(SELECT DISTINCT device_id FROM coverage)") == 100
    for column in next(generate(SMALL)).column_names:
        assert count(db, f"measurements WHERE {column} IS NOT NULL")
    parties = db.execute("SELECT DISTINCT party_of(app, domain) AS party FROM (SELECT * FROM measurements LIMIT 200)")
    assert {row["party"] for row in parties} >= {"first", "third"}
    documentation = "'{192.0.2.0/24, 198.51.100.0/24, 203.0.113.0/24, 2001:db8::/32}'::inet[]"
    assert count(db, f"measurements WHERE NOT ip << ANY ({documentation})") == 0


def test_simulate_refuses_a_real_study(db, url):
    db.execute("INSERT INTO devices (source, name) VALUES ('import', 'phone')")
    db.execute("INSERT INTO measurements (time, device_id) SELECT now(), id FROM devices")
    assert "real study" in fail("simulate", "--database-url", url)
    assert (count(db, "devices"), count(db, "measurements")) == (1, 1)


def test_simulate_refuses_a_real_study_that_nobody_has_joined_yet(new_study):
    Database(new_study).run(lambda connection: adopt(connection, Terms("Real", "Yes.")))
    with pytest.raises(PinglessError, match="real study"):
        simulate(Database(new_study), TINY)


def test_no_order_of_commands_lets_a_real_device_join_a_simulation(new_study, tmp_path):
    at, ledger = ("--database-url", new_study), ("--ledger", tmp_path / "ledger")
    with serving(*at, "--no-maintenance") as server:
        simulate(Database(new_study), TINY)
        assert status_of(Phone(server).enrol) == StatusCode.UNAVAILABLE
        assert health(server) == 503
        assert "simulate --remove" in fail("serve", *FREE_PORTS, *at)
        succeed("backup", "-o", tmp_path / "backup", *at, *ledger)

        assert succeed("simulate", "--remove", *at).stdout == "Deleted 50 simulated devices.\n"
        phone = Phone(server).enrol()
        assert phone.upload(make_batch()) == (1, 3, 0)
        assert len(contents(new_study)["measurements"]) == 3

        succeed("restore", tmp_path / "backup", "--replace", *at, *ledger)
        assert status_of(phone.enrol) == StatusCode.UNAVAILABLE
        # Until the server has next checked its health, it refuses the upload as that of an unknown key.
        assert health(server) == 503
        assert status_of(phone.upload, make_batch(number=2)) == StatusCode.UNAVAILABLE
    assert all("synthetic" in device for device in contents(new_study)["devices"])


def test_a_study_that_was_pooled_before_lets_members_leave_and_can_be_parted(db, url, server):
    leaver, stayer = Phone(server).enrol(), Phone(server).enrol()
    stayer.upload(make_batch())
    db.execute("INSERT INTO devices (source, name) VALUES ('synthetic', 'one')")
    db.execute("INSERT INTO measurements (time, device_id) SELECT now(), id FROM devices WHERE name = 'one'")
    with serving("--database-url", url, "--simulation", "--no-maintenance") as showing:
        leaver.stub = showing.stub
        assert health(showing) == 200
        assert status_of(leaver.upload, make_batch()) == StatusCode.UNAVAILABLE
        leaver.leave()
    assert store.remove(Database(url)) == 1
    assert (count(db, "devices"), count(db, "measurements")) == (1, 3)


def test_a_failed_simulation_leaves_the_earlier_one(db, url):
    simulate(Database(url), replace(SMALL, rows=500, devices=50))
    with pytest.raises(PinglessError, match="nothing called 'Nobody'"):
        simulate(Database(url), replace(SMALL, faults=(Fault("access", 50, isp="Nobody"),)))
    assert count(db, "measurements") == 500


@pytest.mark.parametrize("wrong", [{"devices": 0}, {"rows": 5}, {"days": 0}, {"seed": -1}, {"start": date.max}])
def test_an_impossible_scenario_is_refused(wrong):
    with pytest.raises(PinglessError):
        replace(SMALL, **wrong)
