"""Reads where notifications go. No flag takes their URLs, since other users can read a command line."""

import functools
import os
from pathlib import Path
from typing import Any

import click

from pingless.cli.options import Command, option
from pingless.errors import PinglessError

VARIABLE = "PINGLESS_NOTIFY"


def notify_option(command: Command) -> Command:
    """Adds --notify-file. The command gets the URLs from that file and from the variable as `notify`."""

    @option(
        "--notify-file",
        type=click.Path(dir_okay=False, allow_dash=True),
        metavar="FILE",
        help=f"Tell the Apprise URLs in this file of incidents, one on each line. Or put the URLs in {VARIABLE}.",
    )
    @functools.wraps(command)
    def notifying(notify_file: str | None, **arguments: Any) -> None:
        urls = [*os.environ.get(VARIABLE, "").split(), *(_read(notify_file) if notify_file else ())]
        command(notify=tuple(dict.fromkeys(urls)), **arguments)

    return notifying


def _read(path: str) -> list[str]:
    if "://" in path:
        raise click.UsageError(f"--notify-file takes a file that holds the URL. Or put the URL in {VARIABLE}")
    try:
        with click.open_file(Path(path).expanduser(), encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except UnicodeError:
        raise PinglessError(f"{path} is not UTF-8 text") from None
    return [line for line in lines if line and not line.startswith("#")]
