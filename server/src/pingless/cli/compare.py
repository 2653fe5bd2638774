"""`pingless compare`."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace

import click

from pingless.cli.options import format_option
from pingless.cli.output import counted, visible, write
from pingless.cli.progress import working
from pingless.cli.study_options import Origin, filter_options, sample_options, study_options, write_provenance
from pingless.errors import PinglessError
from pingless.query import provenance
from pingless.query.dimensions import parse_dimensions
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.query.values import sort_key
from pingless.statistics import sides
from pingless.statistics.side_by_side import FIGURES, Figure, SideBySide, side_by_side
from pingless.statistics.sides import Sides

# How many names each comparison takes, and which.
_NAMES = {
    "periods": ((0, 2), "two periods, or none"),
    "isps": ((1, 2), "one ISP or two"),
    "versions": ((1, 3), "an app, and two of its versions or none"),
}
_COLUMNS = ("baseline_value", "value", "difference", "low", "high", "baseline_devices", "devices", "strata")
# Each figure's name in a sentence, and its words for a rise and a fall.
_WORDS = {
    "median_ms": ("The median", "slower", "faster"),
    "p95_ms": ("The 95th percentile", "slower", "faster"),
    "failure_rate": ("The failure rate", "higher", "lower"),
}
_OTHER_DAYS = (
    "A device ran the two versions on different days, so this includes whatever else changed between them. "
    "`pingless diagnose` tests whether the release is the cause."
)


@click.command()
@click.argument("what", type=click.Choice(list(_NAMES)), default="periods")
@click.argument("names", nargs=-1)
@click.option("--by", type=parse_dimensions, metavar="DIMENSION[,...]", help="Compare within each of these groups.")
@sample_options
@filter_options
@format_option
@study_options
def compare(
    origin: Origin,
    where: Filter,
    what: str,
    names: tuple[str, ...],
    by: tuple[str, ...] | None,
    kind: str,
    metric: str,
    output_format: str,
) -> None:
    """Compare two periods, ISPs or app versions, like with like.

    \b
    pingless compare                        the 7 days up to the newest data, against the 7 before
    pingless compare --since DAY            from that day on, against as many days before it
    pingless compare periods BEFORE AFTER   each as 2030-06-03..2030-06-09, 2030-06-03, 2030-W23 or 2030-06
    pingless compare isps ISP [OTHER]       an ISP against another, or against all others
    pingless compare versions APP [OLD NEW] by default, its two newest versions

    Only the same destinations, country, network type and radio are compared. For periods and versions, each device
    is compared with itself on the same ISP. A positive difference means that AFTER, ISP or NEW is worse, and low to
    high is its 95% interval, which needs six devices.
    """
    counts, wanted = _NAMES[what]
    if len(names) not in counts:
        raise click.UsageError(f"compare {what} takes {wanted}")
    by, where = by or (), replace(where, kind=kind)
    with origin.open() as study:
        with working("Comparing"), study.instant():
            chosen = _sides(study, what, names, where, metric)
            result = side_by_side(study, chosen.design, by, metric)
        _check_matched(chosen, result, kind, has_names=what != "periods" or bool(where.only))
        sources = provenance.covered(study.sources(), where)
        figures = sorted(result.figures, key=lambda each: (sort_key(by, each.key), FIGURES.index(each.name)))
        if output_format == "table":
            _write_table(chosen, by, figures, f"{kind.upper()}, {metric}")
        else:
            _write_data(chosen, by, figures, provenance.named(sources), output_format)
        notes = [*_notes(chosen, result, metric), *[_OTHER_DAYS] * (what == "versions")]
        for note in filter(None, [*notes, provenance.pooling_note([sources])]):
            click.echo(visible(note), err=True)
        write_provenance(study, where, names=what == "isps" or not provenance.LOOKED_UP.isdisjoint(by))


def _sides(study: Study, what: str, names: Sequence[str], where: Filter, metric: str) -> Sides:
    if what == "isps":
        return sides.isps(study, names[0], names[1] if names[1:] else None, where, metric)
    if what == "versions":
        return sides.versions(study, names[0], (names[1], names[2]) if names[1:] else None, where)
    return sides.periods(study, (sides.parse_period(names[0]), sides.parse_period(names[1])) if names else None, where)


def _check_matched(chosen: Sides, result: SideBySide, kind: str, has_names: bool) -> None:
    hint = ". Names must match exactly" * has_names
    for name, attempts in zip((chosen.subject, chosen.baseline), reversed(result.attempts), strict=True):
        if not attempts:
            raise PinglessError(f"there are no {kind} measurements of {name} to compare{hint}")
    if not result.figures:
        lacking = "no device measured" if chosen.design.paired else "nobody measured"
        raise PinglessError(
            f"{lacking} the same destination, in the same country and on the same kind of network, "
            f"for both {chosen.subject} and {chosen.baseline}"
        )


def _write_table(chosen: Sides, by: Sequence[str], figures: Sequence[Figure], timed: str) -> None:
    click.echo(visible(f"{chosen.subject} against {chosen.baseline} ({timed})") + "\n")
    rows = []
    for each in figures:
        values = [
            f"{value:.2%}" if each.name == "failure_rate" and value is not None else value for value in each.contrast
        ]
        rows.append([*each.key, each.name, *values, each.a_devices, each.b_devices, each.strata])
    write("table", [*by, "figure"], _COLUMNS, rows)
    if not by:
        click.echo("\n" + "\n".join(textwrap.fill(_sentence(each), 110, subsequent_indent="  ") for each in figures))


def _write_data(chosen: Sides, by: Sequence[str], figures: Sequence[Figure], sources: str, output_format: str) -> None:
    rows = [
        [*each.key, chosen.subject, chosen.baseline, each.name, *each.contrast, *each[3:], _sentence(each), sources]
        for each in figures
    ]
    write(output_format, [*by, "subject", "baseline", "figure"], [*_COLUMNS, "sentence", "sources"], rows)


def _sentence(figure: Figure) -> str:
    name, worse, better = _WORDS[figure.name]
    scale, unit = (100, "percentage points") if figure.name == "failure_rate" else (1, "ms")
    _, _, difference, low, high = figure.contrast
    if low is None or high is None:
        return f"{name} differs by {scale * difference:+,.1f} {unit}, on too little data to tell that from chance."
    devices = counted(min(figure.a_devices, figure.b_devices), "device")
    # An interval that leaves out zero must not be rounded to it.
    places = 1 if low <= 0 <= high else min(6, max(1, -math.floor(math.log10(scale * min(abs(low), abs(high))))))
    bounds = " to ".join(f"{scale * bound:+,.{places}f}" for bound in (low, high))
    interval = f"95% interval {bounds}, at least {devices} on each side"
    if low <= 0 <= high:
        return f"{name} shows no clear difference: {scale * difference:+,.1f} {unit} ({interval})."
    return f"{name} is {scale * abs(difference):,.{places}f} {unit} {worse if low > 0 else better} ({interval})."


def _notes(chosen: Sides, result: SideBySide, metric: str) -> list[str]:
    baseline, subject = (used / every for used, every in zip(result.matched, result.attempts, strict=True))
    notes = [f"Matched: {subject:.0%} of the attempts of {chosen.subject}, and {baseline:.0%} of {chosen.baseline}."]
    lost = ["connect times"] * (metric in ("rtt", "wait")) + ["failures"] * (not chosen.design.paired)
    if result.proxied and lost:
        notes.append(
            f"Left out: the {' and '.join(lost)} of {', '.join(result.proxied)}, where a proxy answers the SYN."
        )
    return notes
