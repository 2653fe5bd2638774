"""`pingless archive`."""

from contextlib import suppress

import click

from pingless.archive import ARCHIVE_AFTER_DAYS
from pingless.archive.checking import check
from pingless.archive.moving import move
from pingless.cli.deleting import purge
from pingless.cli.options import DAYS, Location, common_options, option
from pingless.cli.output import counted, visible
from pingless.cli.progress import working
from pingless.errors import PinglessError
from pingless.storage.database import Database


@click.command()
@option(
    "--to",
    metavar="PLACE",
    help="An empty folder, or a URL such as s3://BUCKET/FOLDER. It is remembered. By default, in the --data folder.",
)
@option(
    "--older-than",
    type=DAYS,
    default=ARCHIVE_AFTER_DAYS,
    metavar="DAYS",
    help="Move the weeks that ended this long ago.",
)
@click.option("--check", is_flag=True, help="Move nothing, and verify every file's checksum.")
@click.option("--purge", "only_purge", is_flag=True, help="Move nothing, and finish taking deleted rows out.")
@common_options
def archive(location: Location, to: str | None, older_than: int, check: bool, only_purge: bool) -> None:
    """Move closed weeks out of the database, into Parquet files.

    They stay part of the study: every figure covers them, and withdrawal, retention and backups reach them.
    """
    if to == "" or [check, only_purge].count(True) > (0 if to else 1):
        raise click.UsageError("give one of --to PLACE, --check and --purge")
    with location.open(finishing=not only_purge) as database:
        if check:
            _check(database)
        elif only_purge:
            click.echo(f"Took deleted rows out of {counted(purge(database), 'file')}.")
        else:
            _move(database, to, older_than)


def _move(database: Database, to: str | None, days: int) -> None:
    with working("Archiving") as progress:
        moved = move(database, days, to, progress)
    if moved.old_copy:
        click.echo(visible(f"The archive is now in {moved.place}. Delete {moved.old_copy}: no withdrawal reaches it."))
    if moved.chunks:
        what = f"{counted(moved.measurements, 'measurement')} of {counted(moved.chunks, 'week')}"
        click.echo(visible(f"Moved {what} to {moved.place}, where they take {moved.bytes / 1e6:,.1f} MB."))
    elif not moved.busy:
        click.echo(f"Nothing to move: no week in the database ended {counted(days, 'day')} ago or more.")
    if moved.busy:
        raise PinglessError(f"rows kept arriving for {counted(moved.busy, 'week')}, still in the database: try later")


def _check(database: Database) -> None:
    # The check names each file for which this fails.
    with suppress(PinglessError):
        purge(database)
    with working("Checking"):
        checked = check(database)
    for problem in checked.problems:
        click.echo(visible(problem))
    if checked.problems:
        raise PinglessError(f"the archive in {checked.place} has {counted(len(checked.problems), 'problem')}")
    click.echo(visible(f"The archive in {checked.place} is whole: {counted(checked.files, 'file')}."))
