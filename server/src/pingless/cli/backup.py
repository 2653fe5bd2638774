"""`pingless backup` and `pingless restore`."""

from contextlib import suppress
from pathlib import Path

import click

from pingless.cli.archive import purge
from pingless.cli.ledger import ledger_option, synchronise
from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.errors import PinglessError

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@option("--output", "-o", type=_FILE, required=True, metavar="FILE", help="Where to write the backup.")
@ledger_option
@common_options
def backup(location: Location, output: Path, ledger: Path | None) -> None:
    """Copy the study, as it is at one instant, into a file. The server can go on running.

    The file has every volunteer's records and is not encrypted.
    """
    from pingless.storage import backup as backups

    with location.open() as database:
        kept = synchronise(database, ledger)
        if kept and output.exists() and output.samefile(kept):
            raise click.UsageError(f"{output} is the ledger of withdrawals: write the backup to another file")
        purge(database)
        with database.connect() as connection, working("Copying"):
            manifest = backups.write(connection, output)
    click.echo(f"Wrote {_contents(manifest.tables['devices'].rows, manifest.measurements)} to {output}.")
    if kept:
        click.echo(f"Restoring it will need the ledger of withdrawals as it is by then: {kept}", err=True)
    else:
        click.echo("Restoring it will need a ledger of withdrawals: give the server --ledger FILE.", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@option("--ledger", type=_FILE, metavar="FILE", help="The study's newest ledger of withdrawals.")
@click.option(
    "--without-ledger",
    is_flag=True,
    help="Restore although the ledger is lost or out of date. Devices that have withdrawn may come back.",
)
@click.option("--replace", is_flag=True, help="Delete what the database holds now. Its withdrawals stay in force.")
@option("--archive", metavar="PLACE", help="Where archived weeks go, if this database has no archive yet.")
@common_options
def restore(
    location: Location, file: Path, ledger: Path | None, without_ledger: bool, replace: bool, archive: str | None = None
) -> None:
    """Load a backup, less the devices that have withdrawn since. If anything fails, nothing changes."""
    from pingless.storage import backup as backups
    from pingless.storage import ledger as ledgers
    from pingless.storage.archive import default_url

    if ledger is None and not without_ledger:
        raise click.UsageError(
            "a backup may hold devices that have withdrawn since: give the ledger of withdrawals with --ledger FILE, "
            "or --without-ledger if it is lost"
        )
    usable = ledger and (ledger.exists() or not without_ledger)
    withdrawals = ledgers.read(ledger) if ledger and usable else ledgers.NONE
    with location.open() as database:
        try:
            with database.connect() as connection, working("Restoring"):
                place = archive or default_url(connection, database)
                restored = backups.restore(
                    connection, file, withdrawals, trust_ledger=without_ledger, replace=replace, archive_url=place
                )
            synchronise(database, None)
        except BaseException:
            with suppress(PinglessError):
                purge(database)
            raise
        purge(database)
    contents = _contents(restored.devices, restored.measurements)
    click.echo(f"Restored {contents} from {restored.taken_at:%Y-%m-%d %H:%M %Z}.")
    if restored.withdrawn_since:
        click.echo(f"Left out {counted(restored.withdrawn_since, 'device')} that withdrew after that.")


def _contents(devices: int, measurements: int) -> str:
    return f"{counted(devices, 'device')} and {counted(measurements, 'measurement')}"
