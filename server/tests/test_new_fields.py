"""What was stored before a field existed still opens, and has it as null. `quic_version` stands in for a new field."""

from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from commands import succeed
from psycopg.rows import dict_row
from pyarrow import parquet
from studies import insert

from pingless import analysis
from pingless.analysis import Filter
from pingless.archive import moving
from pingless.backup import redacting
from pingless.backup.manifest import opened
from pingless.columnar import copying
from pingless.dashboards import views
from pingless.exchange import import_file
from pingless.query import snapshot
from pingless.query.engines import live
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.storage.database import Database

NEW = "quic_version"
OLD_DAY, LATER_DAY = "2020-01-01", "2020-03-01"


def without_new(columns):
    return {name: value for name, value in columns.items() if name != NEW}


def values(study):
    batches = study.rows(["device", NEW], Filter(None))
    return sorted(((row["device"], row[NEW]) for batch in batches for row in batch.to_pylist()), key=str)


def stored(url):
    with analysis.open_study(url=url) as study:
        return values(study)


@pytest.fixture
def earlier(new_study, monkeypatch):
    """A study as it was before the field: with `.db` to fill it, and `.upgrade()` to add the field."""
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db, monkeypatch.context() as program:
        db.execute(f"ALTER TABLE measurements DROP {NEW}")
        older_columns = tuple(name for name in MEASUREMENT_COLUMNS if name != NEW)
        program.setattr(copying, "_COLUMNS", without_new(copying._COLUMNS))
        program.setattr(live, "MEASUREMENT_COLUMNS", older_columns)
        program.setattr(views, "_ATTEMPT_COLUMNS", without_new(views._ATTEMPT_COLUMNS))
        program.setattr(snapshot, "MEASUREMENT_COLUMNS", older_columns)
        program.setitem(snapshot._COLUMNS, "measurements", older_columns)

        def upgrade():
            program.undo()
            db.execute(f"ALTER TABLE measurements ADD {NEW} bigint")

        insert(db, [{"device": "anna"}, {"device": "bert"}], source="import", time=OLD_DAY)
        yield SimpleNamespace(db=db, url=new_study, database=Database(new_study), upgrade=upgrade)


@pytest.fixture
def archived(earlier, tmp_path):
    """Its older file, of anna and bert, lacks the column. Its later one, of carl, has it."""
    moving.move(earlier.database, 35, str(tmp_path / "archive"))
    (old_file,) = (tmp_path / "archive").glob("*/*.parquet")
    assert NEW not in parquet.read_schema(old_file).names
    earlier.upgrade()
    insert(earlier.db, [{"device": "carl", NEW: 1}], source="import", time=LATER_DAY)
    assert moving.move(earlier.database, 35).measurements == 1
    return earlier.url


def test_an_older_archive_is_read_and_purged(archived, tmp_path):
    assert stored(archived) == [("anna", None), ("bert", None), ("carl", 1)]
    succeed("delete", "anna", "--yes", "--ledger", tmp_path / "ledger", "--database-url", archived)
    assert sum(parquet.read_metadata(file).num_rows for file in (tmp_path / "archive").glob("*/*.parquet")) == 2
    assert stored(archived) == [("bert", None), ("carl", 1)]


def test_an_older_copy_is_read_and_joined_with_new_rows(earlier):
    copying.refresh(earlier.database)
    earlier.upgrade()
    insert(earlier.db, [{"device": "carl", NEW: 1}], source="import", time=OLD_DAY)
    for _ in range(2):
        assert stored(earlier.url) == [("anna", None), ("bert", None), ("carl", 1)]
        copying.refresh(earlier.database)


def test_spark_reads_an_older_archive(archived, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(Path(__file__).parents[2] / "build/tools/jdk/lib/jvm"))
    with analysis.open_study(url=archived, spark="local[1]") as study:
        assert values(study) == [("anna", None), ("bert", None), ("carl", 1)]


def test_an_import_finds_its_overlap_with_an_older_archive(archived, tmp_path):
    (tmp_path / "again.csv").write_text(f"time,device,kind,rtt_ms,{NEW}\n{OLD_DAY},anna,tcp,10,2\n")
    import_file(Database(archived), tmp_path / "again.csv", replace=True)
    assert stored(archived) == [("anna", 2), ("bert", None), ("carl", 1)]


def test_an_older_snapshot_is_read(earlier, tmp_path):
    with analysis.open_study(url=earlier.url) as study:
        snapshot.write_snapshot(study, tmp_path / "snapshot")
    assert NEW not in parquet.read_schema(tmp_path / "snapshot/measurements.parquet").names
    earlier.upgrade()
    with analysis.open_study(snapshot=tmp_path / "snapshot") as study:
        assert values(study) == [("anna", None), ("bert", None)]


def test_an_older_backup_is_redacted_and_restored(earlier, tmp_path):
    backup, at = tmp_path / "backup.zip", ("--ledger", tmp_path / "ledger", "--database-url", earlier.url)
    moving.move(earlier.database, 35, str(tmp_path / "archive"))
    insert(earlier.db, [{"device": "anna"}, {"device": "carl"}], source="import", time=LATER_DAY)
    succeed("backup", "-o", backup, "--database-url", earlier.url)
    earlier.upgrade()
    succeed("delete", "anna", "--yes", *at)
    with earlier.database.connect() as connection:
        redacting.redact(backup, redacting.tombstones_to_redact(connection, backup))
    with opened(backup) as (_, manifest):
        assert (NEW in manifest.tables["measurements"].columns, manifest.measurements) == (False, 2)
    succeed("restore", backup, "--replace", *at)
    assert stored(earlier.url) == [("bert", None), ("carl", None)]


def test_an_older_view_gains_the_field_and_what_is_built_on_it_stays(earlier):
    with earlier.database.connect() as connection:
        views.create_views(connection)
        connection.execute("CREATE VIEW a_researchers AS SELECT * FROM dashboards.attempts")
        earlier.upgrade()
        views.create_views(connection)
        assert connection.execute(f"SELECT {NEW} FROM dashboards.attempts").fetchall() == [(None,), (None,)]
        assert connection.execute("SELECT FROM a_researchers").rowcount == 2
