"""A folder that may be on this machine or in an object store."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from pingless.errors import PinglessError, first_line

if TYPE_CHECKING:
    from pyarrow import fs

_STORES = ("s3", "gs", "abfs", "abfss")


class Place:
    """A local folder or an object store's URL. Names in it are relative and use `/`. Failures are `PinglessError`."""

    def __init__(self, given: str | Path) -> None:
        url = urlsplit(given) if isinstance(given, str) and "://" in given else None
        if url is None or (url.scheme == "file" and not url.netloc):
            self.scheme = ""
            # Arrow names files with `/` on every system.
            self.url = self.root = Path(_from_url(url.path) if url else given).expanduser().absolute().as_posix()
            return
        if url.password:
            raise PinglessError("a store's URL is kept and shown, so give its secret in the environment instead")
        if url.scheme not in _STORES or not url.netloc:
            raise PinglessError(f"{given} is neither a folder nor a URL such as s3://BUCKET/FOLDER, gs://… or abfs://…")
        self.scheme, self.url = url.scheme, url._replace(path=quote(unquote(url.path), "/=").rstrip("/")).geturl()
        from pyarrow import fs

        with self.failing("reach"):
            self.filesystem, self.root = fs.FileSystem.from_uri(self.url)

    @cached_property
    def filesystem(self) -> "fs.FileSystem":
        # Arrow takes a tenth of a second to import, which a summary can do without.
        from pyarrow import fs

        return fs.LocalFileSystem()

    def __str__(self) -> str:
        return self.url

    @property
    def resolved(self) -> str:
        """The canonical URL or path, which is equal for all names of one folder."""
        return self.url if self.scheme else os.path.realpath(self.url)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def inside(self, name: str) -> "Place":
        url = urlsplit(self.url)
        return Place(url._replace(path=f"{url.path}/{name}").geturl() if self.scheme else Path(self.path(name)))

    def make(self) -> None:
        """Creates the folder, for its owner alone. An object store needs none."""
        if not self.scheme:
            with self.failing("make"):
                Path(self.root).mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def failing(self, verb: str, name: str = "") -> Iterator[None]:
        try:
            yield
        except _failures() as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else first_line(error)
            raise PinglessError(f"cannot {verb} {f'{name} in ' if name else ''}{self}: {cause}") from error

    def names(self) -> list[str]:
        from pyarrow import fs

        with self.failing("list"):
            found = self.filesystem.get_file_info(fs.FileSelector(self.root, allow_not_found=True, recursive=True))
        return sorted(info.path.removeprefix(f"{self.root}/") for info in found if info.is_file)

    def has(self, name: str) -> bool:
        with self.failing("reach"):
            return bool(self.filesystem.get_file_info(self.path(name)).is_file)

    def read(self, name: str) -> bytes:
        with self.failing("read", name), self.filesystem.open_input_file(self.path(name)) as file:
            return bytes(file.read())

    def write(self, name: str, content: IO[bytes]) -> None:
        """Writes a file and flushes it to the disk, so that it would outlast a power cut."""
        path = Path(self.path(name))
        self.make()
        with self.failing("write", name):
            if not self.scheme:
                path.parent.mkdir(parents=True, exist_ok=True)
            with self.filesystem.open_output_stream(self.path(name), compression=None) as file:
                shutil.copyfileobj(content, file)
            if not self.scheme:
                for written in (path, *path.parents[: name.count("/") + 1]):
                    sync(written)

    def remove(self, name: str) -> None:
        """Removes a file if it exists, and then its folder if that is empty."""
        with self.failing("remove", name), suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))
        if "/" in name and not self.scheme:
            with suppress(OSError):
                Path(self.path(name)).parent.rmdir()

    def remove_folder(self, name: str) -> None:
        with self.failing("remove", name), suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path(name))


def _failures() -> tuple[type[Exception], ...]:
    from pyarrow import ArrowException

    return OSError, ArrowException


def _from_url(path: str) -> str:
    from urllib.request import url2pathname

    return url2pathname(path)


def sync(path: Path) -> None:
    """Flushes a file, or a folder's list of names, to the disk."""
    # Windows cannot open a folder, and flushes only what is open for writing.
    on_windows = sys.platform == "win32"
    if on_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
