"""`pingless ledger`."""

from pathlib import Path

import click

from pingless.cli.deleting import finish
from pingless.cli.options import Location, common_options
from pingless.cli.output import counted, visible
from pingless.cli.progress import working
from pingless.deletion import erasure, withdrawal


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@common_options
def ledger(location: Location, file: Path) -> None:
    """Add withdrawals to FILE, and carry out any that only it has.

    Run it after putting a database back with tools of your own, before anyone reads it.
    """
    with location.open() as database:
        with working("Comparing"):
            done = database.run(lambda connection: withdrawal.reconcile(connection, file, erasure.NOW))
        if done.restored:
            finish(database, None)
    listed = counted(done.tombstones, "withdrawal")
    click.echo(f"{visible(str(file))} lists {listed}, {done.restored:,} of them new to the database.")
