"""Builds and starts the load generator."""

import atexit
import functools
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labnet.namespaces import INTERNET, background
from labnet.topology import LabError

PACED_PORT = 5003
"""As in load.h."""


@functools.cache
def compiled(name: str) -> Path:
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    program = Path(folder.name, name)
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-pthread", "-o", program, source], check=True)
    return program


@contextmanager
def load_server(address: str) -> Iterator[None]:
    with background(INTERNET.command(compiled("load_server"), address)) as server:
        assert server.stdout
        if not server.stdout.readline():
            raise LabError("the load server did not start")
        yield
