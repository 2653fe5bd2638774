"""`pingless diagnose`."""

import dataclasses
import itertools
import sys
import textwrap

import click

from pingless import diagnosis
from pingless.cli.options import format_option, option
from pingless.cli.output import counted, visible, write
from pingless.cli.progress import working
from pingless.cli.study_options import Origin, filter_options, study_options, write_provenance, write_uncounted
from pingless.diagnosis import FIELDS, Diagnosis, Finding, Untested
from pingless.query.filter import Filter
from pingless.query.provenance import named

_PARTS = ("country", "network", "kind", "load_direction")
# Errors exit with 1, and wrong usage with 2.
_FOUND_STATUS = 3

_SUBJECTS = {"isp": "ISP", "resolver": "resolver", "hosting": "hosting network", "domain": "domain", "peering": "route"}
_REASONS = {
    "inconclusive": "Possibly slow, but not beyond chance",
    "nothing_to_compare": "Not tested, with too little to compare against",
    "few_days": "Not tested, as the devices were seen for only a day or two",
    "few_devices": "Not tested, with too few devices",
}
_EXAMPLES = 5


@click.command()
@click.option("--min-excess-ms", type=float, default=25, help="A delay must be clearly longer than this.")
@click.option("--min-excess-percent", type=float, default=25, help="And than this share of the time expected.")
@option(
    "--list-untested", is_flag=True, help=f"Name all that could not be tested, not the largest {_EXAMPLES} of a sort."
)
@option("--exit-code", is_flag=True, help=f"Exit with status {_FOUND_STATUS} if there is a finding.")
@filter_options
@format_option
@study_options
def diagnose(
    origin: Origin,
    where: Filter,
    min_excess_ms: float,
    min_excess_percent: float,
    list_untested: bool,
    exit_code: bool,
    output_format: str,
) -> None:
    """Print what is slow or failing, since when, and whose fault it is.

    \b
    Symptoms:
      failures  attempts fail
      delay     the median is slow
      loss      first packets are sent again
      tail      a share of attempts is very slow
      load      round trips are slow while a device's own traffic fills its link

    \b
    Causes:
      hosting   a hosting network, from most ISPs
      domain    one domain, and not the rest of its hosting network
      isp_core  an ISP's connections, and not its DNS
      access    an ISP's first hop: DNS and connections alike
      isp       an ISP, where no DNS says more, or its block of a protocol or a domain
      resolver  an ISP's DNS, and not its connections
      peering   the route from one ISP to one hosting network
      mapping   a hosting network sends one ISP to a farther site
      release   an app's version is worse than its last

    JSON adds each finding's evidence. What could not be tested goes to standard error. A filter narrows what things
    are compared with too, so --isp leaves no other ISPs.
    """
    with origin.open() as study:
        with working("Diagnosing") as reached:
            result = diagnosis.diagnose(
                study,
                where,
                min_excess_ms=min_excess_ms,
                min_excess_percent=min_excess_percent,
                examine=["delay"],
                progress=reached,
            )
        if output_format == "table":
            _write_table(result)
        else:
            _write_data(result, output_format)
        _write_limits(result, None if list_untested else _EXAMPLES)
        write_uncounted(study)
        write_provenance(study, where)
    if exit_code and result.findings:
        sys.exit(_FOUND_STATUS)


def _write_table(result: Diagnosis) -> None:
    rows = [
        [str(number), each.symptom, each.cause, _whose(each), _when(each), *_size(each), each.devices]
        for number, each in enumerate(result.findings, 1)
    ]
    write("table", ["#", "symptom", "cause", "subject", "when"], ["size", "95% interval", "devices"], rows)
    for number, each in enumerate(result.findings, 1):
        click.echo("\n" + _wrapped(f"{number}. {each.sentence} {each.check}"))
    if result.findings:
        click.echo()
    elif any(each.verdict in ("clear", "inconclusive") for each in result.examined):
        click.echo("No trouble was found in what could be tested.")
    else:
        click.echo("There is too little data to test.")


def _whose(finding: Finding) -> str:
    names = filter(None, (finding.isp, finding.domain or finding.hosting))
    parts = [getattr(finding, name) for name in _PARTS]
    parts += [finding.ip_version and f"IPv{finding.ip_version}", finding.share and f"{finding.share:.0%} of devices"]
    confined = ", ".join(filter(None, parts))
    return (" to ".join(names) or f"{finding.app} {finding.app_version}") + f" ({confined})" * bool(confined)


def _when(finding: Finding) -> str:
    words = [f"{word} {day}" for word, day in (("from", finding.since), ("to", finding.until)) if day]
    if finding.since and finding.since == finding.until:
        words = [str(finding.since)]
    if finding.local_hours:
        words.append("daily {:02}:00-{:02}:59".format(*finding.local_hours))
    return " ".join(words) or "throughout"


def _size(finding: Finding) -> tuple[str, str]:
    if finding.excess_ms is not None:
        return f"+{finding.excess_ms:,.0f} ms", f"{finding.low_ms:,.0f} to {finding.high_ms:,.0f} ms"
    return f"{finding.rate:.0%} vs {finding.expected_rate:.1%}", f"{finding.rate_low:.0%} to {finding.rate_high:.0%}"


def _write_data(result: Diagnosis, output_format: str) -> None:
    # Scripts may count on the places of the first columns, which were once all.
    names = [*FIELDS[: FIELDS.index("symptom")], "sources", *FIELDS[FIELDS.index("symptom") :]]
    names += ["alternative", "evidence"] if output_format == "json" else []
    rows = []
    for each in result.findings:
        fields = dataclasses.asdict(each) | each.to_dict() | {"sources": named(result.sources)}
        if output_format == "csv" and each.local_hours:
            fields["local_hours"] = "{}-{}".format(*each.local_hours)
        rows.append([fields[name] for name in names])
    write(output_format, names, [], rows)


def _write_limits(result: Diagnosis, most_names: int | None) -> None:
    lines = ["Tested: " + ", ".join(counted(count, _SUBJECTS[test]) for test, count in result.tested.items()) + "."]
    if result.not_recorded:
        lines.append(f"Not tested: {' and '.join(result.not_recorded)}, of which the data records none.")
    if result.thinned_to:
        lines.append(f"The study is large, so at most about {result.thinned_to:,} attempts of each device were read.")
    if result.devices_left_out:
        lines.append(f"Left out: {counted(result.devices_left_out, 'device')} of the largest ISPs, chosen at random.")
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
