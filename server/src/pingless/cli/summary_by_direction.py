"""The two tables of `pingless summary` that keep downloads and uploads apart."""

from collections.abc import Sequence

import click

from pingless.cli.output import visible, write
from pingless.cli.progress import working
from pingless.query import provenance, selection
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics import goodput, load, sampling
from pingless.statistics.directions import Directed, keys_of

_OF_LOAD = (
    "added_ms is what a device's own traffic adds to its round trips. That queue may be in the ISP's network, or in "
    "the user's router or Wi-Fi.\nresponsiveness grades loaded_ms on the IETF's steps, so a far server lowers it too."
)
_OF_GOODPUT = "Speeds are the lower ends of coarse steps. A server or an app can limit them, as well as the link."


def write_load(study: Study, by: Sequence[str], where: Filter, output_format: str) -> bool:
    """Returns whether there were any groups."""
    with working("Summarising"), study.instant():
        groups = load.under_load(study, by, where)
        proxied = _proxied(study, by, where)
    _write(output_format, by, load.FIGURES, groups, _OF_LOAD)
    if proxied:
        click.echo(visible(f"Left out: TCP on {', '.join(proxied)}, where a proxy answers the SYN."), err=True)
    return bool(groups)


def write_goodput(study: Study, by: Sequence[str], where: Filter, output_format: str) -> bool:
    """Returns whether there were any groups."""
    with working("Summarising"):
        groups = goodput.goodput_steps(study, by, where)
    _write(output_format, by, goodput.FIGURES, groups, _OF_GOODPUT)
    return bool(groups)


def _proxied(study: Study, by: Sequence[str], where: Filter) -> list[str]:
    """The selected ISPs whose connects were left out."""
    if not (withheld := sampling.withheld_isps(study.engine, by, where, "rtt", include_all=False)):
        return []
    rows = selection.rows(study.engine, ["isp"], where.narrow(isp=withheld))
    return sorted(isp for (isp,) in study.engine.fetch(f"SELECT DISTINCT isp FROM ({rows}) AS theirs"))


def _write(output_format: str, by: Sequence[str], figures: Sequence[str], groups: list[Directed], note: str) -> None:
    if provenance.needs_naming({source for each in groups for source in each.sources}):
        rows = [(*each.key, *each.figures, provenance.named(each.sources)) for each in groups]
        write(output_format, keys_of(by), [*figures, "sources"], rows)
    else:
        write(output_format, keys_of(by), figures, [(*each.key, *each.figures) for each in groups])
    if groups and output_format == "table":
        click.echo(note, err=True)
    if pooling := provenance.pooling_note(each.sources for each in groups):
        click.echo(pooling, err=True)
