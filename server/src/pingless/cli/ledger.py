"""`pingless ledger`, and the flag with which other commands keep the ledger."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted, visible
from pingless.cli.progress import working

if TYPE_CHECKING:
    from pingless.storage.database import Database

ledger_option = option(
    "--ledger",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Keep the ledger of withdrawals here, best on another disk. A spare is kept in ~/.local/state/pingless.",
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@common_options
def ledger(location: Location, file: Path) -> None:
    """Add withdrawals to FILE, and carry out any that only it has.

    Run it after putting a database back with tools of your own, before anyone reads it.
    """
    from pingless.storage import erasure, withdrawal

    with location.open() as database:
        with working("Comparing"):
            done = database.run(lambda connection: withdrawal.reconcile(connection, file, erasure.NOW))
        if done.restored:
            finish(database, None)
    listed = counted(done.tombstones, "withdrawal")
    click.echo(f"{visible(str(file))} lists {listed}, {done.restored:,} of them new to the database.")


def finish(database: "Database", ledger: Path | None) -> None:
    """Takes what has been deleted out of every file, and says what has to wait."""
    from pingless import deletion

    with working("Erasing from the study's files"):
        obstacle = deletion.finish(database, ledger)
    if obstacle:
        click.echo(
            f"Deleted rows cannot yet be erased from PostgreSQL's files, because {visible(obstacle)}. "
            "A running server or a later command will do it.",
            err=True,
        )
