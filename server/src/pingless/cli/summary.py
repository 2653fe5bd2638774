"""`pingless summary`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

import click
from click.core import ParameterSource

from pingless.cli.options import format_option, option
from pingless.cli.output import write
from pingless.cli.progress import working
from pingless.cli.study_options import Origin, filter_options, sample_options, study_options, write_provenance
from pingless.cli.summary_by_direction import write_goodput, write_load
from pingless.query import provenance, selection
from pingless.query.counts import COUNTS, EXCLUSIONS, FAILURES, MARKING
from pingless.query.dimensions import DIMENSIONS, parse_dimensions
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.record.columns import CHOICES, TRANSFER
from pingless.statistics.summary import FIGURES, Group, Summary, summarise

_PROXY_NOTE = (
    "Connect times are left out where a proxy answers the SYN (excluded_proxy), since they end at the proxy. "
    "--metric first-byte compares those ISPs fairly."
)
_NOTHING_UNDER_LOAD = (
    "No device has both idle and loaded times to one destination. That needs records with a `load`, "
    "three of them heavy."
)


@click.command()
@option(
    "--by",
    type=parse_dimensions,
    required=True,
    metavar="DIMENSION[,...]",
    help=f"What to group by: {', '.join(DIMENSIONS)}.",
)
@partial(sample_options, kinds=CHOICES["kind"])
@click.option("--include-all", is_flag=True, help="Use every time, even one that a flag, a proxy or heavy load spoils.")
@click.option("--under-load", is_flag=True, help="Set each device's loaded round trips against its idle ones.")
@click.option("--counted", is_flag=True, help="Count devices as findings and reports do. See `pingless devices`.")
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
    under_load: bool,
    counted: bool,
    output_format: str,
) -> None:
    """Print round-trip or handshake times, one row for each group.

    median_ms and p95_ms pool all samples. device_median_ms is the median of each device's own median, and
    low_ms to high_ms is its 95% interval, which needs six devices.

    JSON and CSV count each group's outcomes, and what each flag excluded or marked. The table has a column for
    each failure that occurred, and the flags' totals follow it on standard error.

    Times under heavy load are left out, unless you group or filter by load. --under-load gives idle against loaded
    delay for TCP and QUIC, and --kind transfer gives goodput. Both keep downloads and uploads apart.
    """
    if under_load and kind == TRANSFER:
        raise click.UsageError("--under-load is about attempts: --kind transfer alone gives transfers' round trips")
    if (under_load or kind == TRANSFER) and (include_all or metric != "rtt"):
        raise click.UsageError("--under-load and --kind transfer take neither --metric nor --include-all")
    has_kind = click.get_current_context().get_parameter_source("kind") != ParameterSource.DEFAULT
    where = replace(where, kind=kind if has_kind or not under_load else None)
    with origin.open() as study, study.counting() if counted else nullcontext():
        if under_load or kind == TRANSFER:
            has_groups = (write_load if under_load else write_goodput)(study, by, where, output_format)
        else:
            with working("Summarising"):
                found = summarise(study, by, where, metric, include_all)
            has_groups = _write_groups(output_format, by, found)
        if has_groups or provenance.hides_simulation(study.sources(), where):
            write_provenance(study, None if "source" in by else where, names=not provenance.LOOKED_UP.isdisjoint(by))
        if "category" in (*by, *where.only, *where.without) and not study.engine.has_trackers():
            click.echo("No tracker list is loaded, so no category is known. See `pingless trackers load`.", err=True)
        if not has_groups:
            why = (
                _NOTHING_UNDER_LOAD
                if under_load
                else f"There are no {kind} measurements{_why_none(origin, study, where)}"
            )
            click.echo(why, err=True)


def _why_none(origin: Origin, study: Study, where: Filter) -> str:
    rows = selection.rows(study.engine, ["kind"], where.of_kind(None), transfers=True)
    present = {kind for (kind,) in study.engine.fetch(f"SELECT DISTINCT kind FROM ({rows}) AS records")}
    if others := [f"--kind {kind}" for kind in CHOICES["kind"] if kind in present - {where.kind}]:
        return f" here, but there are others. Try {' or '.join(others)}."
    if where.only or where.without:
        return " that pass the filter. Names must match exactly, but a domain may be '*.example.com'."
    if where.since or where.until:
        return " in that period."
    if origin.snapshot:
        return " in the snapshot."
    return " yet. Devices add them with `pingless-agent join`, `run` and `upload`, using the link of `pingless serve`."


class _Tally:
    """What the notes below the rows need to know of the groups, which may be too many to keep."""

    def __init__(self) -> None:
        self.sources: set[tuple[str, ...]] = set()
        self._counts = Counter[tuple[int, ...]]()

    def seeing(self, groups: Iterable[Group]) -> Iterator[Group]:
        for group in groups:
            self.sources.add(group.sources)
            self._counts[tuple(group.counts)] += 1
            yield group

    def totals(self) -> dict[str, int]:
        alike = self._counts.items()
        return {name: sum(counts[place] * groups for counts, groups in alike) for place, name in enumerate(COUNTS)}


def _write_groups(output_format: str, by: Sequence[str], found: Summary) -> bool:
    """Returns whether there were any."""
    tally = _Tally()
    groups: Iterable[Group] = tally.seeing(found.groups)
    counts = COUNTS
    if output_format == "table":
        kept, totals = list(groups), tally.totals()
        counts = [name for name in (*FAILURES, "excluded_proxy") if totals[name]]
        places = [COUNTS.index(name) for name in counts]
        groups = (Group(key, figures, [each[at] for at in places], sources) for key, figures, each, sources in kept)
    if provenance.needs_naming(found.sources):
        named = cache(provenance.named)
        rows = ((*key, *figures, *each, named(sources)) for key, figures, each, sources in groups)
        write(output_format, by, [*FIGURES, *counts, "sources"], rows)
    else:
        write(output_format, by, [*FIGURES, *counts], ((*key, *figures, *each) for key, figures, each, _ in groups))
    totals = tally.totals()
    if output_format == "table":
        _write_flag_totals(totals)
    if totals["excluded_proxy"]:
        click.echo(_PROXY_NOTE, err=True)
    if note := provenance.pooling_note(tally.sources):
        click.echo(note, err=True)
    return bool(tally.sources)


def _write_flag_totals(totals: Mapping[str, int]) -> None:
    def listed(prefix: str, flags: Iterable[str]) -> str:
        return ", ".join(f"{flag.replace('_', ' ')} {total:,}" for flag in flags if (total := totals[prefix + flag]))

    if totals["excluded"]:
        click.echo(f"Excluded: {totals['excluded']:,} ({listed('excluded_', EXCLUSIONS)})", err=True)
    if marked := listed("marked_", MARKING):
        click.echo(f"Marked but included: {marked}", err=True)
