"""`pingless report`."""

import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import visible
from pingless.cli.progress import working
from pingless.cli.study_options import filter_options, spark_options, write_provenance
from pingless.query.filter import Filter, listed
from pingless.query.study import Study
from pingless.reports import app_report, country_report, folders, isp_report, writing
from pingless.storage.terms import current_terms
from pingless.terms import Terms
from pingless.terms.settings import read_settings

_REPORTS = {"isp": isp_report, "app": app_report, "country": country_report}


@click.command()
@click.option("--isp", multiple=True, metavar="NAME", help="Write for this ISP, as `pingless summary` names it.")
@click.option("--app", multiple=True, metavar="NAME", help="Write for this app's developer. Beside --isp, a filter.")
@click.option(
    "--country",
    multiple=True,
    metavar="CODE",
    help="Set this country's ISPs side by side. Beside --isp or --app, a filter.",
)
@click.option("--all", "for_all", is_flag=True, help="Write for every ISP, country and app that has enough devices.")
@option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    required=True,
    metavar="FILE",
    help="A .html, .pdf or .csv. With --all, a folder.",
)
@click.option("--format", "file_format", type=click.Choice(writing.FORMATS), help="For --all, which else writes PDF.")
@functools.partial(filter_options, but=_REPORTS)
@option(
    "--settings",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take the study's name and contact from this settings file, and not from the database.",
)
@spark_options
@common_options
def report(
    location: Location,
    *,
    isp: tuple[str, ...],
    app: tuple[str, ...],
    country: tuple[str, ...],
    for_all: bool,
    output: Path,
    file_format: str | None,
    where: Filter,
    settings: Path | None,
    spark: str | None,
    scratch: str | None,
) -> None:
    """Tell an ISP, a developer or a regulator what is wrong, what was tested, and what to check.

    It names no device and no group of under five, so it may leave the team. Since one report could be subtracted from
    another, the period is narrowed where it begins or ends on days with under five devices, and a filter is refused
    if it sets so few apart. A filter narrows what things are compared with too. Beside --all, any name is a filter.
    """
    named = {dimension: names for dimension, names in zip(_REPORTS, (isp, app, country), strict=True) if names}
    subject = None if for_all else _subject(named)
    if subject and (suffix := writing.format_of(output)) != (file_format or suffix):
        raise click.UsageError(f"--format {file_format} does not fit the name {output}")
    only = listed(where.only)
    where = replace(where, only=only | {name: (*only.get(name, ()), *values) for name, values in named.items()})
    with location.open() as database, Study.of(database, spark=spark, scratch=scratch) as study:
        terms = read_settings(settings) if settings else database.run(current_terms)
        if subject:
            _write_one(study, *subject, where, terms, output)
        else:
            _write_all(study, where, terms, output, file_format or "pdf")
        write_provenance(study, where)


def _subject(named: dict[str, tuple[str, ...]]) -> tuple[str, str]:
    """Takes the subject out of `named`, and leaves what is a filter."""
    if not named:
        raise click.UsageError("give --isp, --app or --country, or --all")
    dimension = next(iter(named))
    name, *others = dict.fromkeys(named.pop(dimension))
    if others:
        raise click.UsageError(f"a report has one subject: give --{dimension} once, or use --all")
    return dimension, name


def _write_one(study: Study, dimension: str, name: str, where: Filter, terms: Terms, output: Path) -> None:
    with working("Writing the report"), ThreadPoolExecutor(1) as meanwhile:
        prepared = meanwhile.submit(writing.prepare, writing.format_of(output))
        made = _REPORTS[dimension](study, name, where=where)
        prepared.result()
        writing.write_report(made, terms, output)
    click.echo(visible(f"{made.verdict} Wrote {output}, for {made.first_day} to {made.last_day}."))


def _write_all(study: Study, where: Filter, terms: Terms, folder: Path, file_format: str) -> None:
    with closing(folders.write_all(study, where, terms, folder, file_format)) as reports:
        with working("Diagnosing"):
            first = next(reports)
        for number, each in enumerate(chain([first], reports), 1):
            click.echo(visible(f"{number:,} of {each.of:,}: {each.path}: {each.verdict}"))
