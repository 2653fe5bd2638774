"""`pingless import` and `pingless imports`."""

import codecs
import sys
from pathlib import Path
from typing import Any

import click

from pingless.cli.lookup_options import geoip_option
from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, visible, write
from pingless.cli.preparing import prepare_queries
from pingless.cli.progress import counting_rows, working
from pingless.errors import PinglessError
from pingless.exchange import Imported, Layout, import_file, list_imports, undo_import
from pingless.geoip import Lookup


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
    type=click.Choice(["csv", "parquet", "atlas", "agent"], case_sensitive=False),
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
@click.option(
    "--unit",
    "units",
    multiple=True,
    callback=_pairs,
    metavar="NAME=UNIT",
    help="A column's unit, if its title names none or a wrong one: rtt_ms=s, ms, us or ns.",
)
@click.option("--timezone", default="UTC", metavar="ZONE", help="The zone of times that give no offset.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/05/2026, if the file does not show."
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file does not show.")
@click.option("--missing", metavar="TEXT", help="A cell that stands for unknown in every column, such as R's NA.")
@click.option("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="A CSV file's encoding.")
@click.option("--skip-bad-rows", is_flag=True, help="Leave bad rows out and count them by cause, and load the rest.")
@click.option("--replace", is_flag=True, help="Give attempts that the study has already this file's details.")
@geoip_option
@common_options
def import_(
    location: Location,
    files: tuple[Path, ...],
    file_format: str | None,
    geoip: tuple[Path, ...],
    skip_bad_rows: bool,
    replace: bool,
    **reading: Any,
) -> None:
    """Load the flat table (CSV or Parquet), the app's CSV, the agent's JSON lines, or RIPE Atlas results.

    The table needs the columns time, device, kind and rtt_ms. Each file loads whole or not at all. Attempts that the
    study has are not added again, and the same file with other flags replaces its earlier rows. CSV and JSON files may
    be compressed (.gz, .bz2, .zst). `pingless imports` lists the files, and undoes one.
    """
    layout, lookup = Layout(**reading), Lookup(geoip)
    with location.open() as database:
        for file in files:
            with counting_rows(f"Importing {visible(file.name)}") as progress:
                imported = import_file(
                    database, file, file_format, layout, lookup, progress, skip_bad_rows=skip_bad_rows, replace=replace
                )
            click.echo(f"{visible(str(file))}: {_outcome(imported)}.")
            for note in imported.notes:
                click.echo(visible(f"Note: {note}"), err=True)
        prepare_queries(database)


def _outcome(imported: Imported) -> str:
    parts = [f"imported {counted(imported.measurements, 'measurement')} of {counted(imported.devices, 'device')}"]
    if imported.replaced_measurements:
        parts[0] += f" in place of {imported.replaced_measurements:,} from an earlier import"
    if imported.is_repeat:
        parts = ["already imported, so nothing was added"]
    elif imported.held_measurements:
        parts.append(f"left out {imported.held_measurements:,} that the study has already")
    if imported.withdrawn_measurements:
        parts.append(f"left out {imported.withdrawn_measurements:,} of devices that have withdrawn")
    if imported.skipped_rows:
        parts.append(f"skipped {counted(imported.skipped_rows, 'bad row')}")
    return f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else parts[0]


@click.command(options_metavar="[OPTIONS] [undo NUMBER]")
@click.argument("action", required=False, type=click.Choice(["list", "undo"]), metavar="")
@click.argument("number", required=False, type=int, metavar="")
@click.option("--yes", is_flag=True, help="Do not ask before undoing. Needed without a terminal.")
@format_option
@common_options
def imports(location: Location, action: str | None, number: int | None, yes: bool, output_format: str) -> None:
    """List the imported files, or undo one by its number.

    Undoing takes a file's rows out of the database and the archive. Rows that another file has too stay.
    """
    if (action == "undo") != (number is not None):
        raise click.UsageError("to undo an import, give its number: pingless imports undo NUMBER")
    if number is not None and not yes and not sys.stdin.isatty():
        raise click.UsageError("there is no terminal on which to ask: give --yes to undo the import")

    with location.open() as database:
        listed = list_imports(database)
        if number is None:
            write(output_format, ("number", "file", "imported_at", "flags"), ("measurements", "devices"), listed)
            if not listed:
                click.echo("No file has been imported.", err=True)
            return
        if not (chosen := next((each for each in listed if each.number == number), None)):
            raise PinglessError(f"there is no import {number}: see `pingless imports`")
        if not yes:
            question = f"Undo the import of {visible(chosen.file)}, with {counted(chosen.measurements, 'measurement')}?"
            click.confirm(question, abort=True, err=True)
        with working("Undoing"):
            undone = undo_import(database, number)
    outcome = f"Undid the import of {visible(chosen.file)}: removed {counted(undone.measurements, 'measurement')}"
    if undone.shared_measurements:
        outcome += f", and kept {undone.shared_measurements:,} that the study also has from elsewhere"
    click.echo(f"{outcome}.")
