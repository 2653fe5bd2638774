"""`pingless diagnose`."""

import dataclasses
import itertools
import textwrap

import click

from pingless import diagnosis
from pingless.cli.options import format_option, option
from pingless.cli.output import counted, visible, write
from pingless.cli.progress import working
from pingless.cli.study_options import Origin, filter_options, study_options, write_provenance
from pingless.diagnosis import Diagnosis, Finding, Untested
from pingless.query.filter import Filter
from pingless.query.provenance import named

_NAMES = ("cause", "isp", "hosting", "domain")
_FIGURES = ("excess_ms", "low_ms", "high_ms", "devices")
_WORDS = ("since", "until", "sentence", "check")

_SUBJECTS = {"isp": "ISP", "resolver": "resolver", "hosting": "hosting network", "domain": "domain", "peering": "route"}
_REASONS = {
    "inconclusive": "Possibly slow, but not beyond chance",
    "nothing_to_compare": "Not tested, with too little to compare against",
    "few_devices": "Not tested, with too few devices",
}
_EXAMPLES = 5


@click.command()
@click.option("--min-excess-ms", type=float, default=25, help="A finding's corrected interval must lie above this.")
@click.option("--min-excess-percent", type=float, default=25, help="And above this share of the time expected.")
@option(
    "--list-untested", is_flag=True, help=f"Name all that could not be tested, not the largest {_EXAMPLES} of a sort."
)
@filter_options
@format_option
@study_options
def diagnose(
    origin: Origin,
    where: Filter,
    min_excess_ms: float,
    min_excess_percent: float,
    list_untested: bool,
    output_format: str,
) -> None:
    """Print what is slow, and whose fault it is.

    \b
    hosting   a hosting network is slow from most ISPs
    domain    one domain is slow, and the rest of its hosting network is not
    isp_core  an ISP is slow to most destinations, while its DNS answers fast
    access    an ISP's first hop is slow: DNS and connections alike
    isp       an ISP is slow to most destinations, and no DNS says where
    resolver  an ISP's DNS is slow, while its connections are normal
    peering   one ISP is slow to one hosting network

    low_ms to high_ms is the 95% interval of the excess. JSON adds each finding's evidence. What could not be tested
    goes to standard error. A filter narrows what things are compared with too, so --isp leaves no other ISPs.
    """
    with origin.open() as study:
        with working("Diagnosing"):
            result = diagnosis.diagnose(
                study, where, min_excess_ms=min_excess_ms, min_excess_percent=min_excess_percent
            )
        if output_format == "table":
            _write_table(result.findings, any(result.tested.values()))
        else:
            _write_data(result, output_format)
        _write_limits(result, None if list_untested else _EXAMPLES)
        write_provenance(study, where)


def _write_table(findings: list[Finding], any_tested: bool) -> None:
    rows = [
        [*(getattr(each, name) or "-" for name in _NAMES), *(getattr(each, name) for name in _FIGURES)]
        for each in findings
    ]
    write("table", _NAMES, _FIGURES, rows)
    for each in findings:
        click.echo("\n" + _wrapped(f"{each.cause}: {each.sentence} {each.check}"))
    if findings:
        click.echo()
    else:
        click.echo("Nothing that could be tested is slow." if any_tested else "There is too little data to test.")


def _write_data(result: Diagnosis, output_format: str) -> None:
    extras = ["sources", "evidence"] if output_format == "json" else ["sources"]
    rows = []
    for each in result.findings:
        fields = {name: getattr(each, name) for name in (*_NAMES, *_FIGURES, *_WORDS)}
        fields |= {"sources": named(result.sources), "evidence": dataclasses.asdict(each.evidence)}
        rows.append([fields[name] for name in (*_NAMES, *_FIGURES, *_WORDS, *extras)])
    write(output_format, _NAMES, [*_FIGURES, *_WORDS, *extras], rows)


def _write_limits(result: Diagnosis, most_names: int | None) -> None:
    lines = ["Tested: " + ", ".join(counted(count, _SUBJECTS[test]) for test, count in result.tested.items()) + "."]
    for proxy in result.proxies:
        network = f"{proxy.isp} ({proxy.network})" if proxy.network else proxy.isp
        certainty = "answers" if proxy.evidence == "tls" else "seems to answer"
        lines.append(f"Left out: {network}, where a proxy {certainty} the SYN, so connect times do not show the path.")
    if "atlas" in result.sources_left_out:
        lines.append("Left out: RIPE Atlas probes, which are not apps' traffic. Diagnose them with --source atlas.")
    if blind := len(result.without_destinations):
        lines.append(
            f"No destination is known for the connections of {counted(blind, 'ISP')}. "
            "A comparison needs a domain, hosting, app or ip."
        )
    for reason, heading in _REASONS.items():
        if untested := [each for each in result.untested if each.reason == reason]:
            lines.append(f"{heading}:")
        for test, group in itertools.groupby(untested, lambda each: each.test):
            names = list(map(_subject, group))
            shown = names[:most_names]
            rest = f", and {len(names) - len(shown):,} more (--list-untested)" if len(shown) < len(names) else ""
            lines.append(f"  {counted(len(names), _SUBJECTS[test])}: {', '.join(shown)}{rest}")
    for line in lines:
        click.echo(visible(line), err=True)


def _subject(untested: Untested) -> str:
    return untested.domain or " to ".join(name for name in (untested.isp, untested.hosting) if name)


def _wrapped(text: str) -> str:
    return textwrap.fill(visible(text), 110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
