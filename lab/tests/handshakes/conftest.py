"""The servers that the handshake tests share, and a device for each test file."""

import json
import os
import sys
from pathlib import Path

import pytest

from labnet.nginx import nginx
from labnet.programs import Agent
from labnet.quic_server import quic_servers

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def programs():
    return PROGRAMS


@pytest.fixture(scope="module")
def script():
    """The command that runs one of the Python programs."""
    return lambda name: ["env", f"PYTHONPATH={PROGRAMS.parents[2]}:{PROGRAMS.parent}", sys.executable, PROGRAMS / name]


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return Agent(tmp_path_factory.mktemp("device"))


@pytest.fixture(scope="module")
def views():
    """Runs the servers of nginx.conf. `views(name)` lists what they saw of the connections for that name."""

    def views(name):
        lines = (folder / "views.jsonl").read_text().splitlines()
        return [view for view in map(json.loads, lines) if view["name"] == name]

    with nginx((PROGRAMS / "nginx.conf").read_text()) as folder:
        yield views


@pytest.fixture(scope="module")
def quic_output(topology):
    """Runs the QUIC servers on the spare addresses of two paths."""
    distant = topology["distant"].spare
    with quic_servers(distant.ipv4, distant.ipv6, topology["drop-first"].spare.ipv4) as output:
        os.set_blocking(output.fileno(), False)
        yield output
