"""`pingless rollup`."""

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.rollups.refresh import refresh


@click.command()
@option("--no-wait", is_flag=True, help="Do nothing if another process is at it.")
@click.option("--all", "everything", is_flag=True, help="Also the large periods, which otherwise follow nightly.")
@common_options
def rollup(location: Location, no_wait: bool, everything: bool) -> None:
    """Bring what the dashboards read up to date now.

    Once that has been done, `serve` and `dashboards` keep it so by themselves.
    """
    with location.open() as database, working("Rolling up") as progress:
        refreshed = refresh(database, wait=not no_wait, everything=everything, progress=progress)
    click.echo(f"Rolled up {counted(refreshed.devices, 'device')}.")
    if refreshed.waiting:
        click.echo(f"These large periods follow after midnight UTC, or now with --all: {', '.join(refreshed.waiting)}.")
