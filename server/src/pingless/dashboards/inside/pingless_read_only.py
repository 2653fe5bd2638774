"""Runs each statement on the study in a read-only transaction of its own, and rolls that back.

Any role may leave read-only mode, change its own password and settings, and NOTIFY. Superset's check for such
statements rests on its own parser, which lets COMMIT through. This runs in Superset's own Python.
"""

import re
from typing import Any

import psycopg2
from psycopg2 import extensions

# Superset begins each session with this.
_CHOOSING_SCHEMA = re.compile(r'set search_path = "[^"]*"')
# A rollback undoes neither a crash nor a write to the WAL, and only a superuser can withhold the functions that cause
# them. So they may not be named, nor may the ways to spell a name in escapes or to put one together.
_UNNAMEABLE = re.compile(
    r'_timescaledb_|\b(pg_logical_emit_message|ts_stat|ts_rewrite|query_to_xml\w*)\b|\bu&"', re.IGNORECASE
)


class _Cursor(extensions.cursor):  # type: ignore[misc]
    def execute(self, query: str, parameters: Any = None) -> None:
        connection = self.connection
        statement = self.mogrify(query, parameters).decode(extensions.encodings[connection.encoding])
        if named := _UNNAMEABLE.search(statement):
            raise psycopg2.ProgrammingError(f"The study is read-only here: a query may not hold {named[0]}")
        try:
            # psycopg2 would run several statements at once, and one of them could end the transaction.
            if ";" in statement:
                super().execute("SELECT dashboards.check_one_query(%s)", [statement])
            super().execute(statement)
            if _CHOOSING_SCHEMA.fullmatch(statement):
                connection.commit()
            elif self.description is None:
                # A SET would otherwise seem to have worked.
                raise psycopg2.ProgrammingError("The study is read-only here: only a query can be run")
        finally:
            if not connection.closed:
                connection.rollback()


class _Connection(extensions.connection):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.readonly = True
        self.cursor_factory = _Cursor


def is_reader(url: Any) -> bool:
    return bool((url.username or "").startswith("pingless_reader_"))


def only_reading(url: Any, options: dict[str, Any], *_: object) -> tuple[Any, dict[str, Any]]:
    """Makes the study's connections read-only, as DB_CONNECTION_MUTATOR. An admin's own databases are left alone."""
    if is_reader(url):
        options["connect_args"]["connection_factory"] = _Connection
    return url, options
