"""`pingless setup`."""

import click

from pingless.cli.options import Location, common_options


@click.command()
@common_options
def setup(location: Location) -> None:
    """Install the private database's programs now.

    Other commands do so on first use; after this one they need no network. With --data or --database-url,
    it also creates or upgrades that database's tables.
    """
    if location.data or location.url:
        from pingless.storage import public_suffixes

        with location.open() as database, database.connect() as connection:
            public_suffixes.refresh(connection)
        return

    from pingless.storage.private.installation import install

    install()
