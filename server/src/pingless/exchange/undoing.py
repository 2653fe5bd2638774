"""Lists a study's imports, and takes one out again."""

from typing import NamedTuple

from pingless.deletion import tombstones
from pingless.deletion.finishing import purge_files
from pingless.errors import PinglessError
from pingless.exchange import catalogue
from pingless.exchange.catalogue import Listed
from pingless.exchange.overlaps import deduplicate
from pingless.storage.database import Database


class Undone(NamedTuple):
    measurements: int
    # The measurements that stay, since another file has them too, or the study had them before.
    shared_measurements: int


def list_imports(database: Database) -> list[Listed]:
    """Lists the imports, oldest first. It waits for an import that is running."""
    with database.connect() as connection, connection.transaction():
        catalogue.begin(connection)
        return catalogue.listed(connection)


def undo_import(database: Database, number: int) -> Undone:
    """Removes an import atomically, leaving the study as if the file had never been imported."""
    with database.connect() as connection, connection.transaction():
        catalogue.begin(connection)
        # This also makes withdrawals wait, so that none misses a row that is being moved back from the archive.
        tombstones.delete_withdrawn(connection)
        if not (leaving := catalogue.numbered_import(connection, number)):
            raise PinglessError(f"there is no import {number}: see `pingless imports`")
        outcome = deduplicate(connection, catalogue.rows_by_day(connection, [leaving], None, []), [leaving])
        catalogue.finish(connection, [leaving], None, (), outcome.sessions)
    purge_files(database)
    return Undone(outcome.removed, outcome.shared)
