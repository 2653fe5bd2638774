"""`export`, and its way back through `import`."""

import csv
import random
import re
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest
from commands import fail, succeed
from phones import Phone
from traces import marked_batch

from pingless.analysis import Study, latency
from pingless.errors import PinglessError
from pingless.exchange import export_file, export_public, import_file
from pingless.files.spreadsheets import from_cell, to_cell
from pingless.simulation import Scenario, simulate

FLAT = "time,device,kind,app,domain,ip,port,hosting,network,radio,isp,country,outcome,rtt_ms"
NAMES = ["=1+1", "-2", "@x", " +3", "'=4", "'t Veld", "a;=b", 'q",\n=r', "tail ", "e\u0301", "NA", "\t=x", "<b>"]


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def add(db, device, times, rtt_ms=10.4, app="app"):
    db.execute("INSERT INTO devices (source, name) VALUES ('import', %s) ON CONFLICT DO NOTHING", [device])
    db.execute(
        "INSERT INTO measurements (time, device_id, kind, outcome, app, rtt_ms) "
        "SELECT unnest(%s::timestamptz[]), id, 'tcp', 'ok', %s, %s FROM devices WHERE name = %s",
        [times, app, rtt_ms, device],
    )


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_column_and_name_comes_back_as_it_went(database, db, tmp_path, suffix):
    simulate(database, Scenario(rows=3000, devices=40, days=7, start=date(2026, 1, 5)))
    for name in NAMES:
        add(db, name, ["2026-01-06 01:02:03.456789+00"], 0.1 + 0.2, name)
    db.execute("UPDATE devices SET source = 'synthetic'")
    db.execute("UPDATE measurements SET resolver = NULL WHERE resolver = 'local'")
    study = Study.of(database)
    export_file(study, tmp_path / "before.parquet")
    count = export_file(study, tmp_path / f"moved{suffix}")
    assert import_file(database, tmp_path / f"moved{suffix}").is_repeat
    db.execute("TRUNCATE devices, measurements CASCADE")
    assert import_file(database, tmp_path / f"moved{suffix}").measurements == count == 3000 + len(NAMES)
    export_file(study, tmp_path / "after.parquet")
    before, after = (
        sorted(map(str, pq.read_table(tmp_path / f"{n}.parquet").to_pylist())) for n in ("before", "after")
    )
    assert after == before
    assert study.synthetic


def test_the_command_takes_filters_and_starts_no_formula(db, url, tmp_path):
    for name in NAMES:
        add(db, name, ["2026-01-06 12:00+00", "2026-01-09 12:00+00"], app=name)
    path = tmp_path / "out.csv"
    result = succeed("export", "-o", path, "--until", "2026-01-06", "--without", "app=NA", "--database-url", url)
    assert result.stdout == f"Wrote {len(NAMES) - 1} measurements to {path}.\n"
    assert path.read_text().startswith(FLAT + ",")
    assert {row["time"] for row in rows_of(path)} == {"2026-01-06T12:00:00Z"}
    assert not re.search(r'(^|[,;\t])[ "]*[=+@-]', path.read_text(), re.MULTILINE)
    assert ".csv or .parquet" in fail("export", "-o", tmp_path / "out.xlsx", "--database-url", url)


def test_any_name_survives_a_cell():
    chance = random.Random(4)
    for _ in range(20_000):
        name = "".join(chance.choices("'=-; \t\n\"a\xa0\u0301\uff1d", k=chance.randint(1, 6)))
        assert from_cell(to_cell(name)) == name
        assert not any(part.lstrip(' "').startswith(("=", "-")) for part in re.split("[;\t\n]", to_cell(name)))


def test_an_export_neither_doubles_its_own_study_nor_brings_back_who_left(database, server, db, tmp_path):
    stays, leaves = Phone(server).enrol(), Phone(server).enrol()
    stays.upload(marked_batch("stayer"))
    leaves.upload(marked_batch("leaver"))
    export_file(Study.of(database), tmp_path / "out.csv")
    leaves.leave()
    with pytest.raises(PinglessError, match="exported from this study"):
        import_file(database, tmp_path / "out.csv")
    db.execute("TRUNCATE devices, measurements CASCADE")
    assert import_file(database, tmp_path / "out.csv")[:5] == (3, 1, 3, False, ())
    assert stays.enrol().upload(marked_batch("stayer", 2)) == (2, 3, 0)
    assert db.execute(
        "SELECT app, count(DISTINCT device_id), count(*) AS n FROM measurements GROUP BY 1"
    ).fetchall() == [{"app": "org.stayer", "count": 1, "n": 6}]


def test_public_figures_need_five_devices_and_a_closed_month_and_are_rounded(database, db, url, tmp_path):
    for n in range(7):
        add(db, f"device-{n}", ["2026-01-06 12:00+00"] * 19 + [str(datetime.now(UTC))], 10.4 + n, "common")
        add(db, f"device-{n}", ["2026-02-06 12:00+00"], 50, "rare" if n < 4 else "rarer")
    path = tmp_path / "public.csv"
    succeed("export", "--public", "-o", path, "--database-url", url)
    rows = rows_of(path)
    assert not re.search("device-|rare", path.read_text())
    assert {row["month"] for row in rows} == {"2026-01", "2026-02"}
    (app,) = (row for row in rows if row["table"] == "apps")
    assert [app[name] for name in ("app", "devices", "samples", "device_median_ms")] == ["common", "5", "130", "13"]
    study = Study.of(database)
    assert latency(study, "app").set_index("app").loc["common", "device_median_ms"] == 13.4

    export_public(study, path, since=date(2026, 1, 2))
    assert {row["month"] for row in rows_of(path)} == {"2026-02"}
    export_public(study, path, until=date(2026, 2, 27))
    assert {row["month"] for row in rows_of(path)} == {"2026-01"}
    for far in ({"since": date(9999, 12, 15)}, {"until": date(1, 1, 5)}):
        with pytest.raises(PinglessError, match="whole months that have ended"):
            export_public(study, path, **far)
    assert "no filter" in fail("export", "--public", "--app", "common", "-o", path, "--database-url", url)
