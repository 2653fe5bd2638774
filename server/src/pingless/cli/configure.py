"""`pingless configure`, which deploy/setup.sh runs."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pingless.cli import version_option
from pingless.cli.lookup_options import maxmind_options
from pingless.terms import BACKUP_DAYS
from pingless.terms.compose import SETTINGS, Answers, Clone

_PURPOSE = "Its aim is to find out which networks and services are slow, and why."
_LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_QUESTIONS = {
    "host": "This machine's DNS name, such as study.example.org",
    "name": "The study's name",
    "institution": "Who runs it",
    "contact": "Where volunteers can reach you",
    "purpose": "Its purpose, in a sentence",
    "retention_days": "Days for which a record is kept",
    "account_id": "MaxMind account id, to name ISPs by GeoLite2 (or Enter for DB-IP, which needs no account)",
    "licence_key": "Its licence key",
}
_ANSWERS = ("name", "institution", "contact", "purpose", "retention_days", "backup_days", "is_open")


def _host(text: str) -> str:
    host = text.strip().lower().removeprefix("https://").removesuffix("/").removesuffix(".")
    if len(host) > 253 or not re.fullmatch(rf"({_LABEL}\.)*(?=[a-z]){_LABEL}", host):
        raise click.BadParameter(f"{text!r} is not a DNS name without a port, such as study.example.org")
    return host


def _words(most: int) -> Callable[[str], str]:
    def text(given: str) -> str:
        words = " ".join(given.split())
        if not 0 < len(words) <= most or re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", words):
            raise click.BadParameter(f"it must be 1 to {most} characters of plain text")
        return words

    return text


@click.command()
@click.option("--host", type=_host, metavar="NAME", help="This machine's DNS name. Every device keeps it for good.")
@click.option("--name", type=_words(255), metavar="TEXT", default="Latency study", help="The study's name.")
@click.option("--institution", type=_words(255), metavar="TEXT", help="Who runs it.")
@click.option(
    "--contact", type=_words(255), metavar="TEXT", help="Where volunteers can reach you, such as an e-mail address."
)
@click.option(
    "--purpose", type=_words(2000), metavar="TEXT", default=_PURPOSE, help="A sentence or two for the consent text."
)
@click.option("--retention-days", type=click.IntRange(1, 36_500), default=365, help="How long a record is kept.")
@click.option("--backup-days", type=click.IntRange(1, 365), default=BACKUP_DAYS, help="How long a backup is kept.")
@click.option("--open", "is_open", is_flag=True, help="Let anyone join, without an invitation code.")
@maxmind_options
@version_option
def configure(**given: Any) -> None:
    """Write the settings of a public study that Compose runs, in this clone of Pingless.

    On a terminal it asks for what the flags leave open. It adds what .env and deploy/study/study.toml lack, and changes
    nothing that they have.
    """
    clone = Clone(Path())
    if not clone.variables.get("PINGLESS_HOST"):
        given["host"] = _answer("host")
    answers = None
    if not clone.has_settings:
        answers = Answers(**{name: _answer(name) for name in _ANSWERS})
        if "PINGLESS_ACCOUNT_ID" not in clone.variables:
            given["account_id"] = _answer("account_id", fallback="")
    elif any(map(_was_given, _ANSWERS)):
        raise click.UsageError("this study has its settings already: to change them, edit their file")
    if given["account_id"] and "PINGLESS_LICENCE_KEY" not in clone.variables:
        given["licence_key"] = _answer("licence_key")
    if given["licence_key"] and not (given["account_id"] or "PINGLESS_ACCOUNT_ID" in clone.variables):
        raise click.UsageError("give --account-id with the licence key")

    variables = {f"PINGLESS_{name.upper()}": given[name] for name in ("host", "account_id", "licence_key")}
    written = clone.complete(answers, {name: value for name, value in variables.items() if value})
    click.echo(f"Wrote {' and '.join(map(str, written))}." if written else "This study is set up already.")
    if answers:
        click.echo(f"Read the consent text in {SETTINGS}, and add your legal basis and ethics approval. Then:")
    click.echo("\n  docker compose up --build --wait")
    click.echo("  docker compose logs server dashboards    # the link for volunteers, and the dashboards' password")


def _was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def _answer(name: str, fallback: str | None = None) -> Any:
    """The flag's value, or else what is typed, or else its default."""
    context = click.get_current_context()
    (flag,) = (each for each in context.command.params if each.name == name)
    value = fallback if context.params[name] is None else context.params[name]
    if name in _QUESTIONS and not _was_given(name) and sys.stdin.isatty():
        secret = name == "licence_key"
        return click.prompt(_QUESTIONS[name], value, type=flag.type, hide_input=secret, show_default=bool(value))
    if value is None:
        raise click.UsageError(f"give {flag.opts[0]}, or run this on a terminal to be asked")
    return value
