"""The flags that name look-up files, and the account from which they are fetched."""

import re
from pathlib import Path

import click

from pingless.cli.options import Command, option
from pingless.geoip.files import KINDS, link_name


def _files(_context: click.Context, _flag: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(
        file for path in paths for file in ([path / link_name(kind) for kind in KINDS] if path.is_dir() else [path])
    )


geoip_option = option(
    "--geoip",
    multiple=True,
    metavar="PATH",
    type=click.Path(path_type=Path),
    callback=_files,
    help="The folder of `pingless geoip update`. Or an ASN and a country file (.mmdb): give the flag for each.",
)


def _credential(text: str) -> str:
    if not re.fullmatch(r"[\w-]*", text.strip(), re.ASCII):
        # For a ValueError, click may quote the value.
        raise click.BadParameter("it must be letters, digits and underscores, as MaxMind shows it")
    return text.strip()


def maxmind_options(command: Command) -> Command:
    account = option(
        "--account-id", type=_credential, metavar="NUMBER", help="Your MaxMind account's id, to use GeoLite2."
    )
    key = option(
        "--licence-key",
        "--license-key",
        "licence_key",
        type=_credential,
        metavar="KEY",
        help="Its licence key. Prefer the variable: other users can read a command line.",
    )
    return account(key(command))
