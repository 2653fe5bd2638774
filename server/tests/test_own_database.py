"""--database-url, and migrations."""

from importlib import resources

import psycopg
import pytest
from commands import fail, finish, start, succeed, summary
from psycopg.conninfo import make_conninfo


def test_several_commands_can_migrate_at_once(new_database):
    url = new_database()
    results = [finish(process) for process in [start("setup", "--database-url", url) for _ in range(3)]]
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3
    with psycopg.connect(url) as connection:
        hypertables = connection.execute("SELECT hypertable_name FROM timescaledb_information.hypertables")
        assert hypertables.fetchall() == [("measurements",)]


def test_a_failed_migration_leaves_nothing_half_done(new_database):
    url = new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE measurements (of_something_else int)")
        assert '"measurements" already exists' in fail("setup", "--database-url", url)
        connection.execute("DROP TABLE measurements")
    succeed("setup", "--database-url", url)


def test_a_newer_database_is_refused(new_study):
    with psycopg.connect(new_study) as connection:
        connection.execute("UPDATE pingless_version SET version_num = '9999'")
    assert "newer than this program" in fail("summary", "--by", "app", "--database-url", new_study)


def test_a_database_without_timescaledb_is_named(db, new_database):
    db.execute("CREATE ROLE guest LOGIN")
    assert "has no TimescaleDB" in fail("setup", "--database-url", make_conninfo(new_database(), user="guest"))


def test_a_database_that_is_not_utf8_is_refused(new_database):
    assert "UTF8" in fail("setup", "--database-url", new_database("TEMPLATE template0 ENCODING 'LATIN1'"))


def test_a_summary_needs_only_to_read(db, url):
    db.execute("CREATE ROLE reader LOGIN IN ROLE pg_read_all_data")
    assert summary("--by", "app", "--database-url", make_conninfo(url, user="reader")) == []


def test_an_unreachable_or_misspelt_url_is_named_without_its_password(tmp_path):
    unreachable = fail("setup", "--database-url", f"postgresql://me:secret@/study?host={tmp_path}")
    misspelt = fail("setup", "--database-url", "postgres:/me:secret@study")
    assert "cannot connect" in unreachable
    assert "postgresql://USER" in misspelt
    assert "secret" not in unreachable + misspelt


def test_a_flag_wins_over_the_other_flags_variable(db, url, tmp_path):
    succeed("setup", "--database-url", url, env={"PINGLESS_DATA": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("has_view", [False, True])
def test_an_upgrade_drops_the_names_that_statistics_hold(new_study, has_view):
    with psycopg.connect(new_study, autocommit=True) as old:
        old.execute("ALTER TABLE measurements ALTER domain SET STATISTICS -1")
        old.execute("INSERT INTO measurements (time, device_id, domain) VALUES (now(), 1, 'clinic.example')")
        old.execute("ANALYZE measurements")
        if has_view:
            old.execute("CREATE VIEW names AS SELECT domain FROM measurements")
        sampled = "SELECT FROM pg_stats WHERE attname = 'domain'"
        assert old.execute(sampled).rowcount
        old.execute((resources.files("pingless.storage") / "migrations/0003_no_sampled_names.sql").read_text())
        assert bool(old.execute(sampled).rowcount) == has_view
        assert old.execute("SELECT domain FROM measurements").fetchall() == [("clinic.example",)]
