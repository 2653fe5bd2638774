"""`pingless settings`."""

import re
from datetime import date
from pathlib import Path

import click

from pingless.cli.options import Location, common_options, version_option
from pingless.cli.output import counted, visible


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
    from pingless.settings import example_settings

    values = {key: _typed(key, value) for key, _, value in (each.partition("=") for each in given)}
    click.echo(example_settings(**values).encode(), nl=False)


def _typed(key: str, value: str) -> str | int | list[str]:
    if key in ("invitation_codes", "domains"):
        return value.split(",")
    return int(value) if key.endswith("_days") and re.fullmatch("[0-9]{1,9}", value) else value


@settings.command()
@click.argument("file", type=click.Path(path_type=Path))
def check(file: Path) -> None:
    """Say what FILE means, or what is wrong with it. No database is touched."""
    from pingless.settings import read_settings

    study = read_settings(file)
    meaning = {
        "Name": study.name,
        "Institution": study.institution or "none",
        "Contact": study.contact or "none",
        "Consent version": study.consent_version,
        **lifetime_in_words(study.retention_days, study.end_date, study.has_ended),
        "Backups stay": f"for {counted(study.backup_days, 'day')}",
        "Joining": f"by {counted(len(study.invitation_codes), 'invitation code')}"
        if study.invitation_codes
        else "open",
        "Names": f"only under {counted(len(study.domains), 'domain')}" if study.domains else "of any domain",
    }
    for label, value in meaning.items():
        click.echo(f"{label + ':':<17}{visible(value)}")


@settings.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--shorten-retention", is_flag=True, help="Accept settings whose shorter retention deletes records.")
@common_options
def apply(location: Location, file: Path, shorten_retention: bool) -> None:
    """Put FILE in force. Running servers follow within seconds."""
    from pingless.settings import read_settings
    from pingless.storage.studies import adopt

    study = read_settings(file)
    with location.open() as database:
        database.run(lambda connection: adopt(connection, study, shorten_retention))
    click.echo(f"{visible(study.name)} now runs on these settings.")


def lifetime_in_words(retention_days: int | None, end_date: date | None, has_ended: bool) -> dict[str, str]:
    return {
        "Records stay": f"for {counted(retention_days, 'day')}" if retention_days else "until a device leaves",
        "Last day": f"{end_date or 'none'}{' (it has passed)' if has_ended else ''}",
    }
