"""`pingless ledger`, and the flag with which other commands keep the ledger."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pingless.cli.archive import purge
from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted, visible
from pingless.cli.progress import working

if TYPE_CHECKING:
    from pingless.storage.database import Database

ledger_option = option(
    "--ledger",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Keep the ledger of withdrawals here, best on another disk (by default in the --data folder).",
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@common_options
def ledger(location: Location, file: Path) -> None:
    """Add withdrawals to FILE, and carry out any that only it has.

    Run it after putting a database back with tools of your own, before anyone reads it.
    """
    from pingless.storage.ledger import reconcile

    with location.open() as database:
        with working("Comparing"):
            done = database.run(lambda connection: reconcile(connection, file))
        purge(database)
    listed = counted(done.tombstones, "withdrawal")
    click.echo(f"{visible(str(file))} lists {listed}, {done.restored:,} of them new to the database.")


def synchronise(database: "Database", given: Path | None) -> Path | None:
    """Brings the database and its ledger level. Returns the ledger, if it has one."""
    from pingless.storage.ledger import locate, reconcile

    path = locate(database, given)
    if path is not None:
        database.run(lambda connection: reconcile(connection, path))
    return path
