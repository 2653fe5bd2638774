"""The role as which Superset connects, tried from its own connection to a real PostgreSQL."""

import itertools
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest
from commands import eventually, fail, succeed, summary
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pingless.dashboards import reader as reader_module
from pingless.dashboards.reader import create_reader, supervising
from pingless.dashboards.views import create_views
from pingless.installer.postgres import install
from pingless.storage import advisory
from pingless.storage.database import Database, open_database

PASSWORD = "0123456789abcdef"
ROWS = """
    INSERT INTO devices (source, name) VALUES ('import', 'one');
    INSERT INTO measurements (time, device_id, app, kind, outcome, rtt_ms)
    SELECT now() - days * interval '1 day', id, 'shop', 'tcp', 'ok', 20 FROM devices, generate_series(0, 20) AS days
"""
# A function that takes `internal` cannot be called from SQL.
EXECUTABLE = """
    SELECT proname, format('%I.%I', nspname, proname), prokind, proargtypes::regtype[]::text[]
    FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = pronamespace
    WHERE has_function_privilege(p.oid, 'EXECUTE') AND NOT 'internal'::regtype = ANY(proargtypes)
"""
LEFT_A_MARK = """
    SELECT pg_current_xact_id_if_assigned() IS NOT NULL OR EXISTS (
        SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype <> 'virtualxid' AND mode <> 'AccessShareLock'
    )
"""
ARGUMENTS = {
    **{name: f"1::{name}" for name in ("smallint", "integer", "bigint", "numeric")},
    **{name: f"0::{name}" for name in ("real", "double precision")},
    **{name: f"'measurements'::{name}" for name in ("text", "name", "bytea", "character varying")},
    **{name: f"now()::{name}" for name in ("date", "timestamp with time zone", "timestamp without time zone")},
    **{name: f"'{{}}'::{name}" for name in ("json", "jsonb", "text[]")},
    **dict.fromkeys(('"any"', "anyelement", "anynonarray", "anycompatible"), "now()"),
    **dict.fromkeys(("anyarray", "anycompatiblearray"), "ARRAY[now()]"),
    "boolean": "true",
    "interval": "interval '0'",
}
_numbers = itertools.count()


def connect(url, **changes):
    return psycopg.connect(make_conninfo(url, **changes), autocommit=True)


def make_reader(url):
    with connect(url) as connection:
        create_views(connection)
        return create_reader(connection, PASSWORD)


def chunks(owner):
    return [name for (name,) in owner.execute("SELECT show_chunks('measurements')::text")]


@contextmanager
def writing_as(url, role):
    """Any role may leave read-only mode."""
    with connect(url, user=role) as connection:
        connection.execute("SET default_transaction_read_only = off")
        yield connection


@pytest.fixture
def owner(new_study):
    with connect(new_study) as connection:
        connection.execute(ROWS)
        yield connection


@pytest.fixture
def role(new_study, owner):
    return make_reader(new_study)


@pytest.fixture
def reader(new_study, role):
    with writing_as(new_study, role) as connection:
        yield connection


@pytest.fixture
def managed(db, new_database):
    """A study whose user is no superuser, as at a hosting company, and the URL of that company's administrator."""
    user = f"customer_{next(_numbers)}"
    db.execute(f"CREATE ROLE {user} LOGIN CREATEROLE")
    administrator = new_database(f"OWNER {user}")
    with open_database(url=make_conninfo(administrator, user=user)) as database:
        return database.conninfo, administrator


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(reader_module, "_SUPERVISE_EVERY_S", 0.05)
    patience = reader_module._END_OBSTRUCTING.replace("'5 seconds'", "'1.5 seconds'")
    monkeypatch.setattr(reader_module, "_END_OBSTRUCTING", patience)


def close_timescaledb(administrator):
    with connect(administrator) as connection:
        for (schema,) in connection.execute("SELECT nspname FROM pg_namespace WHERE nspname ~ '^_timescaledb'"):
            connection.execute(f"REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA {schema} FROM PUBLIC")


def call_everything(connection, tables, only=None):
    """Calls each function that the role may. Returns how many calls ran, and the functions that wrote or locked."""
    ran, marked, notified = 0, set(), []
    connection.add_notify_handler(notified.append)
    connection.execute("LISTEN measurements")
    for name, qualified, kind, types in connection.execute(EXECUTABLE).fetchall():
        if only and name not in only:
            continue
        calls = set()
        for table in tables:
            known = ARGUMENTS | {"regclass": f"'{table}'::regclass", "oid": f"'{table}'::regclass::oid"}
            calls.add(f"{qualified}({', '.join(known.get(each, f'NULL::{each}') for each in types)})")
        for call in calls:
            with suppress(psycopg.DatabaseError), connection.transaction():
                connection.pgconn.exec_(f"{'CALL' if kind == 'p' else 'SELECT'} {call}".encode())
                if connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS:
                    ran += 1
                    if connection.execute(LEFT_A_MARK).fetchone()[0]:
                        marked.add(name)
            assert not connection.closed, call
            if notified:
                marked.add(name)
                notified.clear()
    return ran, marked


def test_no_function_that_it_may_execute_writes_or_locks(owner, reader):
    before = chunks(owner)
    ran, marked = call_everything(reader, [before[0], "public.measurements"])
    assert ran > 2000
    # These take a transaction's number, and store nothing under it.
    assert marked == {"txid_current", "pg_current_xact_id"}
    assert (chunks(owner), reader.execute("SELECT count(*) FROM attempts").fetchone()) == (before, (21,))


@pytest.mark.parametrize("name", ["drop_chunk", "lo_creat", "pg_advisory_lock", "pg_notify", "pg_logical_emit_message"])
def test_that_search_finds_what_a_plain_role_may_do(new_study, owner, name):
    owner.execute(f"CREATE ROLE plain_{name} LOGIN")
    with writing_as(new_study, f"plain_{name}") as plain:
        assert call_everything(plain, chunks(owner)[:1], only={name})[1] == {name}


def test_it_can_create_nothing_and_reach_no_table_or_session_of_the_study(new_study, owner):
    owner.execute("GRANT CREATE ON SCHEMA public TO PUBLIC")
    with writing_as(new_study, make_reader(new_study)) as reader:
        for statement in (
            "CREATE TEMPORARY TABLE filler (x int)",
            "CREATE TABLE public.filler (x int)",
            "CREATE TABLE dashboards.filler (x int)",
            "CREATE SCHEMA filler",
            "DELETE FROM choices",
            "BEGIN; LOCK attempts IN SHARE MODE",
            "SELECT FROM attempts LIMIT 1; SELECT FROM choices FOR UPDATE",
            f"SELECT pg_terminate_backend({owner.info.backend_pid})",
            f"SELECT pg_cancel_backend({owner.info.backend_pid})",
            "SET temp_file_limit = -1",
            "ALTER ROLE CURRENT_USER CONNECTION LIMIT -1",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
            reader.rollback()
        tables = "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND has_table_privilege(oid, %s)"
        assert reader.execute(tables, ["INSERT, UPDATE, DELETE, TRUNCATE"]).fetchall() == [("pg_settings",)]
        assert reader.execute(f"{tables} AND relnamespace = 'public'::regnamespace", ["SELECT"]).fetchall() == []


def test_it_can_still_ask_what_a_researcher_would(reader):
    weeks = "SELECT public.time_bucket('7 days', time), public.last(rtt_ms, time) FROM attempts GROUP BY 1"
    assert {last for _, last in reader.execute(weeks)} == {20}
    assert reader.execute("SELECT party(app, 'shop.example') FROM attempts ORDER BY random() LIMIT 2").rowcount == 2


def test_the_next_start_puts_back_its_password_and_settings(new_study, owner, role, reader):
    stored = "SELECT rolpassword FROM pg_authid WHERE rolname = %s"
    reader.execute("ALTER ROLE CURRENT_USER PASSWORD NULL; ALTER ROLE CURRENT_USER SET work_mem = '1TB'")
    reader.execute(f"ALTER ROLE CURRENT_USER IN DATABASE {reader.info.dbname} SET statement_timeout = 0")
    make_reader(new_study)
    with connect(new_study, user=role) as again:
        settings = again.execute("SELECT current_setting('work_mem'), current_setting('statement_timeout')")
        assert settings.fetchone() == ("64MB", "5min")
    assert owner.execute(stored, [role]).fetchone()[0].startswith("SCRAM-SHA-256$")


def test_other_roles_keep_what_they_had(new_study, owner):
    owner.execute("CREATE ROLE writer LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO writer")
    owner.execute("CREATE ROLE of_another_database")
    make_reader(new_study)
    with connect(new_study, user="writer") as writer:
        writer.execute("SELECT pg_advisory_xact_lock(1); CREATE TEMPORARY TABLE scratch (x int)")
    owner.execute("DROP ROLE of_another_database")
    owner.execute("CREATE ROLE newcomer LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO newcomer")
    assert summary("--by", "app", "--database-url", make_conninfo(new_study, user="newcomer"))[0]["attempts"] == 21


def test_a_function_that_is_added_later_is_withheld_too(new_study, owner, role, reader, eager):
    owner.execute("CREATE FUNCTION _timescaledb_functions.added() RETURNS int STABLE RETURN 1")
    owner.execute("CREATE FUNCTION public.added() RETURNS void SECURITY DEFINER BEGIN ATOMIC DELETE FROM devices; END")
    allowed = "SELECT FROM pg_proc WHERE proname = 'added' AND has_function_privilege(oid, 'EXECUTE')"
    assert reader.execute(allowed).rowcount == 2
    with supervising(Database(new_study), role):
        eventually(lambda: reader.execute(allowed).rowcount == 0)


def test_a_query_gives_way_to_the_study_and_is_otherwise_left_alone(new_study, owner, role, reader, eager):
    with supervising(Database(new_study), role), connect(new_study, user=role) as bystander:
        reader.execute("BEGIN; SELECT count(*) FROM attempts")
        bystander.execute("BEGIN; SELECT count(*) FROM choices")
        # As retention, erasure and the archive do, so that nobody queues behind them for long.
        owner.execute("SET lock_timeout = '1s'")

        def drop_old_weeks():
            with suppress(psycopg.errors.LockNotAvailable):
                return owner.execute("SELECT drop_chunks('measurements', older_than => interval '7 days')").rowcount

        eventually(drop_old_weeks)
        assert bystander.execute("SELECT 1").fetchone() == (1,)
    with pytest.raises(psycopg.OperationalError):
        reader.execute("SELECT 1")


def test_a_user_who_cannot_close_an_old_timescaledb_is_refused(managed, db, tmp_path):
    url, _ = managed
    line = fail("dashboards", "--database-url", url, "--state", tmp_path, "--http", "127.0.0.1:0")
    assert "update TimescaleDB to 2.29.1 or later, or connect as a superuser" in line
    made = "SELECT FROM pg_roles, pg_database AS d WHERE rolname = 'pingless_reader_' || d.oid AND datname = %s"
    assert db.execute(made, [conninfo_to_dict(url)["dbname"]]).rowcount == 0


def test_a_lock_that_cannot_be_withheld_ends_its_session(managed, eager):
    url, administrator = managed
    close_timescaledb(administrator)
    role = make_reader(url)
    with connect(url, user=role) as reader, connect(url) as owner:
        reader.execute("SELECT pg_advisory_lock(%s, %s)", advisory.RETENTION)
        with supervising(Database(url), role):
            eventually(lambda: owner.execute("SELECT pg_try_advisory_lock(%s, %s)", advisory.RETENTION).fetchone()[0])


def test_a_study_goes_on_under_its_own_user_after_a_superuser_has_run_the_dashboards(managed):
    url, administrator = managed
    make_reader(administrator)
    succeed("simulate", "--devices", "20", "--rows", "500", "--days", "14", "--database-url", url)
    with connect(url) as owner:
        owner.execute("SELECT pg_advisory_lock(1); CREATE TEMPORARY TABLE scratch (x int)")
        assert owner.execute("SELECT drop_chunks('measurements', older_than => now() + interval '8 days')").rowcount


REFUSING_HASHES = """
    #include "postgres.h"
    #include "commands/user.h"
    #include "fmgr.h"
    PG_MODULE_MAGIC;
    static void check(const char *role, const char *password, PasswordType type, Datum until, bool is_forever) {
        if (type != PASSWORD_TYPE_PLAINTEXT) elog(ERROR, "Neon only supports being given plaintext passwords");
    }
    void _PG_init(void) { check_password_hook = check; }
"""


def test_a_server_that_refuses_hashed_passwords_gets_a_plain_one(new_study, owner, tmp_path):
    headers = install() / "include"
    compiling = ["cc", "-shared", "-fPIC", f"-I{headers}/server", f"-I{headers}", "-xc", "-", "-o", tmp_path / "a.so"]
    subprocess.run(compiling, input=REFUSING_HASHES, text=True, check=True)
    owner.execute(f"LOAD '{tmp_path}/a.so'")
    create_views(owner)
    role = create_reader(owner, PASSWORD)
    assert owner.execute("SELECT FROM pg_authid WHERE rolname = %s AND rolpassword IS NOT NULL", [role]).rowcount
