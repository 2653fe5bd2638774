"""The step that follows a command that has added many rows."""

from pingless.cli.progress import working
from pingless.columnar import keeping
from pingless.storage.database import Database


def prepare_queries(database: Database) -> None:
    with working("Copying the new rows by column, to make queries fast") as progress:
        keeping.catch_up(database, progress)
