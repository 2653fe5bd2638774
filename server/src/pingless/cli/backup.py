"""`pingless backup` and `pingless restore`."""

from pathlib import Path

import click
from click.core import ParameterSource

from pingless import backup as backups
from pingless.backup import restoring
from pingless.cli.deleting import finish, ledger_option, purge
from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted, visible
from pingless.cli.preparing import prepare_queries
from pingless.cli.progress import working
from pingless.deletion.finishing import sync_ledgers

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@option("--output", "-o", type=_FILE, metavar="FILE", help="Where to write the backup.")
@option(
    "--backups",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Or else add it to the daily backups in this folder, where it expires as they do.",
)
@click.option(
    "--if-due", is_flag=True, help="With --backups: take none if the folder has today's. A server runs this hourly."
)
@ledger_option
@common_options
def backup(location: Location, output: Path | None, folder: Path | None, if_due: bool, ledger: Path | None) -> None:
    """Copy the study, as it is at one instant, into a file. The server can go on running.

    The file has every volunteer's records and is not encrypted. One that you name with -o is yours to delete: neither
    a later withdrawal nor retention reaches it.
    """
    source_of = click.get_current_context().get_parameter_source
    if output and folder and source_of("output") != source_of("folder"):
        output, folder = (output, None) if source_of("output") == ParameterSource.COMMANDLINE else (None, folder)
    if output and not folder and not if_due:
        _back_up(location, output, ledger)
    elif folder and not output:
        _keep_daily(location, folder.expanduser(), if_due, ledger)
    else:
        raise click.UsageError("give either -o FILE or --backups FOLDER")


def _keep_daily(location: Location, folder: Path, if_due: bool, ledger: Path | None) -> None:
    with location.open() as database, working("Backing up"):
        sync_ledgers(database, ledger)
        done = backups.keep_daily(database, folder, only_if_due=if_due)
    click.echo(visible(f"Wrote {done.taken}.") if done.taken else "Today's backup has been taken already.")
    if done.redacted:
        click.echo(f"Took deleted rows out of {counted(done.redacted, 'backup')}.")


def _back_up(location: Location, output: Path, ledger: Path | None) -> None:
    with location.open() as database:
        kept = sync_ledgers(database, ledger)
        if kept and output.exists() and output.samefile(kept):
            raise click.UsageError(f"{output} is the ledger of withdrawals: write the backup to another file")
        with database.connect() as connection, working("Copying"):
            manifest = backups.write(connection, output, lambda: purge(database))
    click.echo(f"Wrote {_contents(manifest.tables['devices'].rows, manifest.measurements)} to {visible(str(output))}.")
    if kept:
        click.echo(f"Restoring it will need the ledger of withdrawals as it is by then: {visible(str(kept))}", err=True)
    else:
        click.echo(
            "Restoring it will need a ledger of withdrawals, best on another disk: give the server --ledger FILE.",
            err=True,
        )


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
    location: Location, file: Path, ledger: Path | None, without_ledger: bool, replace: bool, archive: str | None
) -> None:
    """Load a backup, less the devices that have withdrawn since. If anything fails, nothing changes."""
    with_ledger = restoring.read_ledger(file, ledger, may_be_lost=without_ledger)
    with location.open() as database:
        with working("Restoring"):
            restored, expired = restoring.restore(
                database, file, with_ledger, trust_ledger=without_ledger, replace=replace, archive_url=archive
            )
        finish(database, None)
        prepare_queries(database)
    contents = _contents(restored.devices, restored.measurements)
    click.echo(f"Restored {contents} from {restored.taken_at:%Y-%m-%d %H:%M %Z}.")
    if restored.withdrawn_since:
        click.echo(f"Left out {counted(restored.withdrawn_since, 'device')} that withdrew after that.")
    if expired:
        click.echo(f"Deleted {counted(expired, 'measurement')} of those, as past retention.")
    if restored.is_closed:
        click.echo("The invitation codes have changed since, so nobody can join until you apply the study's settings.")
    if restored.lost_months:
        click.echo(f"Published since, and not to be published again: {', '.join(restored.lost_months)}.")


def _contents(devices: int, measurements: int) -> str:
    return f"{counted(devices, 'device')} and {counted(measurements, 'measurement')}"
