"""`pingless export`."""

from dataclasses import replace
from pathlib import Path

import click

from pingless.cli.options import option
from pingless.cli.output import counted, visible
from pingless.cli.progress import counting_rows
from pingless.cli.study_options import Origin, filter_options, study_options, write_provenance
from pingless.disclosure import rules
from pingless.exchange import export_file, export_public
from pingless.files import tables
from pingless.query.filter import Filter
from pingless.record.columns import CHOICES


@click.command()
@option("--output", "-o", type=click.Path(path_type=Path), required=True, metavar="FILE", help="A .csv or .parquet.")
@click.option(
    "--kind", type=click.Choice(CHOICES["kind"], case_sensitive=False), help="Cover only this kind of record."
)
@option("--public", is_flag=True, help="Write only what may leave the team: monthly figures over five devices or more.")
@filter_options
@study_options
def export(origin: Origin, where: Filter, output: Path, kind: str | None, public: bool) -> None:
    """Write the measurements as the flat table that `import` reads.

    Without --public, the file has volunteers' own records and must stay within the research team.
    """
    if public and (kind or where.only or where.without):
        raise click.UsageError(
            "--public takes no filter but --since and --until: the difference of two tables could reveal one device"
        )
    tables.check_name(output)
    with origin.open() as study:
        with counting_rows("Exporting") as progress:
            if public:
                rows = export_public(study, output, where.since, where.until)
            else:
                rows = export_file(study, output, replace(where, kind=kind), progress)
        click.echo(f"Wrote {counted(rows, 'row' if public else 'measurement')} to {visible(str(output))}.")
        if public and not rows:
            click.echo(f"No group has {rules.LEAST_DEVICES} devices in a month whose late uploads are in.", err=True)
        write_provenance(study, where if public else None)
