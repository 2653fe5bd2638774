"""`pingless snapshot`."""

from pathlib import Path

import click

from pingless.cli.output import counted, visible
from pingless.cli.progress import counting_rows
from pingless.cli.study_options import Origin, filter_options, study_options, write_provenance
from pingless.query.filter import Filter
from pingless.query.snapshot import check_unused, write_snapshot


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@filter_options
@study_options
def snapshot(origin: Origin, where: Filter, folder: Path) -> None:
    """Freeze the data behind a paper in a new FOLDER.

    It holds Parquet files, as the study was at one instant, and a manifest of counts, checksums and versions. Give it
    to a command as --snapshot FOLDER. It has volunteers' raw rows, so it stays within the team, and a later
    withdrawal does not reach it.
    """
    check_unused(folder)
    with origin.open() as study:
        with counting_rows("Freezing") as progress:
            tables = write_snapshot(study, folder, where, progress)["tables"]
        measurements, devices = (counted(tables[f"{noun}s"]["rows"], noun) for noun in ("measurement", "device"))
        click.echo(f"Froze {measurements} from {devices} in {visible(str(folder))}.")
        write_provenance(study, names=False)
