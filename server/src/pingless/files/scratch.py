"""Folders for work in progress. They may hold volunteers' rows, so none may outlast its process, however that ends.

A process removes its own folders. If it is killed, a watching shell does. If both die, as in a power cut, the next
`sweep` does: each folder is named in a claim, a small file that is locked for as long as the process lives.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_state_path

from pingless.errors import PinglessError
from pingless.files.locks import lock, lock_file, try_exclusive

_PREFIX = "pingless-scratch-"
_CLAIM = ".claim"
# The shell's input is a pipe from this process, which the kernel closes when the process dies.
_REMOVE_AT_DEATH = 'read -r _; exec rm -rf -- "$0"'


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """A new folder that only its owner can read, by default in the system's temporary folder."""
    folder = (within or Path(tempfile.gettempdir())).absolute() / _new_name()
    with _watched(folder), _claimed(folder.name, str(folder)):
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def scratch_in_store(url: str) -> Iterator[str]:
    """Yields the name of a new scratch folder within an object store's URL."""
    name = _new_name()
    with _claimed(name, url):
        yield name


def sweep(*, stores: bool = False) -> None:
    """Removes the scratch folders of this user's dead processes. What cannot be removed now keeps its claim.

    Those in object stores are removed only with `stores`, since a store may take long to answer.
    """
    for claim in (path for folder in _claim_folders() for path in folder.glob(f"{_PREFIX}*{_CLAIM}")):
        with suppress(OSError, ValueError, PinglessError):
            # Anyone can write to the temporary folder.
            if sys.platform != "win32" and claim.lstat().st_uid != os.geteuid():
                continue
            with claim.open("rb") as file:
                # An empty claim is about to be locked.
                if not os.fstat(file.fileno()).st_size or not try_exclusive(file.fileno()):
                    continue
                place = os.fsdecode(file.read())
                if _is_store(place) and not stores:
                    continue
                _remove(claim.stem, place)
            claim.unlink()


def _new_name() -> str:
    return f"{_PREFIX}{uuid4().hex}"


def _claim_folders() -> list[Path]:
    """The folders that hold claims: one that outlasts a reboot, and one for a user with no home to write to."""
    return [user_state_path("pingless") / "scratch", Path(tempfile.gettempdir())]


@contextmanager
def _claimed(name: str, place: str) -> Iterator[None]:
    sweep(stores=_is_store(place))
    with ExitStack() as held:
        lasting, temporary = (folder / f"{name}{_CLAIM}" for folder in _claim_folders())
        try:
            claim = held.enter_context(_written(lasting, place))
        except OSError:
            claim = held.enter_context(_written(temporary, place))
        try:
            yield
        finally:
            _remove(name, place)
            held.close()
            claim.unlink(missing_ok=True)


@contextmanager
def _written(claim: Path, place: str) -> Iterator[Path]:
    claim.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock_file(claim) as descriptor:
        lock(descriptor)
        os.write(descriptor, os.fsencode(place))
        yield claim


@contextmanager
def _watched(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_AT_DEATH, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        # Out of reach of a signal to this process's group.
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            # A forked child may hold the pipe open.
            watcher.kill()


def _is_store(place: str) -> bool:
    return not Path(place).is_absolute()


def _remove(name: str, place: str) -> None:
    """Removes a scratch folder. Only one named `name` is ever removed, whatever a damaged claim says."""
    if _is_store(place):
        from pingless.files.places import Place

        Place(place).remove_folder(name)
    else:
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(place).with_name(name))
