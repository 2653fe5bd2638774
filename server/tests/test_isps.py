"""One ISP is one subject wherever a figure appears, and `pingless isps` corrects what the rule cannot know."""

import json
from datetime import UTC, date, datetime

import psycopg
import pyarrow.parquet
import pytest
from commands import fail, succeed
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from studies import insert

from pingless import analysis, reports
from pingless.analysis import Filter
from pingless.archive import moving
from pingless.corrections import networks
from pingless.dashboards.views import create_views
from pingless.deletion.retention import expire
from pingless.disclosure.for_agents import LatestMonth
from pingless.disclosure.publishing import publish
from pingless.errors import PinglessError
from pingless.exchange import export_file, import_file
from pingless.rollups.refresh import refresh
from pingless.storage.database import Database

DAY = datetime(2024, 3, 5, tzinfo=UTC)
ODD = "O'Net \\ {x} %s"
# Each is its devices, and what their rows say: the ISP, its AS number, the country, the carrier code and the time.
STORED = [
    (range(6), ODD, 64500, "DE", "26201", 10),
    (range(1, 6), "Renamed AG", 64500, "DE", "26201", 30),
    (range(5, 8), "Brand", None, "DE", "26201", 50),
    (range(10, 15), "Airtel", None, "IN", "40410", 60),
    (range(20, 25), "Airtel", None, "NG", "62120", 70),
    # It claims another's name, with its own number.
    (range(30, 31), ODD, 64501, "DE", None, 80),
    (range(30, 35), "Other", 64501, "DE", None, 80),
]
EXPECTED = {ODD: (8, 14), "Airtel (IN)": (5, 5), "Airtel (NG)": (5, 5), "Other": (5, 6)}


@pytest.fixture
def stored(new_study):
    """As the last release left its rows: no name is listed."""
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        for session, (devices, isp, asn, country, code, ms) in enumerate(STORED):
            facts = {"isp": isp, "country": country, "session_id": session, "rtt_ms": ms, "app": "app", "time": DAY}
            hosting = {"hosting": "CLOUD-NET" if session == 1 else "Cloud", "hosting_asn": 64510}
            insert(db, [{"device": device} for device in devices], **facts, **hosting)
            db.execute(
                "INSERT INTO sessions (device_id, session_id, isp, country, asn, carrier_code) "
                "SELECT device_id, session_id, isp, country, %s, %s FROM measurements WHERE session_id = %s",
                [asn, code, session],
            )
    return Database(new_study)


def counts(study, by="isp", where=None):
    rows = analysis.latency(study, by, where or Filter()).to_dict("records")
    return {row[by]: (row["devices"], row["attempts"]) for row in rows}


def now(database, by="isp"):
    with analysis.Study.of(database) as study:
        return counts(study, by)


def assert_sorted_out(study):
    assert counts(study) == EXPECTED
    assert counts(study, "hosting") == {"Cloud": (23, 30)}
    for text in (ODD, "renamed ag", "Brand", "AS64500"):
        assert counts(study, where=Filter().narrow(isp=text)) == {ODD: EXPECTED[ODD]}
    assert counts(study, "country", Filter().narrow(isp="Airtel", hosting="CLOUD-NET")) == {"IN": (5, 5), "NG": (5, 5)}
    assert set(counts(study, where=Filter().excluding(isp=["Airtel", "Brand"]))) == {"Other"}


def test_in_the_database_a_snapshot_an_export_and_a_report(stored, tmp_path):
    with analysis.Study.of(stored) as study:
        assert_sorted_out(study)
        analysis.write_snapshot(study, tmp_path / "frozen")
        export_file(study, tmp_path / "rows.parquet")
        assert reports.isp_report(study, "Renamed AG").title == f"Latency report for {ODD}"
        with pytest.raises(PinglessError, match=r"choose from 'Airtel \(IN\)', 'Airtel \(NG\)'"):
            reports.isp_report(study, "Airtel")
    for path in ("rows.parquet", "frozen/sessions.parquet"):
        assert set(pyarrow.parquet.read_table(tmp_path / path)["isp"].to_pylist()) == set(EXPECTED)
    networks.correct(stored, "isp", ["Other"], "Named since")
    with analysis.open_study(snapshot=tmp_path / "frozen") as study:
        assert_sorted_out(study)


def test_in_the_archive_and_a_snapshot_of_the_last_release(stored, tmp_path, monkeypatch):
    moving.move(stored, 35, str(tmp_path / "archive"))
    with monkeypatch.context() as patch, analysis.Study.of(stored) as study:
        assert_sorted_out(study)
        patch.setattr("pingless.query.networks.renaming._tables", lambda *_: {})
        manifest = analysis.write_snapshot(study, tmp_path / "old")
    del manifest["tables"]["network_aliases"]
    (tmp_path / "old/manifest.json").write_text(json.dumps(manifest))
    assert "Brand" in pyarrow.parquet.read_table(tmp_path / "old/measurements.parquet")["isp"].to_pylist()
    with analysis.open_study(snapshot=tmp_path / "old") as study:
        assert_sorted_out(study)


def test_the_rows_are_surveyed_once_and_a_reader_who_cannot_write_gets_the_same(stored):
    def surveyed():
        with stored.connect() as connection:
            return connection.execute("SELECT count(*) FROM network_surveys").fetchone()[0]

    read_only = Database(make_conninfo(stored.conninfo, options="-c default_transaction_read_only=on"))
    assert (now(read_only), surveyed()) == (EXPECTED, 0)
    assert (now(stored), surveyed()) == (EXPECTED, 23)
    assert now(read_only) == EXPECTED


def test_the_dashboards_follow_a_merge_its_undoing_and_a_split(stored):
    def shown():
        refresh(stored)
        with stored.connect() as connection:
            create_views(connection)
            figures = connection.execute(
                "SELECT isp, devices, attempts, device_median_ms FROM dashboards.tcp_by_isp "
                "WHERE (period, country, network, radio) = ('All time', 'All', 'All', 'All')"
            ).fetchall()
            raw = connection.execute("SELECT isp, count(*) FROM dashboards.attempts WHERE hosting = 'Cloud' GROUP BY 1")
            assert dict(raw) == {isp: attempts for isp, _, attempts, _ in figures}
        with analysis.Study.of(stored) as study:
            summary = analysis.latency(study, "isp")[["isp", "devices", "attempts", "device_median_ms"]]
        assert sorted(figures) == sorted(summary.itertuples(index=False, name=None))
        return {isp: (devices, attempts) for isp, devices, attempts, _ in figures}

    assert shown() == EXPECTED
    networks.correct(stored, "isp", ["Other", "Airtel (NG)"], None)
    # Those in India are rolled up again too, as their ISP no longer has a namesake.
    assert refresh(stored).devices == 10
    assert shown()["Other"] == (10, 11)
    networks.undo(stored, None)
    assert shown() == EXPECTED
    networks.split(stored, "isp", "AS64500", ["Renamed AG"], None)
    assert shown() == EXPECTED | {ODD: (8, 9), "Renamed AG": (5, 5)}


def test_a_published_month_keeps_its_names_and_phones_find_theirs(stored):
    def fetched():
        answer = stored.run(LatestMonth().answer)
        assert {group.isp: group.asns for group in answer.groups if group.asns} == {ODD: [64500], "Other": [64501]}
        return {(group.isp, group.country): group.median_ms for group in answer.groups}

    publish(stored, date(2024, 3, 1))
    # Too few devices have the brand for it to be published.
    expected = {(ODD, "DE"): 20, ("Renamed AG", "DE"): 20, ("Other", "DE"): 80}
    expected |= {("Airtel (IN)", "IN"): 60, ("Airtel", "IN"): 60, ("Airtel (NG)", "NG"): 70, ("Airtel", "NG"): 70}
    assert fetched() == expected
    networks.correct(stored, "isp", ["Other", ODD], "Both")
    assert publish(stored, date(2024, 3, 1))[1] is False
    assert fetched() == expected


def test_retention_takes_the_names_with_the_rows(stored):
    assert now(stored) == EXPECTED
    stored.run(lambda connection: expire(connection, 30))
    with analysis.Study.of(stored) as study:
        assert networks.networks(study, "isp") == networks.networks(study, "hosting") == []


def test_a_later_import_adds_its_spellings_and_renames_nothing(new_study, tmp_path):
    database = Database(new_study)
    for day, (isp, devices) in enumerate([("Télé Net", 3), ("TELE-NET", 9)], 1):
        lines = [f"2024-03-0{day}T00:00:00Z,d{device},tcp,{isp},5\n" for device in range(devices)]
        (tmp_path / "rows.csv").write_text("time,device,kind,isp,rtt_ms\n" + "".join(lines), "utf-8")
        import_file(database, tmp_path / "rows.csv")
        assert list(now(database)) == ["Télé Net"]


def test_a_sims_code_says_nothing_of_the_isp_on_wifi(new_study, tmp_path):
    stays = ("cellular,Carrier,64500", "wifi,Home,", "cellular,Brand,")
    lines = [f"2024-03-01,d{device},tcp,5,DE,26201,{stay}\n" for device in range(3) for stay in stays]
    (tmp_path / "rows.csv").write_text(
        "time,device,kind,rtt_ms,country,carrier_code,network,isp,asn\n" + "".join(lines)
    )
    import_file(Database(new_study), tmp_path / "rows.csv")
    assert now(Database(new_study)) == {"Carrier": (3, 6), "Home": (3, 3)}


def test_the_command_splits_a_network_and_undoes_that(stored):
    succeed("isps", "split", "AS64500", "Brand", "--name", "Reseller", "--database-url", stored.conninfo)
    assert now(stored) == EXPECTED | {ODD: (6, 11), "Reseller": (3, 3)}
    for parts, cause in [(["other"], "choose from 'DE', .*'Other', 'AS64501'"), (["DE"], "nothing would be left")]:
        with pytest.raises(PinglessError, match=cause):
            networks.split(stored, "isp", "Other", parts, None)
    networks.undo(stored, None)
    assert now(stored) == EXPECTED


def test_the_command_names_merges_and_undoes_and_a_backup_keeps_that(stored, new_database, tmp_path):
    def isps(*arguments, run=succeed, url=stored.conninfo):
        return run("isps", *arguments, "--database-url", url)

    first = json.loads(isps("list", "--format", "json").stdout)[0]
    assert first == {
        "isp": ODD,
        "asns": [64500],
        "countries": ["DE"],
        "other_names": ["Brand", "Renamed AG"],
        "devices": 8,
        "carrier_code_only": 0,
    }
    assert "isps undo 1" in isps("merge", "Airtel (IN)", "Airtel (NG)", "--name", "Airtel Group").stdout
    isps("name", "AS64510", "Our cloud", "--hosting")
    assert "the nearest are 'Other'" in isps("name", "Othr", "x", run=fail)
    assert (now(stored)["Airtel Group"], list(now(stored, "hosting"))) == ((10, 10), ["Our cloud"])

    restored = new_database()
    succeed("backup", "-o", tmp_path / "backup", "--database-url", stored.conninfo)
    succeed("restore", tmp_path / "backup", "--without-ledger", "--database-url", restored)
    assert now(Database(restored)) == now(stored)
    assert "Merged 'Airtel (NG)' into" in isps("undo", "1", url=restored).stdout
    assert now(Database(restored)) == EXPECTED
    assert [row["number"] for row in json.loads(isps("history", "--format", "json", url=restored).stdout)] == [2]


def test_a_mistaken_correction_is_refused_with_its_cause(stored):
    for texts, name, cause in [
        (["Airtel"], "x", "more than one ISP"),
        (["Brand", "AS64500"], None, "one ISP already"),
        (["Brand"], "OTHER", "'Other' has that name"),
        *((["Brand"], name, "printable") for name in (" ", "a\x1b[2J", "a\0", "\udc80", "x" * 256)),
    ]:
        with pytest.raises(PinglessError, match=cause):
            networks.correct(stored, "isp", texts, name)
    for number in (None, 2**70):
        with pytest.raises(PinglessError, match="no correction"):
            networks.undo(stored, number)
