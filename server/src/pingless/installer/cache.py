"""Installs a program into the user's cache once, however many commands ask for it at a time."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from pingless.files import locks
from pingless.installer import programs


def installed_once(folder: str, name: str, install_afresh: Callable[[Path, Path, int], None]) -> Path:
    """Returns a program's folder in the user's cache, first calling `install_afresh(folder, log, lock)` if needed."""
    prefix = user_cache_path("pingless").resolve() / folder
    done = prefix / ".installed"
    if done.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locks.lock_file(prefix.with_suffix(".lock")) as lock:
        if not locks.try_exclusive(lock):
            report(f"Waiting for another command that is installing {name}")
            locks.lock(lock)
        if not done.exists():
            log = prefix.with_suffix(".log")
            log.write_text("")
            shutil.rmtree(prefix, ignore_errors=True)
            install_afresh(prefix, log, lock)
            # Written last, so that an interrupted installation is repeated.
            done.touch()
    return prefix


def conda_packages(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def create_environment(prefix: Path, packages: list[str], purpose: str, log: Path, lock: int) -> None:
    options = ["--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix", str(prefix)]
    programs.run([programs.find("micromamba"), "create", *options, *packages], purpose=purpose, log=log, lock=lock)


def report(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
