"""`pingless settings`."""

import re
from datetime import date
from pathlib import Path

import click

from pingless.cli import version_option
from pingless.cli.options import Location, common_options
from pingless.cli.output import counted, visible
from pingless.storage.terms import adopt
from pingless.terms.settings import example_settings, read_settings


@click.group()
@version_option
def settings() -> None:
    """Write, check and apply a study's settings file, for `serve`."""


@settings.command()
@click.option(
    "--set", "given", multiple=True, metavar="KEY=VALUE", help="Fill this setting in. A list has commas. Repeatable."
)
def example(given: tuple[str, ...]) -> None:
    """Print a commented file to start from."""
    values = {key: _typed(key, value) for key, _, value in (each.partition("=") for each in given)}
    click.echo(example_settings(**values).encode(), nl=False)


def _typed(key: str, value: str) -> str | int | list[str]:
    if key in ("invitation_codes", "domains", "facts"):
        return value.split(",") if value else []
    return int(value) if key.endswith("_days") and re.fullmatch("[0-9]{1,9}", value) else value


@settings.command()
@click.argument("file", type=click.Path(path_type=Path))
def check(file: Path) -> None:
    """Say what FILE means, or what is wrong with it. No database is touched."""
    terms = read_settings(file)
    meaning = {
        "Name": terms.name,
        "Institution": terms.institution or "none",
        "Contact": terms.contact or "none",
        "Consent version": terms.consent_version,
        **lifetime_in_words(terms.retention_days, terms.end_date, terms.has_ended),
        "Backups stay": f"for {counted(terms.backup_days, 'day')}",
        "Joining": f"by {counted(len(terms.invitation_codes), 'invitation code')}"
        if terms.invitation_codes
        else "open",
        "Names": f"only under {counted(len(terms.domains), 'domain')}" if terms.domains else "of any domain",
        "Further facts": ", ".join(terms.facts) or "none",
    }
    for label, value in meaning.items():
        click.echo(f"{label + ':':<17}{visible(value)}")


@settings.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--shorten-retention", is_flag=True, help="Accept settings whose shorter retention deletes records.")
@common_options
def apply(location: Location, file: Path, shorten_retention: bool) -> None:
    """Put FILE in force. Running servers follow within seconds."""
    terms = read_settings(file)
    with location.open() as database:
        database.run(lambda connection: adopt(connection, terms, shorten_retention))
    click.echo(f"{visible(terms.name)} now runs on these settings.")


def lifetime_in_words(retention_days: int | None, end_date: date | None, has_ended: bool) -> dict[str, str]:
    return {
        "Records stay": f"for {counted(retention_days, 'day')}" if retention_days else "until a device leaves",
        "Last day": f"{end_date or 'none'}{' (it has passed)' if has_ended else ''}",
    }
