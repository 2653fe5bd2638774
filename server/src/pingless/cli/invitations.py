"""`pingless invitations`."""

import click

from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, write
from pingless.deletion.finishing import sync_ledgers
from pingless.storage import invitations as stored

_USES = click.IntRange(1, 10**9)
_FACTS = 4


@click.group()
def invitations() -> None:
    """List, add, limit and withdraw invitation codes.

    A change holds at once on every server, and also for a code that the settings list. Members always stay.
    """


@invitations.command("list")
@format_option
@common_options
def list_(location: Location, output_format: str) -> None:
    """Print each code, its dashboard label, how many devices it has admitted, and how many are still members."""
    with location.open() as database:
        rows = database.run(stored.every)
    write(output_format, stored.Invitation._fields[:_FACTS], stored.Invitation._fields[_FACTS:], rows)
    if not rows:
        click.echo("The study has no invitation codes.", err=True)


@invitations.command()
@click.argument("code", required=False)
@click.option("--uses", type=_USES, metavar="COUNT", help="Admit only so many devices.")
@common_options
def add(location: Location, code: str | None, uses: int | None) -> None:
    """Print a new random code, or add CODE. Hand it out as the study's page with ?invite=CODE."""
    with location.open() as database:
        click.echo(database.run(lambda connection: stored.add(connection, code, uses)))


@invitations.command()
@click.argument("code")
@click.argument("uses", type=_USES, required=False)
@click.option("--none", "is_lifted", is_flag=True, help="Lift the limit.")
@common_options
def limit(location: Location, code: str, uses: int | None, is_lifted: bool) -> None:
    """Let CODE admit USES devices in all, counting those that it has admitted."""
    if is_lifted == bool(uses):
        raise click.UsageError("give the number of uses, or --none")
    with location.open() as database:
        now = database.run(lambda connection: stored.limit(connection, code, uses))
        sync_ledgers(database, None)
    most = f"of at most {uses:,}" if uses else "and has no limit"
    click.echo(f"{now.code} has admitted {counted(now.uses, 'device')} {most}. It is {now.state}.")


@invitations.command()
@click.argument("code")
@common_options
def withdraw(location: Location, code: str) -> None:
    """Stop CODE from admitting devices, for good."""
    with location.open() as database:
        now = database.run(lambda connection: stored.withdraw(connection, code))
        sync_ledgers(database, None)
    click.echo(f"{now.code} admits nobody now. The study keeps its {counted(now.members, 'member')}.")
