"""Fixtures for tests that run inside the lab: `build/bin/pingless-lab -- pytest lab/tests`."""

from contextlib import ExitStack

import pytest

from labnet.namespaces import INTERNET, background
from labnet.programs import Agent, launcher
from labnet.topology import LabError, lab_folder, load_topology


def pytest_configure():
    try:
        lab_folder()
    except LabError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture(scope="session")
def topology():
    """`topology["near"]` is a path, with `.domain`, `.rtt_ms`, `.server.ipv4` and `.spare.ipv6`."""
    return load_topology()


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def ip_version(request):
    """Runs the test once for each version; `path.server.address(ip_version)` picks the address."""
    return request.param


@pytest.fixture(scope="session")
def pingless():
    return launcher("pingless")


@pytest.fixture(scope="session")
def pingless_agent():
    return launcher("pingless-agent")


@pytest.fixture
def agent(tmp_path):
    """A new device. `agent.run("curl", url)` has `.returncode`, `.stdout`, `.stderr`, `.records`, `.of_kind("tcp")`."""
    return Agent(tmp_path / "agent-state")


@pytest.fixture(scope="session")
def internet():
    """`internet.socket(family, kind)` makes a server's socket; `internet.run(*command)` returns the output."""
    return INTERNET


@pytest.fixture
def start():
    """`start(*command)` runs a process, with piped text input and output, until the test ends."""
    with ExitStack() as processes:
        yield lambda *command: processes.enter_context(background(command))


@pytest.fixture
def start_in_internet(start):
    """As `start`, in the internet namespace."""
    return lambda *command: start(*INTERNET.command(*command))
