"""ping under `run`, on a host that allows ping sockets and on one with the kernel's default, which allows none."""

import shutil
import subprocess
import sys

import pytest
from own_host import own_host

from labnet.namespaces import background
from labnet.programs import built

ADDRESS = {4: "192.0.2.7", 6: "2001:db8:7::7"}
SETTING = "net.ipv4.ping_group_range"


@pytest.fixture(scope="module")
def ping(tmp_path_factory):
    """`ping(version, *arguments)` is a command. conda-forge's package leaves its pings without the right to execute."""
    prefix = tmp_path_factory.mktemp("inetutils")
    (prefix / "lib").symlink_to(built("tools/clients/lib"))
    (prefix / "bin").mkdir()
    programs = {4: prefix / "bin/ping", 6: prefix / "bin/ping6"}
    for program in programs.values():
        shutil.copyfile(built("tools/clients/bin") / program.name, program)
        program.chmod(0o755)
    return lambda version, *arguments: [programs[version], "--numeric", *arguments]


@pytest.fixture
def closed_host():
    """A new network namespace has the default. The addresses to ping are its own."""
    with own_host("--net") as host:
        host.ip("link set lo up", f"address add {ADDRESS[4]} dev lo")
        host.ip(f"address add {ADDRESS[6]} dev lo nodad", version=6)
        yield host


def test_ping_is_answered_without_a_word_from_the_agent(agent, ping, topology, ip_version):
    measured = agent.run(*ping(ip_version, "--count=1", topology["near"].server.address(ip_version))).checked()
    assert " 0% packet loss" in measured.stdout
    assert "pingless-agent" not in measured.stderr


def test_ordinary_user_can_ping(agent, ping, topology):
    command = agent.command("run", "--", *ping(4, "--count=1", topology["near"].server.ipv4))
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    assert " 0% packet loss" in subprocess.run([*as_user, *command], capture_output=True, text=True, check=True).stdout


def test_refused_ping_gets_one_line_with_a_remedy_that_works(agent, ping, closed_host, ip_version):
    command = agent.command("run", "--", *ping(ip_version, "--count=2", "--timeout=3", ADDRESS[ip_version]))
    refused = closed_host.run(*command)
    assert refused.returncode != 0
    (hint,) = [line for line in refused.stderr.splitlines() if line.startswith("pingless-agent")]
    assert f"sysctl -w {SETTING}='0 2147483647'" in hint

    # The lab has only the group 0, and the kernel takes no range that ends in a group which does not exist there.
    closed_host.run("tee", "/proc/sys/" + SETTING.replace(".", "/"), input="0 0").check_returncode()
    allowed = closed_host.run(*command)
    assert " 0% packet loss" in allowed.stdout
    assert "pingless-agent" not in allowed.stderr


def test_hint_comes_while_ping_is_still_running(agent, ping, closed_host):
    command = closed_host.command(*agent.command("run", "--", *ping(4, "--timeout=60", ADDRESS[4])))
    with background(command, stderr=subprocess.PIPE) as process:
        assert SETTING in process.stderr.readline()
        assert "packet loss" not in process.stdout.readline()
        assert process.poll() is None


def test_no_hint_without_a_ping_that_needs_the_relay(agent, ping, closed_host):
    script = f'printf hello >/dev/udp/{ADDRESS[4]}/9; "$@"'
    done = closed_host.run(*agent.command("run", "--", "bash", "-c", script, "bash", *ping(4, "-c2", "127.0.0.1")))
    assert " 0% packet loss" in done.stdout
    assert "pingless-agent" not in done.stderr


def test_flows_refused_at_a_limit_are_not_taken_for_pings(agent, ping, closed_host):
    """With 100 descriptors, the agent has room for two connections."""
    script = f"""
import socket, subprocess, sys
subprocess.run(sys.argv[1:])
apps = [socket.socket() for _ in range(10)]
print(sum(app.connect_ex(({ADDRESS[4]!r}, 7000)) != 0 for app in apps))
"""
    listen = "import socket, sys; server = socket.create_server(('', 7000)); print(); sys.stdin.read()"
    with background(closed_host.command(sys.executable, "-uc", listen)) as server:
        server.stdout.readline()
        command = agent.command("run", "--", sys.executable, "-c", script, *ping(4, "-c1", "-W1", ADDRESS[4]))
        done = closed_host.run("prlimit", "--nofile=100", *command)
    refused = int(done.stdout.split()[-1])
    assert refused > 0
    assert done.stderr.count(SETTING) == 1
    assert f"new flows refused at a limit: {refused}\n" in done.stderr
    assert f"records that were not stored: {refused}\n" in done.stderr
