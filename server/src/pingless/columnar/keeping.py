"""Decides when the copies are worth bringing up to date."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import psycopg

from pingless.columnar import weeks
from pingless.errors import PinglessError
from pingless.storage.database import Database
from pingless.storage.reading import at_one_instant

# A server or an import copies the new rows once there are this many, which take a query some 30 ms to read.
USUAL_LAG_ROWS = 20_000
# A query that finds this many copies them first. It then takes about twice as long, and later ones far less.
LONG_LAG_ROWS = 250_000
_NEEDS_PURGING = "SELECT FROM copied_weeks JOIN changed_days USING (chunk) LIMIT 1"
_MAY_WRITE = """
    SELECT WHERE current_setting('transaction_read_only') = 'off' AND has_table_privilege('column_copies', 'INSERT')
"""


def lags(connection: psycopg.Connection[Any], some: Iterable[weeks.Week], rows: int) -> bool:
    """Whether at least so many of the weeks' rows have no copy. The connection comes from `at_one_instant`."""
    return weeks.count_uncopied(connection, some, rows) == rows


def is_behind(database: Database) -> bool:
    with at_one_instant(database) as connection:
        return lags(connection, weeks.weeks(connection), USUAL_LAG_ROWS)


def catch_up(database: Database, progress: Callable[[str], None] = lambda _: None) -> None:
    """Copies the new rows if there are enough of them. Figures are the same without, so a failure is no error."""
    with suppress(PinglessError):
        if is_behind(database) and _finds(database, _MAY_WRITE):
            from pingless.columnar.copying import refresh

            refresh(database, progress)


def purge(database: Database) -> None:
    """Takes deleted rows out of the copies. If that fails, as on a full disk, it drops the copies that have some."""
    if not (_finds(database, _NEEDS_PURGING) and _finds(database, _MAY_WRITE)):
        return

    from pingless.columnar.copying import refresh

    try:
        refresh(database, purging=True)
    except PinglessError:
        with database.connect() as connection:
            connection.execute(weeks.DROP_OUTDATED)


def _finds(database: Database, query: str) -> bool:
    with database.connect() as connection:
        return bool(connection.execute(query).rowcount)
