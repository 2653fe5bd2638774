"""`pingless parties`."""

from pathlib import Path

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.cli.progress import working
from pingless.corrections import parties as corrections
from pingless.corrections.party_files import Correction, parse_corrections
from pingless.errors import PinglessError
from pingless.files import reading
from pingless.record.names import parse_app, parse_domain, parse_party


@click.group()
def parties() -> None:
    """Correct which domains are an app's own.

    `pingless summary --by app,domain,party` shows how each is marked. A correction applies to all measurements,
    stored and later.
    """


@parties.command("set")
@click.argument("app", type=parse_app)
@click.argument("domain", type=parse_domain)
@click.argument("party", type=parse_party, metavar="first|third")
@common_options
def set_party(location: Location, app: str, domain: str, party: str) -> None:
    """Mark a domain and its subdomains for an app.

    APP may end in *, as in 'com.google.*'.
    """
    with location.open() as database:
        corrections.store(database, [Correction(app, domain, party)])
    click.echo(f"{domain} and its subdomains are {party} party for {app}.")


@parties.command()
@click.argument("file", type=click.Path(path_type=Path))
@common_options
def load(location: Location, file: Path) -> None:
    """Add the corrections in a CSV file with the columns app, domain and party."""
    with working("Reading"):
        found = reading.read(file, parse_corrections)
    with location.open() as database, working("Storing"):
        corrections.store(database, found)
    click.echo(f"Stored {counted(len(found), 'correction')}.")


@parties.command("list")
@format_option
@common_options
def list_corrections(location: Location, output_format: str) -> None:
    """Print the corrections."""
    with location.open() as database:
        rows = corrections.stored(database)
    write(output_format, Correction._fields, (), rows)
    if not rows:
        click.echo("There are no corrections.", err=True)


@parties.command()
@click.argument("app", type=parse_app)
@click.argument("domain", type=parse_domain)
@common_options
def remove(location: Location, app: str, domain: str) -> None:
    """Remove one correction."""
    with location.open() as database:
        if not corrections.remove(database, app, domain):
            raise PinglessError(f"there is no correction for {app} and {domain}: see `pingless parties list`")
    click.echo("Removed 1 correction.")


@parties.command()
@common_options
def clear(location: Location) -> None:
    """Remove every correction."""
    with location.open() as database:
        removed = corrections.remove_all(database)
    click.echo(f"Removed {counted(removed, 'correction')}.")
