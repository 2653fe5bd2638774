"""Keeps a database's TimescaleDB at the version that its server has.

A new image or package brings a new library, but each database goes on using its old one until it is told not to.
"""

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import psycopg

from pingless.errors import PinglessError, first_line

Connect = Callable[[], AbstractContextManager[psycopg.Connection[Any]]]

_UPDATE = "ALTER EXTENSION timescaledb UPDATE"
_VERSIONS_IF_OURS = """
    SELECT extversion, default_version FROM pg_extension JOIN pg_available_extensions ON name = extname
    WHERE extname = 'timescaledb' AND pg_has_role(extowner, 'USAGE') AND NOT pg_is_in_recovery()
"""


def as_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def needs_update(connection: psycopg.Connection[Any]) -> bool:
    """Whether a newer TimescaleDB is installed, and this user may update the database to it."""
    try:
        versions = connection.execute(_VERSIONS_IF_OURS).fetchall()
    except psycopg.errors.UndefinedFile:
        # The server no longer has the old library, so no statement but the update can run.
        return True
    return any(as_numbers(installed) < as_numbers(offered) for installed, offered in versions)


def update(connect: Connect) -> None:
    """Updates the extension. A failure changes nothing, so it is an error only if the old version cannot be used."""
    with connect() as connection:
        try:
            # It must be a session's first statement, since any other loads the old library.
            connection.execute(_UPDATE)
            return
        except psycopg.Error as error:
            problem = f"cannot update TimescaleDB: {first_line(error)}"
    advice = f"Run `{_UPDATE}` as the first statement of a superuser's direct connection"
    with connect() as connection:
        try:
            connection.execute("SELECT FROM pg_extension")
        except psycopg.errors.UndefinedFile as error:
            raise PinglessError(f"{problem}, and the server lacks the version in use. {advice}") from error
        # Another command may have been quicker.
        if needs_update(connection):
            print(f"Going on with the old version: {problem}. {advice}", file=sys.stderr)
