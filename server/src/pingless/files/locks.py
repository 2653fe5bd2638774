"""File locks, on every system. The kernel frees one when its last holder dies, so none is ever stale."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker
from portalocker import LockFlags

from pingless.errors import PinglessError, first_line


@contextmanager
def lock_file(path: Path) -> Iterator[int]:
    """Opens a file to lock. Leaving closes it and does not unlock it, so a child that inherited it keeps the lock."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def lock(descriptor: int, *, shared: bool = False) -> None:
    """Locks an open file, waiting for as long as that takes."""
    while not _take(descriptor, LockFlags.SHARED if shared else LockFlags.EXCLUSIVE):
        pass  # Windows stops waiting after ten seconds.


def try_exclusive(descriptor: int) -> bool:
    return _take(descriptor, LockFlags.EXCLUSIVE | LockFlags.NON_BLOCKING)


def unlock(descriptor: int) -> None:
    portalocker.unlock(descriptor)


def _take(descriptor: int, flags: LockFlags) -> bool:
    try:
        portalocker.lock(descriptor, flags)
    except portalocker.AlreadyLocked:
        return False
    except portalocker.LockException as error:
        raise PinglessError(f"cannot lock a file: {first_line(error.__cause__ or error)}") from error
    return True
