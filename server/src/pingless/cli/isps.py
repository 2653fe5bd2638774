"""`pingless isps`."""

from collections.abc import Callable, Iterable

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import visible, write
from pingless.cli.progress import working
from pingless.cli.study_options import write_provenance
from pingless.corrections import networks
from pingless.corrections.networks import StoredCorrection
from pingless.query.study import Study
from pingless.service import rollup_keeper
from pingless.storage.database import Database

_hosting_option = click.option(
    "--hosting",
    "dimension",
    flag_value="hosting",
    default="isp",
    show_default=False,
    help="Hosting networks, not ISPs.",
)


@click.group()
def isps() -> None:
    """List, name, merge and split ISPs and hosting networks.

    Names that share an AS number, or differ only in spelling, are one network already. Give a network by its name, by
    any name that it is stored under, or as AS64500. A correction applies to all measurements, stored and later, but
    not to snapshots and published months.
    """


@isps.command("list")
@_hosting_option
@format_option
@common_options
def list_networks(location: Location, dimension: str, output_format: str) -> None:
    """Print each network, with its AS numbers and the other names that it is stored under.

    `carrier_code_only` counts the devices that were never proved to be on that ISP, and only say so.
    """

    def cell(values: Iterable[object]) -> object:
        return list(values) if output_format == "json" else " | ".join(map(str, values))

    with location.open() as database, Study.of(database) as study:
        with working("Reading"):
            found = networks.networks(study, dimension)
        rows, figures = [], ["devices", "carrier_code_only"] if dimension == "isp" else ["devices"]
        for each in found:
            other_names = [name for name in each.spellings if name != each.name]
            counts = [each.devices, each.devices_by_carrier_code][: len(figures)]
            rows.append([each.name, cell(each.asns), cell(each.countries), cell(other_names), *counts])
        write(output_format, [dimension, "asns", "countries", "other_names"], figures, rows)
        write_provenance(study)
    if not rows:
        click.echo("No measurement names one yet.", err=True)


@isps.command()
@click.argument("network")
@click.argument("name")
@_hosting_option
@common_options
def name(location: Location, network: str, name: str, dimension: str) -> None:
    """Show a network under a name of your choice."""
    _report(_changed(location, lambda database: networks.correct(database, dimension, [network], name)))


@isps.command()
@click.argument("network")
@click.argument("others", nargs=-1, required=True, metavar="OTHER...")
@click.option("--name", help="Call the result this, and not by the first one's name.")
@_hosting_option
@common_options
def merge(location: Location, network: str, others: tuple[str, ...], name: str | None, dimension: str) -> None:
    """Count the others as part of the first network."""
    _report(_changed(location, lambda database: networks.correct(database, dimension, [network, *others], name)))


@isps.command()
@click.argument("network")
@click.argument("parts", nargs=-1, required=True, metavar="PART...")
@click.option("--name", help="Call the new network this.")
@_hosting_option
@common_options
def split(location: Location, network: str, parts: tuple[str, ...], name: str | None, dimension: str) -> None:
    """Take parts out of a network, as one network of their own.

    A part is one of its AS numbers (AS64500), stored names or countries, exactly as `pingless isps list` shows it.
    """
    _report(_changed(location, lambda database: networks.split(database, dimension, network, parts, name)))


@isps.command()
@format_option
@common_options
def history(location: Location, output_format: str) -> None:
    """Print the corrections that are in force, oldest first."""
    with location.open() as database:
        rows = networks.history(database)
    write(output_format, networks.StoredCorrection._fields, (), rows)
    if not rows:
        click.echo("There are no corrections.", err=True)


@isps.command()
@click.argument("number", type=int, required=False)
@common_options
def undo(location: Location, number: int | None) -> None:
    """Take back the correction with this number, or else the latest."""
    undone = _changed(location, lambda database: networks.undo(database, number))
    click.echo(visible(f"Undid {undone.number}: {undone.description}."))


def _changed(location: Location, change: Callable[[Database], StoredCorrection]) -> StoredCorrection:
    """Makes the change, and brings the dashboards up to date with it."""
    with location.open() as database, working("Correcting"):
        made = change(database)
        rollup_keeper.refresh_if_behind(database)
    return made


def _report(made: StoredCorrection) -> None:
    click.echo(visible(f"{made.description}. `pingless isps undo {made.number}` takes that back."))
