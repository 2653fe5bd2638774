"""A case takes `scene`, and runs over both IP versions in each of three ways, with the same assertions:

direct      no relay, so what passes here is what an app expects
run         through `pingless-agent run`
off-loop    through a relay that calls connect() on another thread, as on Android
"""

import resource
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from labnet.programs import Agent

pytest.register_assert_rewrite("streams", "datagrams", "relay_host")

from app_spaces import Space  # noqa: E402
from relay_host import hosted_relay  # noqa: E402
from scene import Scene  # noqa: E402
from streams import PATIENCE  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def many_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="session")
def servers():
    with Space.of_lab("internet") as space:
        yield space


@pytest.fixture(scope="session")
def router():
    with Space.of_lab("router") as space:
        yield space


@pytest.fixture(scope="session")
def device():
    """Where the relay's own sockets are, and the apps of the direct way."""
    with Space.of_lab("device") as space:
        yield space


@pytest.fixture(scope="module", autouse=True)
def forget_path_mtus(device, servers):
    """The lab's other tests expect to discover the narrow path themselves."""
    yield
    for space in device, servers:
        for version in 4, 6:
            space.ip("route flush cache", version=version)


@pytest.fixture(scope="module")
def under_run(tmp_path_factory):
    command = Agent(tmp_path_factory.mktemp("state")).command("run", "--", "sh", "-c", "echo $$; exec cat")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        try:
            pid = int(agent.stdout.readline())
            with Space(f"/proc/{pid}/ns/net", relayed=True, mounts_of=pid) as space:
                yield space
            agent.stdin.close()
            assert agent.wait(PATIENCE) == 0
        finally:
            agent.kill()


@pytest.fixture(scope="module")
def off_loop():
    with hosted_relay(connectOffLoop=True) as host:
        yield host.space
        host.await_no_connections()


@pytest.fixture(params=["direct", "run", "off-loop"])
def apps(request):
    return request.getfixturevalue({"direct": "device", "run": "under_run", "off-loop": "off_loop"}[request.param])


@pytest.fixture
def scene(apps, servers, topology, ip_version):
    with Scene(apps, servers, topology, ip_version) as scene:
        yield scene


@pytest.fixture(params=["app", "server"])
def ends(request, scene):
    """A new connection, with first the app's end and then the server's as the one that acts."""
    app, server = scene.connect()
    return (app, server) if request.param == "app" else (server, app)


@pytest.fixture
def without_route(device, topology, ip_version):
    """Within `with without_route():` the device has no default route for the case's IP version."""
    route = f"default via {topology.gateway.address(ip_version)}"

    @contextmanager
    def remove():
        device.ip(f"route del {route}", version=ip_version)
        try:
            yield
        finally:
            device.ip(f"route add {route}", version=ip_version)

    return remove


@pytest.fixture
def own_relay(servers, topology):
    """`own_relay(version, **settings)` starts a relay for this case alone, and returns it with its scene."""
    with ExitStack() as stack:

        def start(version, **settings):
            host = stack.enter_context(hosted_relay(**settings))
            return host, stack.enter_context(Scene(host.space, servers, topology, version))

        yield start
