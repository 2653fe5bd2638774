"""The flags that commands share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pingless.cli import version_option
from pingless.cli.output import FORMATS
from pingless.cli.progress import working
from pingless.deletion.finishing import finish_quietly
from pingless.storage.database import Database, open_database

Command = Callable[..., None]

DAYS = click.IntRange(0, 36_500)


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """A flag with its PINGLESS_* variable, for a place, a secret, a server's setting or the output's shape.

    A flag that chooses records, changes their meaning or destroys something is a plain `click.option`: a variable left
    in the environment would act unseen.
    """
    variable = "PINGLESS_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, **settings)


format_option = option(
    "--format", "output_format", type=click.Choice(FORMATS), default="table", help="How to print the rows."
)
log_format_option = option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="How to write the log's lines."
)


@dataclass(frozen=True)
class Location:
    """Where the study's database is. With neither field, it is the private one in the default folder."""

    data: Path | None
    url: str | None

    @contextmanager
    def open(self, *, finishing: bool = True) -> Iterator[Database]:
        """Opens the database. With `finishing`, it first completes any deletion that was interrupted."""
        with open_database(self.data, self.url) as database:
            if finishing:
                with working("Finishing a deletion"):
                    finish_quietly(database)
            yield database


def common_options(command: Command) -> Command:
    """Adds --data, --database-url and --version. The command gets the first two as `location`."""

    @option(
        "--data",
        metavar="DIR",
        help="Keep a private PostgreSQL in this folder (by default ~/.local/share/pingless), started when needed.",
    )
    @option("--database-url", metavar="URL", help="Use your own PostgreSQL with TimescaleDB instead.")
    @version_option
    @functools.wraps(command)
    def located(data: str | None, database_url: str | None, **arguments: Any) -> None:
        command(location=_locate(data, database_url), **arguments)

    return located


def _locate(data: str | None, url: str | None) -> Location:
    # An unset shell variable must not lead to some other database.
    if "" in (data, url):
        raise click.UsageError("--data and --database-url cannot be empty")
    if data and url:
        source_of = click.get_current_context().get_parameter_source
        if source_of("data") == source_of("database_url"):
            raise click.UsageError("give --data or --database-url, not both")
        data, url = (data, None) if source_of("data") == ParameterSource.COMMANDLINE else (None, url)
    try:
        return Location(Path(data).expanduser() if data else None, url)
    except RuntimeError:
        raise click.UsageError(f"--data {data} begins with a home folder that does not exist") from None
