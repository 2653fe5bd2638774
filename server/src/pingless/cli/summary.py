"""`pingless summary`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from pingless.analysis.dimensions import DIMENSIONS, KINDS, METRICS, parse_dimensions
from pingless.cli.options import Location, common_options, format_option, option
from pingless.cli.output import write
from pingless.cli.progress import working

if TYPE_CHECKING:
    from pingless.analysis.summary import Group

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
@option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="rtt",
    help="Which time: the round trip, or from the ClientHello until the client has its keys or a first byte.",
)
@option("--include-all", is_flag=True, help="Use every time there is, even one that a flag makes unusable.")
@option("--since", type=_DAY, metavar="DATE", help="The first UTC day to cover, as YYYY-MM-DD.")
@option("--until", type=_DAY, metavar="DATE", help="The last UTC day to cover.")
@format_option
@common_options
def summary(
    location: Location,
    by: tuple[str, ...],
    kind: str,
    metric: str,
    include_all: bool,
    since: datetime | None,
    until: datetime | None,
    output_format: str,
) -> None:
    """Print round-trip or handshake times, one row for each group.

    median_ms and p95_ms pool all samples. device_median_ms is the median of each device's own median, and
    low_ms to high_ms is its 95% interval, which needs six devices.

    JSON and CSV count each group's outcomes, and what each flag excluded or marked. The table has a column for
    each failure that occurred, and the flags' totals follow it on standard error.
    """
    from pingless.analysis.counts import COUNTS, FAILURES
    from pingless.analysis.summary import Figures, summarise
    from pingless.parties import trackers

    if since and until and since > until:
        raise click.UsageError("--since is after --until")
    if kind not in METRICS[metric]:
        raise click.UsageError(f"--metric {metric} needs --kind {' or '.join(METRICS[metric])}")
    first, last = (moment.date() if moment else None for moment in (since, until))
    with location.open() as database, working("Summarising"):
        groups = summarise(database, by, kind, first, last, metric=metric, include_all=include_all)
        lacks_trackers = "category" in by and not trackers.any_loaded(database)

    is_table = output_format == "table"
    counts = [name for name in FAILURES if _total(groups, name)] if is_table else COUNTS
    rows = [(*group.key, *group.figures, *(group.counts[name] for name in counts)) for group in groups]
    write(output_format, by, [*Figures._fields, *counts], rows)
    if is_table:
        _write_flag_totals(groups)
    if lacks_trackers:
        click.echo("No tracker list is loaded, so no category is known. See `pingless trackers load`.", err=True)
    if not groups and (since or until):
        click.echo(f"There are no {kind} measurements in that period.", err=True)
    elif not groups:
        hint = "Devices add them with `pingless-agent join`, `run` and `upload`, using the link from `pingless serve`."
        click.echo(f"There are no {kind} measurements yet. {hint}", err=True)


def _write_flag_totals(groups: Sequence["Group"]) -> None:
    from pingless.analysis.counts import EXCLUDING, MARKING

    def listed(prefix: str, flags: Sequence[str]) -> str:
        totals = {flag.replace("_", " "): _total(groups, prefix + flag) for flag in flags}
        return ", ".join(f"{flag} {total:,}" for flag, total in totals.items() if total)

    if excluded := _total(groups, "excluded"):
        click.echo(f"Excluded: {excluded:,} ({listed('excluded_', list(EXCLUDING))})", err=True)
    if marked := listed("marked_", list(MARKING)):
        click.echo(f"Marked but included: {marked}", err=True)


def _total(groups: Sequence["Group"], count: str) -> int:
    return sum(group.counts[count] for group in groups)
