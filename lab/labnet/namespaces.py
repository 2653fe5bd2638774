"""Running programs and making sockets in the lab's other network namespaces."""

import ctypes
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from labnet.topology import LabError, lab_folder

Command = Sequence[str | Path]

_CLONE_NEWNET = 0x40000000


@contextmanager
def background(command: Command, stderr: IO[str] | None = None) -> Iterator[subprocess.Popen[str]]:
    """Runs a command with piped input and output, and kills it and its children at the end of the block."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        bufsize=1,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def await_pid_file(server: subprocess.Popen[str], file: Path) -> None:
    """Waits for a server that writes this file once it has opened its sockets."""
    while not file.exists():
        if server.poll() is not None:
            raise LabError(f"{file.stem} did not start")
        time.sleep(0.01)


@dataclass(frozen=True)
class Namespace:
    name: str
    """`device`, `router` or `internet`, or the whole path of any other."""

    def command(self, *command: str | Path) -> list[str | Path]:
        return ["nsenter", f"--net={lab_folder() / self.name}", "--", *command]

    def run(self, *command: str | Path, stdin: str | None = None) -> str:
        """Returns the output of a command that must succeed."""
        return subprocess.run(self.command(*command), input=stdin, check=True, stdout=subprocess.PIPE, text=True).stdout

    def socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """Returns a socket that belongs to this namespace, whichever thread uses it."""

        def enter() -> None:
            with (lab_folder() / self.name).open() as file:
                if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET) != 0:
                    raise OSError(ctypes.get_errno(), f"cannot enter the {self.name} namespace")

        with ThreadPoolExecutor(1, initializer=enter) as thread:
            return thread.submit(socket.socket, family, kind).result()


DEVICE = Namespace("device")
ROUTER = Namespace("router")
INTERNET = Namespace("internet")
