"""`pingless trackers`."""

from pathlib import Path

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.cli.progress import working
from pingless.corrections import trackers as lists
from pingless.corrections.tracker_files import parse_trackers
from pingless.errors import PinglessError
from pingless.files import reading
from pingless.record.names import parse_name


@click.group()
def trackers() -> None:
    """Give domains a category from tracker lists.

    `pingless summary --by category` groups by it. A list applies to all measurements, stored and later.
    """


@trackers.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--category", type=parse_name, metavar="NAME", help="The category of all its domains. Only JSON has its own."
)
@click.option("--name", type=parse_name, metavar="NAME", help="What to call the list, if not by the file's name.")
@common_options
def load(location: Location, file: Path, category: str | None, name: str | None) -> None:
    """Load a list, in place of any with the same name.

    FILE is Disconnect's services.json, DuckDuckGo's list for apps or the web, Exodus's trackers JSON, a hosts file,
    one domain a line, or Adblock rules.
    """
    with working("Reading"):
        found = reading.read(file, lambda text: parse_trackers(text, category))
    try:
        name = name or parse_name(file.name)
    except ValueError as error:
        raise click.UsageError(f"{error}: give --name") from error
    with location.open() as database, working("Storing"):
        replaced = lists.store(database, name, found.entries)
    domains = counted(len({domain for domain, _ in found.entries}), "domain")
    click.echo(f"{'Replaced' if replaced else 'Loaded'} the list {name}: {domains}.")
    if found.skipped:
        click.echo(f"Skipped {found.skipped:,} that named no whole domain, such as {found.first_skipped}.", err=True)


@trackers.command("list")
@format_option
@common_options
def list_lists(location: Location, output_format: str) -> None:
    """Print how many domains each list has in each category."""
    with location.open() as database:
        rows = lists.stored(database)
    write(output_format, ("list", "category"), ("domains",), rows)
    if not rows:
        click.echo("No tracker list is loaded.", err=True)


@trackers.command()
@click.argument("name", type=parse_name)
@common_options
def remove(location: Location, name: str) -> None:
    """Remove a list."""
    with location.open() as database:
        if not lists.remove(database, name):
            raise PinglessError(f"there is no list called {name}: see `pingless trackers list`")
    click.echo(f"Removed the list {name}.")
