"""When a month may be published, what its tables leave out, and its data package."""

import io
import subprocess
import zipfile
from datetime import UTC, date, datetime, timedelta

import frictionless
import psycopg
import pytest
import yaml
from click.testing import CliRunner
from commands import run
from psycopg.rows import dict_row
from pyarrow import parquet
from studies import insert

from pingless import backup
from pingless.analysis import Study, latency
from pingless.cli import main
from pingless.deletion.finishing import sync_ledgers
from pingless.disclosure import notices, public_tables, publications
from pingless.disclosure.publishing import publish
from pingless.errors import PinglessError
from pingless.storage.database import Database
from pingless.storage.terms import adopt
from pingless.terms import Terms

MARCH = datetime(2024, 3, 5, tzinfo=UTC)


def test_a_month_waits_35_days_for_late_uploads(db, url, monkeypatch):
    def tables_on(today, *period):
        class Clock(datetime):
            @classmethod
            def now(cls, _):
                return today

        monkeypatch.setattr(public_tables, "datetime", Clock)
        return public_tables.public_tables(Study.of(Database(url)), *period)

    insert(db, [{"device": device} for device in range(5)], time=MARCH)
    ready = datetime(2024, 4, 1, tzinfo=UTC) + timedelta(35)
    with pytest.raises(PinglessError, match="2024-03 will be ready on 2024-05-06"):
        tables_on(ready - timedelta(seconds=1), date(2024, 3, 1), date(2024, 3, 31))
    assert tables_on(ready - timedelta(seconds=1)).num_rows == 0
    assert set(tables_on(ready)["month"].to_pylist()) == {"2024-03"}


def test_no_table_has_a_connect_that_ended_at_a_proxy_or_a_simulation_beside_real_devices(db, url):
    rows = [
        {"device": f"{isp}{device}", "isp": isp, "rtt_ms": ms, "tls_first_byte_ms": 100, "kind": kind}
        for isp, devices, ms in (("Proxied", 20, 5), ("Honest", 6, 95))
        for device in range(devices)
        for kind in ("tcp", "quic")
    ]
    insert(db, [*rows, *({"device": device, "source": "synthetic"} for device in range(5))], time=MARCH, app="app")
    # By April the proxy has gone.
    insert(db, [row | {"rtt_ms": 90} for row in rows], time=MARCH + timedelta(31), app="app")
    study = Study.of(Database(url))
    tables = public_tables.public_tables(study).to_pandas()
    march = tables[tables.month == "2024-03"]
    connects = march[march.kind == "tcp"]
    assert (set(connects.table), set(connects.device_median_ms)) == (set(public_tables.TABLES), {95})
    assert "Proxied" in set(march[march.kind == "quic"].isp)
    assert "Proxied" in set(tables[(tables.month == "2024-04") & (tables.kind == "tcp")].isp)

    db.execute("DELETE FROM measurements WHERE rtt_ms = 90")
    summary = latency(study, "isp", counts=True).set_index("isp")
    assert summary.loc["Proxied", ["attempts", "samples", "excluded", "excluded_proxy"]].tolist() == [20, 0, 20, 20]
    assert list(latency(study, "isp", metric="first-byte")["device_median_ms"]) == [100, 100]


def tables_of(url):
    """Each row by its table and names."""
    names = ("table", "app", "hosting", "isp", "radio")
    rows = public_tables.public_tables(Study.of(Database(url))).to_pylist()
    return {"/".join(filter(None, map(row.get, names))) + " dns" * (row["kind"] == "dns"): row for row in rows}


def test_nothing_is_held_against_an_isp_that_is_not_its_doing(db, url):
    usual = {"time": MARCH, "app": "app", "isp": "Net", "network": "wifi"}
    insert(db, [{"device": device} for device in range(5)], **usual)
    for resolver, ms in (("isp", 20), ("local", 1), ("local", 1), ("public", 2)):
        insert(db, [{"device": device} for device in range(5)], **usual, kind="dns", resolver=resolver, rtt_ms=ms)
    before = tables_of(url)
    assert [before[f"{name} dns"]["device_median_ms"] for name in ("isps/Net", "apps/app")] == [20, 2]
    for number, (column, value) in enumerate({"signal_dbm": -80, "metered": True, "roaming": True}.items()):
        query = f"INSERT INTO sessions (device_id, session_id, {column}) SELECT id, %s, %s FROM devices"
        db.execute(query, [number, value])
        insert(db, [{"device": device} for device in range(5)], **usual, session_id=number, rtt_ms=900)
    assert tables_of(url) == before


def test_one_table_less_another_never_leaves_a_few_devices(db, url):
    usual = {"time": MARCH, "country": "NZ", "network": "wifi", "hosting": "Host"}
    insert(
        db, [{"device": device, "app": app} for device in range(9) for app in ("chat", "clinic")], **usual, isp="Big"
    )
    before = tables_of(url)
    # Nothing shows which app the only volunteer on another ISP uses, or that there is one.
    insert(db, [{"device": "lone"}] * 40, **usual, app="clinic", isp="Small", rtt_ms=700)
    assert tables_of(url) == before
    # Among five on small ISPs that volunteer is hidden, but not the one of them who uses the other app.
    others = [{"device": f"other{number}", "isp": f"Small{number}", "app": "clinic"} for number in range(4)]
    insert(db, [*others, *[others[0] | {"app": "chat"}] * 40], **usual)
    after = tables_of(url)
    assert (after["apps/clinic"]["samples"], after["apps/chat"]) == (50, before["apps/chat"])
    # An app that always fails for five devices still counts against their ISP.
    failing = {"app": "blocked", "isp": "Big", "outcome": "timeout", "rtt_ms": None}
    insert(db, [{"device": device} for device in range(5)], **usual, **failing)
    assert tables_of(url)["isps/Big"]["failure_rate"] == 0.18


def test_a_month_whose_figures_were_lost_in_a_restore_gets_no_second_edition(new_study):
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"device": device} for device in range(5)], time=MARCH)
        db.execute("INSERT INTO publications (month, retracted, figures) VALUES ('2024-03', true, '[]')")
        with pytest.raises(PinglessError, match="second edition"):
            publish(Database(new_study), MARCH.date())
        assert db.execute("SELECT retracted FROM publications").fetchall() == [{"retracted": True}]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("2024-03 --incident 0000000a", "only one of"),
        ("2024-03 --dry-run", "--dry-run goes with"),
        ("2024-03 --since 2024-03-10", "go with --findings"),
        ("--incident 0000000a", "no incident has the id"),
        ("--finding 1", "no finding of this period has the id"),
        ("--finding 0000000a --retract", "is not published"),
    ],
)
def test_a_doubtful_command_publishes_nothing(db, url, arguments, cause):
    result = CliRunner().invoke(main.pingless, ["publish", *arguments.split(), "--database-url", url])
    assert result.exit_code and cause in f"{result.stderr} {result.exception}"
    assert not db.execute("SELECT FROM publications UNION ALL SELECT FROM notices").rowcount


def test_no_figure_is_one_devices_own(db, url):
    def rows(app, devices, failing=0, loaded=0):
        for device in range(devices):
            own = {"app": app, "device": device}
            # The first device is far slower than the rest.
            yield from [own | {"rtt_ms": 9000 if device == 0 else 100 + device, "load": "idle"}] * 19
            yield own | {"rtt_ms": 9999 if device == 0 else 500}
            yield own | {"rtt_ms": None, "outcome": "timeout" if device < failing else "nxdomain"}
            yield from (
                [own | {"rtt_ms": 300 + device, "load": "heavy", "load_direction": "upload"}] * 3 * (device < loaded)
            )

    sizes = {"a": (9, 4, 4), "b": (9, 5, 9), "c": (19, 5, 19), "d": (50, 50, 0)}
    insert(db, [row for app, size in sizes.items() for row in rows(app, *size)], time=MARCH, domain="example.org")
    table = public_tables.public_tables(Study.of(Database(url))).to_pylist()
    a, b, c, d = ({name: value for name, value in row.items() if value is not None} for row in table[:4])
    assert max(value for row in table for name, value in row.items() if name.endswith("_ms") and value) < 1000
    assert set(a) == {"table", "month", "source", "kind", "app", "devices", "samples", "device_median_ms"}
    assert {name: b[name] for name in b.keys() - a.keys()} == {
        "failure_rate": 0.02,
        "upload_devices": 5,
        "upload_idle_ms": 105,
        "upload_loaded_ms": 304,
        "upload_added_ms": 200,
        "upload_responsiveness": "poor",
    }
    intervals = {"low_ms", "high_ms", "failure_low", "failure_high", "upload_added_low_ms", "upload_added_high_ms"}
    assert c.keys() - b.keys() == {*intervals, "device_p90_ms", "device_p95_ms"}
    assert [d.get(f"device_median_p{percent}_ms") for percent in (5, 10, 25, 75, 90, 95)] == [
        None,
        106,
        113,
        138,
        145,
        None,
    ]
    assert d["failure_low"] < d["failure_rate"] == 0.05 < d["failure_high"]


def test_a_month_is_a_valid_data_package_that_neither_new_settings_nor_a_restore_change(
    new_study, new_database, tmp_path
):
    def files(database):
        with database.connect() as connection:
            return dict(connection.execute("SELECT name, content FROM publication_files").fetchall())

    database, name = Database(new_study), '=1+1; "Nét"\n'
    database.run(lambda connection: adopt(connection, Terms("Study: #1", "I agree.", "Example Institute")))
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        rows = [{"device": device, "app": "NA" if device < 5 else "007", "rtt_ms": device} for device in range(30)]
        insert(db, rows, time=MARCH, isp=name, country="NA", source="import")
        db.execute("INSERT INTO lookup_sources VALUES ('1', 'asn', now(), now(), 'Names from Example.')")
    said = run(new_study, "publish", "2024-03", "--licence", "CC0-1.0", "--public-url", "https://study.example").stdout
    first = files(database)
    zipfile.ZipFile(io.BytesIO(first["pingless-2024-03.zip"])).extractall(folder := tmp_path / "package")
    assert {path.name: path.read_bytes() for path in folder.iterdir()}.items() < first.items()
    report = frictionless.validate(folder / "datapackage.json")
    assert report.valid and len(report.tasks) == 2 * len(public_tables.TABLES), report.flatten(["type", "note"])
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    package = frictionless.Package(folder / "datapackage.json")
    assert package.licenses[0]["name"] == "CC0-1.0" and package.custom["citation"] in said
    assert yaml.safe_load(first["CITATION.cff"])["url"] == "https://study.example/results/2024-03"
    assert [row["devices"] for row in package.get_resource("apps-csv").read_rows()] == [25, 5]
    assert package.get_resource("isps-csv").read_rows()[0]["isp"] == f"'{name}"
    assert parquet.read_table(folder / "isps.parquet")["isp"].to_pylist() == [name]
    readme = first["README.md"].decode()
    assert all(words in readme for words in ("Example Institute", "Names from Example.", "`failure_rate`"))

    database.run(lambda connection: adopt(connection, Terms("Renamed", "I agree.")))
    run(new_study, "publish", "--retract", "2024-03")
    run(new_study, "publish", "2024-03")
    with database.connect() as connection:
        for reference in ("finding 0000000a", "incident 0000000b"):
            notices.publish(connection, reference, {"until": None})
        backup.write(connection, tmp_path / "backup")
        notices.retract(connection, ["incident 0000000b"])
    sync_ledgers(database, tmp_path / "ledger")
    for target in (database, Database(new_database())):
        run(target.conninfo, "restore", tmp_path / "backup", "--replace", "--ledger", tmp_path / "ledger")
        assert files(target) == first
        assert [each.apps for each in target.run(publications.editions)] == [2]
        assert [each.reference for each in target.run(notices.standing)] == ["finding 0000000a"]
