"""`pingless-agent run` as a wrapper: the command should not notice that it has one."""

import hashlib
import os
import pty
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest


def run(agent, *command, options=(), wrapper=(), **keywords):
    """Like `agent.run`, in bytes and with more control over how the agent is started."""
    line = [*wrapper, *agent.command("run", *options, "--", *command)]
    return subprocess.run(line, capture_output=True, timeout=120, check=False, **keywords)


def started(agent, script, **keywords):
    """Starts a Python script under the agent, and returns once it has printed a line."""
    line = agent.command("run", "--", sys.executable, "-uc", script)
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords)
    return process, process.stdout.readline()


def test_streams_are_the_commands_own(agent):
    data = bytes(range(256)) * 4096
    done = run(agent, "sh", "-c", "cat; echo complaint >&2", input=data)
    assert done.stdout == data
    assert done.stderr.startswith(b"complaint\n")


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137)])
def test_exit_status_is_the_commands(agent, script, status):
    assert run(agent, "sh", "-c", script).returncode == status


def test_arguments_environment_and_folder_arrive_unchanged(agent, tmp_path):
    arguments = [b"", b"two words", b"*", b"@file", b"--state", b"--help", b"caf\xc3\xa9", b"not text \xff"]
    folder = tmp_path / "a földer"
    folder.mkdir()
    environment = {b"PATH": os.environb[b"PATH"], b"LC_ALL": b"C", b"root": b"\xfe $x"}
    environment[b"JAVA_TOOL_OPTIONS"] = b"-XX:+UseG1GC"
    script = 'printf "%s\\n" "$@" "$root" "$LC_ALL" "$JAVA_TOOL_OPTIONS" "${_JAVA_SR_SIGNUM-unset}" "$(pwd -P)"'
    done = run(agent, "sh", "-c", script, "sh", *arguments, env=environment, cwd=folder)
    assert done.stdout.split(b"\n")[:-1] == [*arguments, b"\xfe $x", b"C", b"-XX:+UseG1GC", b"unset", bytes(folder)]


def test_command_has_the_descriptors_and_limits_it_would_have_had(agent):
    report = "ls /proc/$$/fd; ulimit -Sn; grep SigBlk /proc/self/status; umask"
    wrapper = ["sh", "-c", 'ulimit -Sn 500; exec "$@" 7</dev/null', "sh"]
    direct = subprocess.run([*wrapper, "sh", "-c", report], capture_output=True, check=True)
    assert b"7\n" in direct.stdout
    assert run(agent, "sh", "-c", report, wrapper=wrapper).stdout == direct.stdout


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTERM"])
def test_signal_reaches_the_command_which_keeps_its_network(agent, name):
    process, _ = started(
        agent,
        f"""
import signal, sys, urllib.request
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.{name}])
print("ready")
signal.sigwait([signal.{name}])
print(urllib.request.urlopen("http://near.example.com/small").status)
sys.exit(9)
""",
    )
    process.send_signal(getattr(signal, name))
    out, err = process.communicate(timeout=60)
    assert (out, process.returncode) == ("200\n", 9)
    assert "python" in err


def test_ctrl_c_at_a_terminal_reaches_the_command_once(agent):
    script = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", os.isatty(0))
signal.sigwait([signal.SIGINT])
print("again", signal.sigtimedwait([signal.SIGINT], 1))
"""
    terminal, device = pty.openpty()
    line = ["setsid", "--ctty", *agent.command("run", "--", sys.executable, "-uc", script)]
    with subprocess.Popen(line, stdin=device, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready True\n"
        os.write(terminal, b"\x03")
        assert process.communicate(timeout=60)[0] == "again None\n"
    assert process.returncode == 0
    os.close(terminal)
    os.close(device)


def test_signal_for_the_group_arrives_once_and_a_later_one_for_the_agent_too(agent):
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready")
signal.sigwait([signal.SIGTERM])
print("again", signal.sigtimedwait([signal.SIGTERM], 1))
signal.sigwait([signal.SIGTERM])
"""
    process, _ = started(agent, script, start_new_session=True)
    os.killpg(process.pid, signal.SIGTERM)
    assert process.stdout.readline() == "again None\n"
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 0


def test_killing_the_agent_kills_the_command(agent):
    process, _ = started(agent, "import time; print('ready'); time.sleep(600)")
    process.kill()
    # The output ends only when the command, which holds it too, is gone.
    assert process.communicate(timeout=30)[0] == ""


@pytest.mark.parametrize("size", [1, 300_000, 30_000_000])
def test_what_the_command_wrote_before_exiting_is_delivered(agent, internet, topology, size):
    address = topology["plain"].spare.ipv4

    def receive(listener):
        connection, _ = listener.accept()
        digest = hashlib.sha256()
        with connection:
            time.sleep(1.5)
            while data := connection.recv(65536):
                digest.update(data)
                time.sleep(0.002)
        return digest.hexdigest()

    with internet.socket() as listener, ThreadPoolExecutor(1) as server:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        listener.bind((address, 0))
        listener.listen()
        listener.settimeout(60)
        received = server.submit(receive, listener)
        script = f"""
import hashlib, os, socket
data = os.urandom({size})
print(hashlib.sha256(data).hexdigest(), flush=True)
connection = socket.create_connection({listener.getsockname()})
connection.sendall(data)
os._exit(0)
"""
        measured = agent.run(sys.executable, "-c", script)
        assert received.result(timeout=60) == measured.stdout.strip()
    assert measured.returncode == 0


def test_datagram_sent_just_before_exiting_is_delivered(agent, internet, topology):
    with internet.socket(kind=socket.SOCK_DGRAM) as server:
        server.bind((topology["plain"].spare.ipv4, 0))
        server.settimeout(30)
        host, port = server.getsockname()
        agent.run("bash", "-c", f"printf goodbye >/dev/udp/{host}/{port}")
        assert server.recv(100) == b"goodbye"


def test_process_left_behind_does_not_hold_the_agent(agent):
    chatter = "printf 'GET /small HTTP/1.1\\r\\n'; while sleep 0.1; do printf 'a: b\\r\\n'; done"
    script = f"exec 3<>/dev/tcp/near.example.com/80; ({chatter}) >&3 2>&- & echo $!"
    measured = agent.run("bash", "-c", script, timeout=30)
    with suppress(ProcessLookupError):
        os.kill(int(measured.stdout), signal.SIGKILL)
    assert measured.returncode == 0


def test_chosen_resolver_and_mtu(agent, topology):
    resolver = topology["mid"].server.ipv6
    script = "curl -sS near.example.com/small >/dev/null && ip -o link show pingless0"
    measured = agent.run("sh", "-c", script, options=["--dns", resolver, "--mtu", "1400"])
    assert " mtu 1400 " in measured.stdout
    assert {record["ip"] for record in measured.of_kind("dns")} == {resolver}


@pytest.mark.parametrize("loopback", ["127.0.0.53", "::1"])
def test_resolver_on_the_hosts_loopback_is_reached(agent, start, topology, loopback):
    forwarder = f"""
import socket
near = socket.socket(socket.AF_INET6 if ":" in {loopback!r} else socket.AF_INET, socket.SOCK_DGRAM)
near.bind(({loopback!r}, 53))
far = socket.socket(type=socket.SOCK_DGRAM)
far.connect(({topology["resolver"].server.ipv4!r}, 53))
print("ready")
while True:
    query, client = near.recvfrom(512)
    far.send(query)
    near.sendto(far.recv(512), client)
"""
    start(sys.executable, "-uc", forwarder).stdout.readline()
    measured = agent.run("curl", "-fsS", "near.example.com/small", options=["--dns", loopback])
    assert measured.returncode == 0, measured.stderr
    assert {(each["ip"], each["resolver_scope"]) for each in measured.of_kind("dns")} == {(loopback, "link")}


@pytest.mark.parametrize("linked", [False, True], ids=["file", "link"])
def test_command_follows_when_the_host_replaces_its_resolver(agent, tmp_path, linked):
    """The host here is a mount namespace with an /etc of its own."""
    etc, elsewhere = tmp_path / "etc", tmp_path / "elsewhere"
    etc.mkdir()
    elsewhere.mkdir()
    file = (elsewhere if linked else etc) / "resolv.conf"
    file.write_text("nameserver 127.0.0.53\n")
    if linked:
        (etc / "resolv.conf").symlink_to(file)
    host = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
    script = "echo ready; read -r _; until grep -q '^search new' /etc/resolv.conf && ! grep -q 127 /etc/resolv.conf; do"
    script += " sleep 0.1; done; cat /etc/resolv.conf"
    line = [*host, *agent.command("run", "--", "timeout", "30", "sh", "-c", script)]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        (tmp_path / "new").write_text("nameserver 127.0.0.54\nsearch new.example\n")
        (tmp_path / "new").replace(file)
        assert process.communicate("\n", timeout=60)[0] == "nameserver 198.19.255.53\nsearch new.example\n"


def test_json_lines_are_private(agent, tmp_path):
    run(agent, "true", options=["--jsonl", tmp_path / "lines"])
    assert (tmp_path / "lines").stat().st_mode & 0o077 == 0


def test_runs_without_root(agent):
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    done = run(agent, "sh", "-c", "id -u; curl -fsS -o /dev/null far.example.com/small", wrapper=as_user)
    assert (done.returncode, done.stdout) == (0, b"1000\n")
    assert b"curl" in done.stderr


@pytest.mark.parametrize(
    ("closing", "advice"),
    [
        ("echo 0 >/proc/sys/user/max_user_namespaces", b"sysctl -w user.max_user_namespaces="),
        ("mount -t tmpfs none /dev/net", b"modprobe tun"),
        ("mount -t tmpfs none /dev/net && install -m 0 /dev/null /dev/net/tun", b"chmod 666 /dev/net/tun"),
    ],
)
def test_closed_facility_is_named_with_the_way_to_open_it(agent, closing, advice):
    script = f'{closing} && exec setpriv --bounding-set=-dac_override,-dac_read_search "$@"'
    done = run(agent, "echo", "ran", wrapper=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"])
    assert (done.returncode, done.stdout) == (125, b"")
    assert advice in done.stderr
    assert done.stderr.count(b"\n") == 1


@pytest.mark.parametrize(
    ("options", "command", "status", "cause"),
    [
        ([], "no-such-program", 127, b"no-such-program: command not found"),
        ([], "/etc/passwd", 126, b"not an executable file"),
        (["--mtu", "1279"], "echo", 2, b"--mtu"),
        (["--mtu", "65536"], "echo", 2, b"--mtu"),
        (["--dns", "example.com"], "echo", 2, b"not an IP address"),
        (["--jsonl", "/no/such/folder/file"], "echo", 125, b"/no/such/folder/file"),
    ],
)
def test_bad_command_line_gets_one_line(agent, options, command, status, cause):
    done = run(agent, command, options=options)
    assert (done.returncode, done.stdout) == (status, b"")
    assert cause in done.stderr
    assert done.stderr.count(b"\n") == 1


def test_full_disk_does_not_disturb_the_command(agent):
    done = run(agent, "curl", "-fsS", "-o", "/dev/null", "near.example.com/small", options=["--jsonl", "/dev/full"])
    assert done.returncode == 0
    assert done.stderr.count(b"cannot write /dev/full") == 1
