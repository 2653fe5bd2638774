"""Refuses the features that do not run on this operating system."""

import sys

from pingless.errors import PinglessError


def require_linux(what: str, advice: str) -> None:
    if sys.platform != "linux":
        raise PinglessError(f"{what} runs on Linux only: {advice}")


def refuse_windows(what: str) -> None:
    if sys.platform == "win32":
        raise PinglessError(f"{what} does not run on Windows: use Linux, WSL or macOS")
