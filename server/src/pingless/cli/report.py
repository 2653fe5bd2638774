"""`pingless report`."""

from datetime import datetime
from pathlib import Path

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import visible
from pingless.cli.progress import working
from pingless.cli.study_options import period_options, spark_options, write_provenance
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.storage.terms import current_terms
from pingless.terms.settings import read_settings


@click.command()
@click.option("--isp", metavar="NAME", help="Write for this ISP, as `pingless summary --by isp` names it.")
@click.option("--app", metavar="NAME", help="Write for this app's developer.")
@option("--output", "-o", type=click.Path(path_type=Path), required=True, metavar="FILE", help="A .html, .pdf or .csv.")
@period_options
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
    isp: str | None,
    app: str | None,
    output: Path,
    since: datetime | None,
    until: datetime | None,
    settings: Path | None,
    spark: str | None,
    scratch: str | None,
) -> None:
    """Tell an ISP or a developer what is slow, and what to check.

    It names no device and no group of under five, so it may leave the team. The period is narrowed where it begins
    or ends on days with under five devices, which another report could be subtracted to reveal.
    """
    if (isp is None) == (app is None):
        raise click.UsageError("give either --isp or --app")

    # Importing Matplotlib writes a cache of the system's fonts, which --help should not wait for.
    from pingless import reports
    from pingless.reports.writing import check_name

    check_name(output)
    make, name = (reports.app_report, app) if isp is None else (reports.isp_report, isp)
    with location.open() as database, Study.of(database, spark=spark, scratch=scratch) as study:
        terms = read_settings(settings) if settings else database.run(current_terms)
        with working("Writing the report"):
            made = make(study, str(name), since and since.date(), until and until.date())
            reports.write_report(made, terms, output)
        click.echo(visible(f"{made.verdict} Wrote {output}, for {made.first_day} to {made.last_day}."))
        write_provenance(study, Filter())
