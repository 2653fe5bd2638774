"""`pingless token`."""

from datetime import UTC

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import visible, write
from pingless.storage import tokens


@click.group()
def token() -> None:
    """Issue and revoke researchers' tokens for the API."""


@token.command()
@click.argument("name")
@common_options
def issue(location: Location, name: str) -> None:
    """Print a new token, which is not shown again. NAME says whose it is.

    Its holder can ask for any group's figures, however few its devices, so give it only to the research team.
    """
    with location.open() as database:
        click.echo(database.run(lambda connection: tokens.issue(connection, name)))


@token.command()
@click.argument("name")
@common_options
def revoke(location: Location, name: str) -> None:
    """Make the token of this NAME useless, at once and on every server."""
    with location.open() as database:
        database.run(lambda connection: tokens.revoke(connection, name))
    click.echo(f"Revoked the token of {visible(name)}.")


@token.command("list")
@format_option
@common_options
def list_(location: Location, output_format: str) -> None:
    """Print each token's name, and when it was issued."""
    with location.open() as database:
        rows = [(name, f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}") for name, time in database.run(tokens.issued)]
    write(output_format, ["name"], ["issued_at"], rows)
    if not rows and output_format == "table":
        click.echo("There are no tokens.")
