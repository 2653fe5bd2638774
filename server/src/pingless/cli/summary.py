"""`pingless summary`."""

from collections.abc import Sequence
from dataclasses import replace

import click

from pingless.cli.options import format_option, option
from pingless.cli.output import write
from pingless.cli.progress import working
from pingless.cli.study_options import Origin, filter_options, study_options, write_provenance
from pingless.query import provenance
from pingless.query.counts import COUNTS, EXCLUSIONS, FAILURES, MARKING
from pingless.query.dimensions import DIMENSIONS, METRICS, parse_dimensions
from pingless.query.filter import Filter
from pingless.record.columns import KINDS
from pingless.statistics.summary import Figures, Group, groups_of

_PROXY_NOTE = (
    "Connect times are left out where a proxy answers the SYN (excluded_proxy), since they end at the proxy. "
    "--metric first-byte compares those ISPs fairly."
)


@click.command()
@option(
    "--by",
    type=parse_dimensions,
    required=True,
    metavar="DIMENSION[,...]",
    help=f"What to group by: {', '.join(DIMENSIONS)}.",
)
@click.option("--kind", type=click.Choice(KINDS), default="tcp", help="Which attempts to cover.")
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="rtt",
    help="Which time: the round trip; from the ClientHello until the client has its keys, or a first byte; the connect "
    "and the handshake together; the app's wait for the outcome; or the first byte less the connect.",
)
@click.option("--include-all", is_flag=True, help="Use every time there is, even one that a flag or a proxy spoils.")
@filter_options
@format_option
@study_options
def summary(
    origin: Origin,
    where: Filter,
    by: tuple[str, ...],
    kind: str,
    metric: str,
    include_all: bool,
    output_format: str,
) -> None:
    """Print round-trip or handshake times, one row for each group.

    median_ms and p95_ms pool all samples. device_median_ms is the median of each device's own median, and
    low_ms to high_ms is its 95% interval, which needs six devices.

    JSON and CSV count each group's outcomes, and what each flag excluded or marked. The table has a column for
    each failure that occurred, and the flags' totals follow it on standard error.
    """
    if kind not in METRICS[metric]:
        raise click.UsageError(f"--metric {metric} needs --kind {' or '.join(METRICS[metric])}")
    with origin.open() as study:
        where = replace(where, kind=kind)
        with working("Summarising"):
            groups = groups_of(study, by, where, metric, include_all)
        _write_groups(output_format, by, groups)
        if groups or provenance.hides_simulation(study.sources(), where):
            write_provenance(study, None if "source" in by else where, names=not provenance.LOOKED_UP.isdisjoint(by))
        if "category" in (*by, *where.only, *where.without) and not study.engine.has_trackers():
            click.echo("No tracker list is loaded, so no category is known. See `pingless trackers load`.", err=True)
    if not groups:
        click.echo(f"There are no {kind} measurements {_why_none(origin, where)}", err=True)


def _why_none(origin: Origin, where: Filter) -> str:
    if where.only or where.without:
        return "that pass the filter. Names must match exactly."
    if where.since or where.until:
        return "in that period."
    if origin.snapshot:
        return "in the snapshot."
    return "yet. Devices add them with `pingless-agent join`, `run` and `upload`, using the link from `pingless serve`."


def _write_groups(output_format: str, by: Sequence[str], groups: Sequence[Group]) -> None:
    is_table = output_format == "table"
    counts = [name for name in (*FAILURES, "excluded_proxy") if _total(groups, name)] if is_table else COUNTS
    figures = [*Figures._fields, *counts]
    rows = [[*group.key, *group.figures, *(group.counts[name] for name in counts)] for group in groups]
    if provenance.needs_naming({source for group in groups for source in group.sources}):
        figures.append("sources")
        for row, group in zip(rows, groups, strict=True):
            row.append(provenance.named(group.sources))
    write(output_format, by, figures, rows)
    if is_table:
        _write_flag_totals(groups)
    if _total(groups, "excluded_proxy"):
        click.echo(_PROXY_NOTE, err=True)
    if note := provenance.pooling_note(group.sources for group in groups):
        click.echo(note, err=True)


def _write_flag_totals(groups: Sequence[Group]) -> None:
    def listed(prefix: str, flags: Sequence[str]) -> str:
        totals = {flag.replace("_", " "): _total(groups, prefix + flag) for flag in flags}
        return ", ".join(f"{flag} {total:,}" for flag, total in totals.items() if total)

    if excluded := _total(groups, "excluded"):
        click.echo(f"Excluded: {excluded:,} ({listed('excluded_', list(EXCLUSIONS))})", err=True)
    if marked := listed("marked_", list(MARKING)):
        click.echo(f"Marked but included: {marked}", err=True)


def _total(groups: Sequence[Group], count: str) -> int:
    return sum(group.counts[count] for group in groups)
