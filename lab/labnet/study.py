"""A study's server inside the lab."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labnet.namespaces import DEVICE, Namespace, background
from labnet.programs import launcher
from labnet.topology import LabError


@contextmanager
def study_server(data: Path, *options: str, namespace: Namespace = DEVICE) -> Iterator[str]:
    """Yields the link with which devices join."""
    with background(namespace.command(launcher("pingless"), "serve", "--data", data, *options)) as server:
        assert server.stdout
        try:
            links = (line.split()[1] for line in server.stdout if line.startswith("Join: "))
            if (link := next(links, None)) is None:
                raise LabError(f"`pingless serve` ended with status {server.wait()}")
            yield link
        finally:
            server.terminate()
            status = server.wait(60)
        if status != 0:
            raise LabError(f"`pingless serve` ended with status {status}")
