"""A run whose relay or measuring thread has died neither goes on nor passes for a success."""

import subprocess
from pathlib import Path

import pytest

from labnet.programs import built


@pytest.fixture(scope="module")
def thread_killer(tmp_path_factory):
    folder, jdk = tmp_path_factory.mktemp("thread-killer"), built("tools/jdk/lib/jvm/bin")
    (folder / "manifest").write_text("Premain-Class: StopThread\n")
    subprocess.run([jdk / "javac", "-d", folder, Path(__file__).with_name("programs") / "StopThread.java"], check=True)
    subprocess.run([jdk / "jar", "cfm", "killer.jar", "manifest", "StopThread.class"], cwd=folder, check=True)
    return folder / "killer.jar"


@pytest.mark.parametrize(("thread", "name"), [("pingless-relay", "the relay"), ("pingless-measure", "measuring")])
def test_command_is_stopped_and_the_cause_is_named(agent, thread_killer, tmp_path, monkeypatch, topology, thread, name):
    monkeypatch.setenv("PINGLESS_JAVA_OPTIONS", f"-javaagent:{thread_killer}={thread},{tmp_path}/now")
    # A thread that waits in a system call dies only when traffic wakes it.
    script = f'touch "$0"; for _ in $(seq 300); do echo >/dev/udp/{topology["plain"].spare.ipv4}/9; sleep 0.1; done'
    measured = agent.run("bash", "-c", f"{script} 2>&-; echo finished", tmp_path / "now")
    assert (measured.returncode, measured.stdout) == (125, "")
    (line,) = measured.stderr.splitlines()
    assert line.startswith(f"pingless-agent: {name} failed, and the command was stopped: java.lang.")
