"""Lists a study's imports, and takes one out again."""

from typing import NamedTuple

from pingless.deletion import tombstones
from pingless.deletion.finishing import purge_archive
from pingless.errors import PinglessError
from pingless.exchange import catalogue
from pingless.exchange.catalogue import Listed
from pingless.exchange.overlaps import settle
from pingless.storage.database import Database


class Undone(NamedTuple):
    measurements: int
    # Those that stay, since another file has them too, or the study had them before.
    shared_measurements: int


def list_imports(database: Database) -> list[Listed]:
    """Oldest first. It waits for an import that is running."""
    with database.connect() as connection, connection.transaction():
        catalogue.begin(connection)
        return catalogue.listed(connection)


def undo_import(database: Database, number: int) -> Undone:
    """Leaves the study as if the file had never been imported, or else changes nothing."""
    with database.connect() as connection, connection.transaction():
        catalogue.begin(connection)
        # From here on withdrawals wait, so none can miss a row on its way back from the archive.
        tombstones.delete_withdrawn(connection)
        if not (leaving := catalogue.numbered_import(connection, number)):
            raise PinglessError(f"there is no import {number}: see `pingless imports`")
        settled = settle(connection, catalogue.rows_by_day(connection, [leaving], None, []), [leaving])
        catalogue.finish(connection, [leaving], (), settled.sessions)
    purge_archive(database)
    return Undone(settled.removed, settled.shared)
