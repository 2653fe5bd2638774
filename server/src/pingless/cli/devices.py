"""`pingless devices` and `pingless delete`."""

import sys
from pathlib import Path

import click

from pingless.cli.deleting import finish, ledger_option
from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.cli.progress import working
from pingless.deletion import finishing
from pingless.storage import roster


@click.command()
@format_option
@common_options
def devices(location: Location, output_format: str) -> None:
    """List the devices, by the names that `export`, `set-aside` and `delete` use.

    `counts` is `yes`, or else the reason why a device does not count on its own towards findings and public figures.
    """
    with location.open() as database, database.connect() as connection, working("Counting"):
        rows = roster.list_devices(connection)
    write(output_format, roster.FACTS, roster.FIGURES, rows)
    if not rows:
        click.echo("The study has no devices yet.", err=True)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="DEVICE...")
@click.option("--source", metavar="SOURCE", help="Which one is meant, if several sources have a device of this name.")
@click.option("--yes", is_flag=True, help="Do not ask first. Needed without a terminal.")
@ledger_option
@common_options
def delete(location: Location, names: tuple[str, ...], source: str | None, yes: bool, ledger: Path | None) -> None:
    """Delete devices for good, as if they had withdrawn. `pingless devices` lists their names.

    No later upload or import brings them back, nor does a restore with the current ledger. If this is interrupted,
    run it again.
    """
    if not yes and not sys.stdin.isatty():
        raise click.UsageError("there is no terminal on which to ask: give --yes to delete for good")

    with location.open() as database:
        with database.connect() as connection:
            tombstones = roster.find(connection, names, source)
        if not yes:
            click.confirm(f"Delete {counted(len(tombstones), 'device')} for good?", abort=True, err=True)
        with working("Deleting"):
            deleted = finishing.delete(database, tombstones, ledger)
        finish(database, ledger)
    if deleted.devices:
        click.echo(f"Deleted {counted(deleted.devices, 'device')} and {counted(deleted.measurements, 'measurement')}.")
    if earlier := len(tombstones) - deleted.devices:
        click.echo(f"Finished deleting {counted(earlier, 'device')}, which an earlier try had begun.")
