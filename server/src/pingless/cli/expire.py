"""`pingless expire`."""

import click

from pingless import backup
from pingless.cli.deleting import finish
from pingless.cli.options import Location, common_options
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.deletion import retention
from pingless.errors import PinglessError
from pingless.service import rollup_keeper
from pingless.storage import terms


@click.command()
@common_options
def expire(location: Location) -> None:
    """Delete the records that are past the study's retention, and its expired daily backups.

    A running server does this every hour. Run it daily once the server has been shut down.
    """
    with location.open() as database:
        days = database.run(terms.current_terms).retention_days
        with working("Deleting"):
            expired = database.run(lambda connection: retention.expire(connection, days))
        with database.connect() as connection:
            if backups := backup.expire_daily(connection):
                click.echo(f"Deleted {counted(backups, 'expired backup')}.")
        # Before erasing, since this deletes the expired records' medians.
        with working("Rolling up"):
            rollup_keeper.refresh_if_behind(database)
        finish(database, None)
    if expired is None:
        raise PinglessError("a server or another command is applying retention right now")
    deleted = f"Deleted {counted(expired.measurements, 'measurement')}"
    if expired.before:
        click.echo(f"{deleted} from before {expired.before:%Y-%m-%d %H:%M %Z}.")
    elif expired.measurements:
        click.echo(f"{deleted} of volunteers who agreed to an earlier, limited retention.")
    else:
        click.echo("The study sets no retention, so nothing expires.")
