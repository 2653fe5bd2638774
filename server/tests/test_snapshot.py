"""`pingless snapshot`, and that a snapshot answers as its database did."""

import hashlib
import json
import random
import shutil
from datetime import UTC, date, datetime

import pyarrow.parquet
import pytest
from commands import fail, succeed, summary
from studies import assert_same_figures, every_figure, insert

from pingless import analysis
from pingless.analysis import Filter
from pingless.errors import PinglessError
from pingless.query import snapshot
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.simulation import Scenario, simulate
from pingless.storage.database import Database

NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)


def test_a_snapshot_gives_the_databases_results(db, url, tmp_path):
    simulate(Database(url), Scenario(rows=6000, devices=60, days=40, start=date(2025, 3, 1)))
    db.execute("INSERT INTO tracker_domains SELECT 'list', min(domain), 'Ads' FROM measurements")
    folder = tmp_path / "it's day=1 [a]*"
    result = succeed("snapshot", folder, "--database-url", url)
    assert "6,000 measurements from 60 devices" in result.stdout
    assert "Synthetic" in result.stderr

    flags = ("--by", "day,party", "--radio", "4G", "--since", "2025-03-05")
    printed = summary(*flags, "--snapshot", folder, env={"TZ": "Pacific/Auckland", "PINGLESS_DATA": "/unused"})
    assert printed == [pytest.approx(row) for row in summary(*flags, "--database-url", url)]
    assert len(printed) > 40

    with analysis.open_study(url=url) as live, analysis.open_study(snapshot=folder) as frozen:
        assert_same_figures(every_figure(frozen), every_figure(live))


def test_every_stored_column_is_frozen(db):
    stored = {column.name for column in db.execute("SELECT * FROM measurements").description}
    assert stored - {"serial"} == {*MEASUREMENT_COLUMNS}


@pytest.fixture
def live(db, url):
    rows = [
        {"device": "kept", "app": "com.a", "domain": "a.com"},
        {"device": "other", "app": "com.b", "domain": "b.com"},
    ]
    insert(db, rows, time=NOON)
    return analysis.Study.of(Database(url))


def test_the_manifest_describes_the_files_and_a_filter_leaves_no_name_behind(live, tmp_path):
    analysis.write_snapshot(live, tmp_path, Filter(None, only={"app": "com.a"}))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["devices"], manifest["selection"]["only"]) == ({"agent": 1}, {"app": ["com.a"]})
    assert {"pingless", "postgresql", "tables", "public_suffix_list"} <= set(manifest["versions"])
    assert tmp_path.stat().st_mode & 0o077 == 0
    for name, described in manifest["tables"].items():
        path = tmp_path / f"{name}.parquet"
        rows = pyarrow.parquet.read_table(path).to_pylist()
        assert (described["rows"], described["sha256"]) == (len(rows), hashlib.sha256(path.read_bytes()).hexdigest())
        assert not {"other", "com.b", "b.com"} & {value for row in rows for value in row.values()}


def test_changes_during_a_snapshot_do_not_reach_it(db, live, tmp_path, monkeypatch):
    write = snapshot._write

    def write_then_change(*arguments):
        table = write(*arguments)
        db.execute("DELETE FROM measurements")
        insert(db, [{"device": "late"}], time=NOON)
        return table

    monkeypatch.setattr(snapshot, "_write", write_then_change)
    tables = analysis.write_snapshot(live, tmp_path / "snapshot")["tables"]
    assert [tables[name]["rows"] for name in ("measurements", "devices", "party_values")] == [2, 2, 2]


def test_a_snapshot_appears_whole_or_not_at_all(live, url, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(snapshot, "_checksum", full)
    with pytest.raises(PinglessError, match="No space"):
        analysis.write_snapshot(live, tmp_path / "snapshot")
    assert not list(tmp_path.iterdir())
    (tmp_path / "paper.tex").write_text("kept")
    assert "never overwritten" in fail("snapshot", tmp_path, "--database-url", url)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("measurements.parquet", lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:], "has changed"),
        ("party_values.parquet", None, "lacks party_values.parquet"),
        ("manifest.json", None, "not a snapshot"),
        ("manifest.json", lambda data: data[:50], "not JSON"),
        ("manifest.json", lambda data: data.replace(b'"rows": 2', b'"rows": 3', 1), "the manifest says 3"),
        ("manifest.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "upgrade Pingless"),
    ],
)
def test_damage_is_named(live, tmp_path, name, change, cause):
    analysis.write_snapshot(live, tmp_path)
    path = tmp_path / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(PinglessError, match=cause):
        analysis.open_study(snapshot=tmp_path)


def test_any_manifest_opens_or_is_refused_in_one_line(live, tmp_path):
    analysis.write_snapshot(live, tmp_path / "first")
    folder = shutil.move(tmp_path / "first", tmp_path / "moved")
    text, draw = (folder / "manifest.json").read_text(), random.Random(1)
    junk = ["", "null", "[]", "{}", '"', "-1", "1e999", "\\ud800", "[" * 2000]
    refusals = []
    for _ in range(60):
        start = draw.randrange(len(text))
        (folder / "manifest.json").write_text(text[:start] + draw.choice(junk) + text[start + draw.randrange(9) :])
        try:
            with analysis.open_study(snapshot=folder) as study:
                assert analysis.census(study)["attempts"][0] == 2
        except PinglessError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 60
    assert not any("\n" in refusal for refusal in refusals)


@pytest.mark.parametrize("figure", [analysis.latency, analysis.per_device])
def test_a_snapshot_too_big_for_the_memory_limit_is_still_read(live, tmp_path, figure):
    analysis.write_snapshot(live, tmp_path)
    with analysis.open_study(snapshot=tmp_path) as study:
        study.engine._connection.execute("SET memory_limit = '500KB'")
        assert figure(study)["samples"].sum() == 2
