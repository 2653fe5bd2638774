"""The role as which Superset connects. It can read the schema `dashboards`, and neither change nor hold up a study.

Three things see to that, since PostgreSQL lets every role do some things that no REVOKE can forbid:

    withhold.sql                    takes away what PostgreSQL and its extensions give to every role
    inside/pingless_read_only.py    runs each statement in a read-only transaction that is rolled back
    `supervising`                   ends a session that is in the study's way
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from pingless.errors import PinglessError
from pingless.storage import advisory, timescaledb
from pingless.storage.database import Database

_WITHHOLD, _CHECK_ONE_QUERY, _END_OBSTRUCTING = (
    Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
    for name in ("withhold", "check_one_query", "end_obstructing")
)
_SETTINGS = {
    "default_transaction_read_only": "on",
    "search_path": "dashboards",
    "timezone": "UTC",
    "statement_timeout": "5min",
    # Compiling a chart's query takes longer than running it.
    "jit": "off",
}
# A sort that spills must not fill the study's disk. Only a superuser may set this.
_SUPERUSER_SETTINGS = {"temp_file_limit": "2GB"}
# Each of Superset's eight threads may hold two. The server's other connections are the study's.
_CONNECTION_LIMIT = 20
_SUPERVISE_EVERY_S = 2
# Before this version, any role could drop a week's records with `_timescaledb_functions.drop_chunk`.
_SAFE_TIMESCALEDB = "2.29.1"
_OPEN_TIMESCALEDB = """
    SELECT DISTINCT extversion FROM pg_extension AS e
    JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid
    JOIN pg_proc AS p ON classid = p.tableoid AND objid = p.oid
    WHERE extname = 'timescaledb' AND provolatile = 'v' AND pronamespace::regnamespace::text ~ '^_timescaledb'
        AND has_function_privilege('public', p.oid, 'EXECUTE')
"""


def create_reader(connection: psycopg.Connection[Any], password: str) -> str:
    """Creates or updates the read-only role, and returns its name. Each of a server's databases gets its own."""
    ((name, database),) = connection.execute(
        "SELECT 'pingless_reader_' || oid, datname FROM pg_database WHERE datname = current_database()"
    )
    try:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", advisory.DASHBOARD_VIEWS)
            connection.execute(_WITHHOLD)
            _refuse_open_timescaledb(connection)
            connection.execute(_CHECK_ONE_QUERY)
            _define(connection, name, database)
        _set_password(connection, name, password)
    except psycopg.errors.InsufficientPrivilege as error:
        raise PinglessError(
            f"cannot make the read-only role {name}: give this database user CREATEROLE, or use the one who made it"
        ) from error
    return str(name)


def _refuse_open_timescaledb(connection: psycopg.Connection[Any]) -> None:
    for (version,) in connection.execute(_OPEN_TIMESCALEDB):
        if timescaledb.as_numbers(version) < timescaledb.as_numbers(_SAFE_TIMESCALEDB):
            raise PinglessError(
                f"TimescaleDB {version} would let SQL Lab delete records, and this database user cannot forbid it: "
                f"update TimescaleDB to {_SAFE_TIMESCALEDB} or later, or connect as a superuser"
            )


def _define(connection: psycopg.Connection[Any], name: str, database: str) -> None:
    def run(statement: str, **values: Any) -> None:
        names = {"role": sql.Identifier(name), "database": sql.Identifier(database)}
        connection.execute(sql.SQL(statement).format(**names, **values))

    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [name]).rowcount:
        run("CREATE ROLE {role} LOGIN")
    run("ALTER ROLE {role} CONNECTION LIMIT {limit}", limit=_CONNECTION_LIMIT)
    run("ALTER ROLE {role} RESET ALL; ALTER ROLE {role} IN DATABASE {database} RESET ALL")
    ((is_superuser, is_member),) = connection.execute(
        "SELECT current_setting('is_superuser')::boolean, pg_has_role(%s, 'USAGE')", [name]
    )
    for setting, value in (_SETTINGS | _SUPERUSER_SETTINGS if is_superuser else _SETTINGS).items():
        run("ALTER ROLE {role} SET {setting} = {value}", setting=sql.Identifier(setting), value=value)
    if not is_member:
        # Only a member of a role may end its sessions.
        run("GRANT {role} TO CURRENT_USER")
    run("GRANT CONNECT ON DATABASE {database} TO {role}")
    run("GRANT USAGE ON SCHEMA dashboards TO {role}; GRANT SELECT ON ALL TABLES IN SCHEMA dashboards TO {role}")


def _set_password(connection: psycopg.Connection[Any], name: str, password: str) -> None:
    """Sets a role's password, hashed if the server allows that, so that it cannot reach the database's log."""
    statement = sql.SQL("ALTER ROLE {} PASSWORD {}")
    hashed = connection.pgconn.encrypt_password(password.encode(), name.encode()).decode()
    try:
        connection.execute(statement.format(sql.Identifier(name), hashed))
    except psycopg.Error as error:
        # Some hosted databases refuse a hash. Neon says that it "only supports being given plaintext passwords".
        if "plaintext" not in str(error):
            raise
        connection.execute(statement.format(sql.Identifier(name), password))


@contextmanager
def supervising(database: Database, reader: str) -> Iterator[None]:
    """Runs a thread that ends the reader's blocking sessions, and revokes rights that an extension's update adds."""
    stop = threading.Event()

    def supervise() -> None:
        while not stop.wait(_SUPERVISE_EVERY_S):
            # The database may be restarting.
            with suppress(PinglessError), database.connect() as connection:
                while not stop.is_set():
                    connection.execute(_END_OBSTRUCTING, [reader])
                    connection.execute(_WITHHOLD)
                    stop.wait(_SUPERVISE_EVERY_S)

    thread = threading.Thread(target=supervise, name="supervising", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_SUPERVISE_EVERY_S)
