"""`pingless setup`."""

import click

from pingless.cli.options import Location, common_options
from pingless.installer.postgres import install
from pingless.storage import public_suffixes


@click.command()
@common_options
def setup(location: Location) -> None:
    """Install the private database's programs now.

    Other commands do so on first use; after this one they need no network. With --data or --database-url,
    it also creates or upgrades that database's tables.
    """
    if location.data or location.url:
        with location.open() as database, database.connect() as connection:
            public_suffixes.refresh(connection)
        return

    install()
