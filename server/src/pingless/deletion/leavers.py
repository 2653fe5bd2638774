"""Makes a copy of the study that leaves out any device that withdraws while it is being made."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pingless.errors import PinglessError

_ROUNDS = 5
_DEVICES = "SELECT id FROM devices"

_Output = TypeVar("_Output")
_Result = TypeVar("_Result")


class OutdatedError(Exception):
    """The copy would hold rows that have been deleted."""


def copy_without_leavers(
    path: Path,
    staged: Callable[[Path], AbstractContextManager[_Output]],
    write: Callable[[_Output], _Result],
    *,
    instant: Callable[[], AbstractContextManager[object]],
    fetch: Callable[[str], Iterable[Any]],
) -> _Result:
    """Runs `write` on one consistent state of the study, and starts again if a device is deleted meanwhile.

    `staged` is a function of `files.atomic`. A withdrawal never waits for a copy, which can take an hour.
    """
    for _ in range(_ROUNDS):
        with suppress(OutdatedError):
            with staged(path) as output:
                with instant():
                    copied = set(fetch(_DEVICES))
                    result = write(output)
                if not copied <= set(fetch(_DEVICES)):
                    raise OutdatedError
            # Check again, since flushing a large file to the disk takes time too.
            if copied <= set(fetch(_DEVICES)):
                return result
            (shutil.rmtree if path.is_dir() else Path.unlink)(path.resolve())
    raise PinglessError(f"devices were deleted during each of {_ROUNDS} tries, so {path} was not written: try later")
