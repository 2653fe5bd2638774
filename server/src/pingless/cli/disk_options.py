"""The flags that say where the database's disk is, and how much of it uploads leave free."""

from pathlib import Path

from pingless.cli.options import Command, option
from pingless.files.sizes import parse_size


def _folder_or_size(text: str) -> Path | int:
    if Path(text).is_dir():
        return Path(text).absolute()
    try:
        return parse_size(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither a folder nor a size such as 100GB") from None


def disk_options(command: Command) -> Command:
    place = option(
        "--database-disk",
        type=_folder_or_size,
        metavar="FOLDER|SIZE",
        help="With --database-url: a folder on the database's disk, or the size that it may grow to, such as 100GB.",
    )
    reserve = option(
        "--disk-reserve",
        type=parse_size,
        metavar="SIZE",
        help="Uploads stop when only this much is free. By default a fifth of the disk, from 64 MB to 2 GB.",
    )
    return place(reserve(command))
