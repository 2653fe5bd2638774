"""--database-url through a real PgBouncer."""

import psycopg
import pytest
from commands import eventually, fail, succeed, summary
from services import pgbouncer

from pingless.errors import PinglessError
from pingless.storage.database import open_database


def warm(url, sessions):
    """Leaves that many idle sessions in the pool."""
    connections = [psycopg.connect(url) for _ in range(sessions)]
    for connection in connections:
        connection.execute("SELECT 1")
    for connection in connections:
        connection.commit()
        connection.close()


@pytest.mark.parametrize("round_robin", [0, 1])
def test_a_transaction_pooler_is_refused_however_it_lends_its_sessions(new_study, tmp_path, round_robin):
    with pgbouncer(tmp_path, new_study, pool_mode="transaction", server_round_robin=round_robin) as pooled:
        for sessions in range(10):
            warm(pooled, sessions)
            with pytest.raises(PinglessError, match="transaction mode"), open_database(url=pooled):
                pass


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_the_refusal_names_the_way_on_and_comes_before_any_table_is_made(new_database, tmp_path, mode):
    url = new_database()
    with pgbouncer(tmp_path, url, pool_mode=mode) as pooled:
        assert "connect directly, or set pool_mode = session" in fail("setup", "--database-url", pooled)
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT to_regclass('pingless_version')").fetchone() == (None,)


def test_a_study_runs_through_a_session_pooler_and_leaves_no_lock(new_database, tmp_path):
    url = new_database()
    locks = "SELECT FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND datname = %s"
    with pgbouncer(tmp_path, url, pool_mode="session") as pooled, psycopg.connect(url, autocommit=True) as direct:
        succeed("simulate", "--devices", "10", "--rows", "200", "--days", "14", "--database-url", pooled)
        succeed("archive", "--to", tmp_path / "archive", "--older-than", "0", "--database-url", pooled)
        eventually(lambda: direct.execute(locks, [direct.info.dbname]).rowcount == 0)
        assert direct.execute("SELECT FROM archive_files").rowcount
        assert summary("--by", "app", "--database-url", pooled)
