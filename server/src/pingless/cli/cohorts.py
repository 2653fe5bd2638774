"""`pingless cohorts` and `pingless set-aside`."""

from datetime import datetime

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.cli.progress import working
from pingless.cli.study_options import period_options
from pingless.corrections import setting_aside
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.cohorts import Cohort, suspect_cohorts

_FIRST_FIGURE = Cohort._fields.index("devices")


@click.command()
@period_options
@format_option
@common_options
def cohorts(location: Location, since: datetime | None, until: datetime | None, output_format: str) -> None:
    """List groups of devices that may be made up: they joined together, and are more alike than people's phones are.

    app_overlap is the share of the other devices that also use a device's app. time_spread is how much the devices'
    median times differ, as a share of the median. A class that was told to run one program looks the same, so judge
    before you use `pingless set-aside`.
    """
    with location.open() as database, Study.of(database) as study, working("Comparing"):
        found = suspect_cohorts(study, Filter(None, since, until))
    write(output_format, Cohort._fields[:_FIRST_FIGURE], Cohort._fields[_FIRST_FIGURE:], found)
    if not found:
        click.echo("No cohort looks suspect.", err=True)


@click.command("set-aside")
@click.argument("names", nargs=-1, metavar="[DEVICE]...")
@click.option("--source", metavar="SOURCE", help="Which one is meant, if several sources have a device of this name.")
@click.option("--cohort", multiple=True, metavar="NAME", help="The present members of a cohort. Repeatable.")
@click.option("--invitation", multiple=True, metavar="CODE", help="All who join with this code, later too. Repeatable.")
@click.option("--undo", is_flag=True, help="Let them count again.")
@common_options
def set_aside(
    location: Location,
    names: tuple[str, ...],
    source: str | None,
    cohort: tuple[str, ...],
    invitation: tuple[str, ...],
    undo: bool,
) -> None:
    """Keep devices out of findings, incidents, dashboards, reports and the months that you publish from now on.

    Nothing is deleted. They go on uploading, and `pingless summary` still shows their records.
    """
    if not (names or cohort or invitation):
        raise click.UsageError("name a device, a --cohort or an --invitation")
    with location.open() as database, working("Setting aside"):
        changed, now = setting_aside.set_aside(
            database, names=names, source=source, cohorts=cohort, invitations=invitation, undo=undo
        )
    click.echo(f"{'Took back' if undo else 'Set aside'} {counted(changed, 'device')}. Set aside in all: {now:,}.")
