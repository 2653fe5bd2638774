"""What the commands that delete share: the ledger's flag, and the steps that follow a deletion."""

from pathlib import Path

import click

from pingless.cli.options import option
from pingless.cli.output import visible
from pingless.cli.progress import working
from pingless.deletion import finishing
from pingless.incidents import store as incidents
from pingless.storage.database import Database

ledger_option = option(
    "--ledger",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Keep the ledger of withdrawals here, best on another disk. A spare is kept in ~/.local/state/pingless.",
)


def finish(database: Database, ledger: Path | None) -> None:
    """Takes what has been deleted out of every file and every incident, and says what has to wait."""
    with working("Erasing from the study's files"):
        obstacle = finishing.finish(database, ledger)
    if obstacle:
        click.echo(
            f"Deleted rows cannot yet be erased from PostgreSQL's files, because {visible(obstacle)}. "
            "A running server or a later command will do it.",
            err=True,
        )
    if database.run(incidents.has_findings):
        # It brings pandas and SciPy, which most deletions can do without.
        from pingless.incidents.refresh import refresh

        with working("Revising the incidents"):
            refresh(database, only_known=True)


def purge(database: Database) -> int:
    """Takes what has been deleted out of the copies by column and the archive's files."""
    with working("Rewriting the files that hold deleted rows"):
        return finishing.purge_files(database)
