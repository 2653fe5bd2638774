"""Writes a file or a folder so that it is never seen, or left, half written."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pingless.errors import PinglessError
from pingless.files.scratch import scratch_folder


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that atomically replaces `path` once it is complete. Only its owner can read it."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise PinglessError(f"cannot write {path}: it is a folder, a device or a pipe")
    with _failing(path), scratch_folder(target.parent) as scratch:
        unfinished, unnamed = scratch / target.name, _unnamed_file(scratch)
        with unfinished.open("wb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed is not None:
                # Without a folder's descriptor, Python would link to the symbolic link itself.
                os.link(f"/proc/self/fd/{unnamed}", unfinished, src_dir_fd=unnamed)
        # A memory stick's file system has no modes.
        with suppress(PermissionError):
            unfinished.chmod(0o600)
        unfinished.replace(target)


@contextmanager
def creating_folder(path: Path) -> Iterator[Path]:
    """Gives a folder to fill, which then takes the place of `path`. That must be empty, if it exists."""
    with _failing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(path.parent) as scratch:
            unfinished = scratch / path.name
            unfinished.mkdir(mode=0o700)
            yield unfinished
            with suppress(FileNotFoundError):
                path.rmdir()
            unfinished.rename(path)


def _unnamed_file(folder: Path) -> int | None:
    """Opens an O_TMPFILE file, which vanishes with its process. Returns None where the system has no such files."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None


@contextmanager
def _failing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PinglessError(f"cannot write {path}: {error.strerror or error}") from error
