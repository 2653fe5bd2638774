"""DuckDB and a Spark cluster give the same figures and findings, wherever a study's rows are kept."""

import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import psycopg
import pytest
from commands import fail, succeed, summary
from psycopg.rows import dict_row
from services import spark_cluster
from studies import assert_same_figures, every_figure, insert

from pingless import analysis
from pingless.analysis import Filter
from pingless.columnar import copying
from pingless.query.excerpt import excerpt
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.reports.survey import survey
from pingless.storage.database import Database

ODD = ["it's", 'a "b"', "back\\slash\\'", "${env:HOME}", "%_é\n;--", "measurements_1_3652059"]
LAST_DAYS = Filter(since=datetime.now(UTC).date() - timedelta(2))


def of_an_excerpt(study):
    columns = ["device_id", "kind", "outcome", "flags", "rtt_ms", "local_hour"]
    with excerpt(study, columns, LAST_DAYS, {"isp": "Avelorn Mobile"}, {"country": "GB", "network": "wifi"}) as rows:
        return analysis.latency(rows, "local_hour")


def readings(study):
    rows = pd.concat(batch.to_pandas() for batch in study.rows([*MEASUREMENT_COLUMNS, "device"]))
    return SimpleNamespace(
        figures=[
            *every_figure(study, at_once=12, hours=[0, 23]),
            analysis.latency(study, ["app", "prefix", "party"], Filter().narrow(app=ODD)),
            analysis.latency(study, "domain", LAST_DAYS.narrow(domain="*.quillo.example", local_hour="20-3")),
            of_an_excerpt(study),
        ],
        rows=rows.sort_values(list(rows.columns), ignore_index=True),
        diagnosis=analysis.diagnose(study),
        plans=survey(study, "isp", LAST_DAYS),
    )


def assert_same(found, expected):
    assert_same_figures(found.figures, expected.figures)
    pd.testing.assert_frame_equal(found.rows, expected.rows, check_exact=True)
    assert found.plans == expected.plans != []
    ours, theirs = found.diagnosis, expected.diagnosis
    assert len(theirs.findings) >= 3
    assert (ours.tested, ours.proxied_isps) == (theirs.tested, theirs.proxied_isps)
    frames = (pd.json_normalize([asdict(each) for each in one.findings]) for one in (ours, theirs))
    pd.testing.assert_frame_equal(*frames, rtol=1e-9)


@pytest.fixture(scope="module")
def from_rows(simulated, tmp_path_factory):
    """What the plain rows gave, before the older weeks moved to an archive and the others were copied by column."""
    with psycopg.connect(simulated, autocommit=True, row_factory=dict_row) as db:
        db.execute("INSERT INTO tracker_domains SELECT 'list', min(domain), 'Ads' FROM measurements")
        odd = [{"app": name, "domain": name, "ip": "2001:db8::1"} for name in ODD]
        insert(db, odd, source="synthetic", time=datetime.now(UTC) - timedelta(30))
        # Names that each engine must sort out: a second spelling, and another's name under an ISP's own number.
        respelt = "UPDATE measurements SET isp = %s WHERE isp = %s AND device_id %% 9 = 0"
        db.execute(respelt, [ODD[2], "Avelorn Mobile"])
        db.execute(respelt, ["Jorvani Mobile", "Kestrava Mobile"])
        db.execute("UPDATE measurements SET hosting = %s WHERE hosting_asn = 64496 AND device_id %% 9 = 0", [ODD[3]])
        # Some devices are too new to count, and pairs of others count as one.
        db.execute(
            "INSERT INTO enrolments "
            "(device_id, key_hash, consent_version, platform, withdrawal_code_hash, upload_days) "
            "SELECT id, name::bytea, '', '', '', id FROM devices WHERE id <= 20; "
            "INSERT INTO device_blocks SELECT device_id, 0, device_id / 2 FROM enrolments"
        )
    with analysis.open_study(url=simulated) as study:
        found = readings(study)
    found.summary = summary("--by", "isp,week", "--database-url", simulated)
    assert ODD[2] not in {row["isp"] for row in found.summary}
    place = tmp_path_factory.mktemp("it's day=1 [a]* {b} %41")
    succeed("archive", "--to", place, "--older-than", "7", "--database-url", simulated)
    copying.refresh(Database(simulated))
    with psycopg.connect(simulated, autocommit=True) as db:
        # Readers must now take these rows from the table, and skip them in the copies.
        db.execute("UPDATE measurements SET flags = flags WHERE device_id % 10 = 0")
    (status,) = json.loads(succeed("status", "--format", "json", "--database-url", simulated).stdout)
    assert 20_000 < status["records_archived"] < 45_000 < status["records"]
    return found


def test_duckdb_reads_the_archive_the_copies_and_the_rows_as_one(from_rows, simulated):
    with analysis.open_study(url=simulated) as study:
        assert_same(readings(study), from_rows)
    printed = summary("--by", "isp,week", "--database-url", simulated, env={"TZ": "Pacific/Auckland"})
    assert printed == [pytest.approx(row) for row in from_rows.summary]


def test_so_does_a_spark_cluster_with_two_workers(from_rows, simulated, tmp_path, monkeypatch):
    scratch = tmp_path / "shared %41 [scratch]"
    with spark_cluster(tmp_path) as cluster:
        for name, value in (cluster.variables | {"TZ": "Pacific/Auckland"}).items():
            monkeypatch.setenv(name, value)
        with analysis.open_study(url=simulated, spark=cluster.master, scratch=str(scratch)) as study:
            assert_same(readings(study), from_rows)
        for worker in ("one", "two"):
            assert "Finished task" in "".join(log.read_text() for log in (tmp_path / worker).glob("*/*/stderr"))
    assert list(scratch.iterdir()) == []


def test_spark_without_java_says_so(url):
    assert "needs Java" in fail("diagnose", "--spark", "local", "--database-url", url, env={"PATH": "/nowhere"})
