"""`pingless rollup`."""

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.rollups.refresh import refresh


@click.command()
@option("--no-wait", is_flag=True, help="Do nothing if another process is at it.")
@common_options
def rollup(location: Location, no_wait: bool) -> None:
    """Bring what the dashboards read up to date now.

    Once that has been done, `serve` and `dashboards` keep it so by themselves.
    """
    with location.open() as database, working("Rolling up"):
        devices = refresh(database, wait=not no_wait)
    click.echo(f"Rolled up {counted(devices, 'device')}.")
