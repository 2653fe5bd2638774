"""`pingless parties`."""

from pathlib import Path

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.cli.progress import working
from pingless.errors import PinglessError
from pingless.parties import files
from pingless.parties.correction_files import Correction, parse_corrections
from pingless.parties.names import parse_app, parse_domain, parse_party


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
    from pingless.parties import corrections

    with location.open() as database:
        corrections.store(database, [Correction(app, domain, party)])
    click.echo(f"{domain} and its subdomains are {party} party for {app}.")


@parties.command()
@click.argument("file", type=click.Path(path_type=Path))
@common_options
def load(location: Location, file: Path) -> None:
    """Add the corrections in a CSV file with the columns app, domain and party."""
    from pingless.parties import corrections

    with working("Reading"):
        found = files.read(file, parse_corrections)
    with location.open() as database, working("Storing"):
        corrections.store(database, found)
    click.echo(f"Stored {counted(len(found), 'correction')}.")


@parties.command("list")
@format_option
@common_options
def list_corrections(location: Location, output_format: str) -> None:
    """Print the corrections."""
    from pingless.parties import corrections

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
    from pingless.parties import corrections

    with location.open() as database:
        if not corrections.remove(database, app, domain):
            raise PinglessError(f"there is no correction for {app} and {domain}: see `pingless parties list`")
    click.echo("Removed 1 correction.")


@parties.command()
@common_options
def clear(location: Location) -> None:
    """Remove every correction."""
    from pingless.parties import corrections

    with location.open() as database:
        removed = corrections.remove_all(database)
    click.echo(f"Removed {counted(removed, 'correction')}.")
