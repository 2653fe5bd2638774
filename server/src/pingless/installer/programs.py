"""Finds and runs the programs that set the private database up."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pingless.errors import PinglessError

_HOW_TO_GET = {
    "cc": "the package build-essential (Debian, Ubuntu) or gcc (Fedora, Arch)",
    "make": "the package make",
    "micromamba": "it as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html describes",
    "unshare": "the package util-linux",
    "apt-get": "the package apt",
}


def search_path() -> str:
    """PATH, or the usual folders when a service manager or `env -i` has left none."""
    return os.environ.get("PATH") or "/usr/local/bin:/usr/bin:/bin"


def find(name: str, needed_by: str = "the private database") -> str:
    path = shutil.which(name, path=search_path())
    if path is None:
        raise PinglessError(f"{needed_by} needs {name}: install {_HOW_TO_GET[name]}")
    return path


def run(
    command: Sequence[str | Path],
    *,
    purpose: str,
    log: Path,
    lock: int,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Runs a command with its output appended to `log`.

    The command inherits `lock`, so that if this process is killed the next one waits for the orphan.
    """
    with log.open("ab") as output:
        status = subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**os.environ, "PATH": search_path()} if environment is None else environment,
            pass_fds=[lock],
        )
    if status != 0:
        raise PinglessError(f"cannot {purpose}: {last_error_line(log)} (see {log})")


def last_error_line(log: Path) -> str:
    """The line at the end of a log that most likely names the cause of a failure."""
    lines = [line.strip() for line in log.read_text(errors="replace").strip().splitlines()[-10:]]
    complaints = [line for line in lines if any(word in line.lower() for word in ("error", "fatal", "panic"))]
    return (complaints or lines or ["it gave no reason"])[-1]
