"""`pingless import`."""

import codecs
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pingless.cli.geoip import geoip_option
from pingless.cli.options import Location, common_options
from pingless.cli.output import counted, visible
from pingless.cli.progress import working

if TYPE_CHECKING:
    from pingless.exchange import Imported


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("it must have the form that --help shows, with an =")
    return {name.strip().lower(): value for name, _, value in (pair.partition("=") for pair in given)}


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        known = codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name} is not an encoding such as utf-8, utf-16 or cp1252") from None
    return "utf-8-sig" if known == "utf-8" else known


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--from",
    "file_format",
    type=click.Choice(["csv", "parquet", "atlas"], case_sensitive=False),
    help="The files' format, if their names and first bytes do not tell.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_pairs,
    metavar="NAME=ITS_NAME",
    help="The file's own name for a column, such as rtt_ms=latency. NAME= leaves a column out.",
)
@click.option(
    "--set", "constants", multiple=True, callback=_pairs, metavar="NAME=VALUE", help="One value for all rows."
)
@click.option("--timezone", default="UTC", metavar="ZONE", help="The zone of times that give no offset.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/05/2026, if the file does not show."
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file does not show.")
@click.option("--missing", metavar="TEXT", help="A cell that stands for unknown in every column, such as R's NA.")
@click.option("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="A CSV file's encoding.")
@geoip_option
@common_options
def import_(
    location: Location, files: tuple[Path, ...], file_format: str | None, geoip: tuple[Path, ...], **reading: Any
) -> None:
    """Load the flat table (CSV or Parquet), or RIPE Atlas results.

    The table needs the columns time, device, kind and rtt_ms. Each file loads whole or not at all, and the same
    rows a second time add nothing. CSV and Atlas files may be compressed (.gz, .bz2, .zst).
    """
    from pingless.exchange import Layout, import_file
    from pingless.geoip import Lookup

    layout, lookup = Layout(**reading), Lookup(geoip)
    with location.open() as database:
        for file in files:
            with working(f"Importing {visible(file.name)}"):
                imported = import_file(database, file, file_format, layout, lookup)
            click.echo(f"{visible(str(file))}: {_outcome(imported)}.")
            for note in imported.notes:
                click.echo(visible(f"Note: {note}"), err=True)


def _outcome(imported: "Imported") -> str:
    if imported.is_repeat:
        return "already imported, so nothing was added"
    outcome = f"imported {counted(imported.measurements, 'measurement')} of {counted(imported.devices, 'device')}"
    if imported.withdrawn_measurements:
        outcome += f", and left out {imported.withdrawn_measurements:,} of devices that have withdrawn"
    return outcome
