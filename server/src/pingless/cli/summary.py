"""`pingless summary`."""

from datetime import datetime

import click

from pingless.analysis.dimensions import DIMENSIONS, KINDS, parse_dimensions
from pingless.cli.options import Location, common_options, option
from pingless.cli.output import FORMATS, write
from pingless.cli.progress import working

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@option(
    "--by",
    type=parse_dimensions,
    required=True,
    metavar="DIMENSION[,...]",
    help=f"What to group by: {', '.join(DIMENSIONS)}.",
)
@option("--kind", type=click.Choice(KINDS), default="tcp", help="Which attempts to cover.")
@option("--since", type=_DAY, metavar="DATE", help="The first UTC day to cover, as YYYY-MM-DD.")
@option("--until", type=_DAY, metavar="DATE", help="The last UTC day to cover.")
@option("--format", "output_format", type=click.Choice(FORMATS), default="table", help="How to print the rows.")
@common_options
def summary(
    location: Location,
    by: tuple[str, ...],
    kind: str,
    since: datetime | None,
    until: datetime | None,
    output_format: str,
) -> None:
    """Print round-trip times, one row for each group.

    median_ms and p95_ms pool all samples. device_median_ms is the median of each device's own median, and
    low_ms to high_ms is its 95% interval, which needs six devices.
    """
    from pingless.analysis.summary import Figures, summarise

    if since and until and since > until:
        raise click.UsageError("--since is after --until")
    with location.open() as database, working("Summarising"):
        groups = summarise(database, by, kind, since.date() if since else None, until.date() if until else None)
    write(output_format, by, Figures._fields, [(*group.key, *group.figures) for group in groups])
    if not groups and (since or until):
        click.echo(f"There are no {kind} measurements in that period.", err=True)
    elif not groups:
        hint = "Devices add them with `pingless-agent join`, `run` and `upload`, using the link from `pingless serve`."
        click.echo(f"There are no {kind} measurements yet. {hint}", err=True)
