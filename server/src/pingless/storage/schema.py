"""Keeps a database's tables at this release's version. A migration is one numbered SQL file in `migrations`."""

from pathlib import Path
from typing import Any

import psycopg

from pingless.errors import PinglessError, first_line
from pingless.storage import advisory, public_suffixes

MIGRATIONS = {path.name[:4]: path for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))}
_NEWEST = max(MIGRATIONS)


def bring_up_to_date(connection: psycopg.Connection[Any]) -> None:
    """Applies the missing migrations in one transaction. When none is missing it only reads."""
    if _version(connection) == _NEWEST:
        return
    advisory.lock(connection, advisory.MIGRATION, wait=True)
    # The lock ends with the connection if anything below fails.
    if (version := _version(connection)) != _NEWEST:
        _check_server(connection)
        _upgrade(connection, version)
    connection.execute("SELECT pg_advisory_unlock(%s, %s)", advisory.MIGRATION)


def _version(connection: psycopg.Connection[Any]) -> str:
    """The number of the last migration that was applied, or an empty string."""
    if connection.execute("SELECT to_regclass('pingless_version')").fetchone() == (None,):
        return ""
    version: str = (connection.execute("SELECT version_num FROM pingless_version").fetchone() or [""])[0]
    if version and version not in MIGRATIONS:
        raise PinglessError(
            f"the database (version {version}) is newer than this program (version {_NEWEST}): upgrade Pingless"
        )
    return version


def _check_server(connection: psycopg.Connection[Any]) -> None:
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise PinglessError("the database's encoding is not UTF8: create one with ENCODING 'UTF8'")
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
    except psycopg.Error as error:
        raise PinglessError(
            f"the database has no TimescaleDB, and adding it failed: {first_line(error)}. "
            "Install it and name it in shared_preload_libraries, or use --data"
        ) from error


def _upgrade(connection: psycopg.Connection[Any], version: str) -> None:
    try:
        with connection.transaction():
            connection.execute("CREATE TABLE IF NOT EXISTS pingless_version (version_num varchar(32) PRIMARY KEY)")
            for number, file in MIGRATIONS.items():
                if number > version:
                    connection.execute(file.read_bytes())
            connection.execute("DELETE FROM pingless_version")
            connection.execute("INSERT INTO pingless_version VALUES (%s)", [_NEWEST])
            public_suffixes.refresh(connection)
    except psycopg.Error as error:
        raise PinglessError(f"cannot create or upgrade the tables: {first_line(error)}") from error
