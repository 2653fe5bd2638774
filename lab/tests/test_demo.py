"""The demo prints, out of the study's database, the delays that the lab was set to."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = [sys.executable, Path(__file__).parents[1] / "demo.py"]


@pytest.fixture(scope="module")
def output():
    return subprocess.run(DEMO, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


def rows(output, title):
    header, _, *lines = output.split(f"\n{title}\n")[1].split("\n\n")[0].splitlines()
    # On a loaded machine a program can end before its socket has been looked up.
    return [dict(zip(header.split(), line.split(), strict=True)) for line in lines if "(unknown)" not in line]


def assert_near(row, set_ms):
    assert int(row["set_ms"]) == set_ms
    assert int(row["samples"]) == int(row["attempts"])
    # A loaded machine makes the lab itself late, but not by as much as the next path's delay.
    assert set_ms <= float(row["median_ms"]) < set_ms + 20


def test_connections_show_each_programs_servers(output, topology):
    python = Path(sys.executable).resolve().name
    expected = [("curl", "near"), ("curl", "distant"), ("git-remote-http", "mid"), (python, "near"), (python, "far")]
    found = {(row["app"], row["domain"]): row for row in rows(output, "TCP connections")}
    assert found.keys() == {(app, topology[path].domain) for app, path in expected}
    for app, path in expected:
        assert_near(found[app, topology[path].domain], topology[path].rtt_ms)


def test_look_ups_show_the_resolver(output, topology):
    found = rows(output, "DNS look-ups")
    assert len(found) == 3
    for row in found:
        assert_near(row, topology["resolver"].rtt_ms)


def test_is_marked_as_lab_traffic_and_gives_a_command_to_try(output, pingless_agent):
    assert "Lab traffic" in output
    assert f"{shlex.quote(str(pingless_agent))} run -- " in output


def test_ends_with_a_synthetic_finding_its_report_and_the_dashboards_command(output, pingless):
    ending = output.partition("Synthetic data")[2]
    assert "ms slower" in " ".join(ending.split())
    assert Path(ending.partition("for that ISP: ")[2].splitlines()[0]).read_bytes().startswith(b"%PDF")
    assert shlex.split(ending.splitlines()[-1])[:3] == [str(pingless), "dashboards", "--data"]


def test_fails_when_a_program_fails():
    done = subprocess.run(
        DEMO, env=os.environ | {"CURL_CA_BUNDLE": os.devnull}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 1
    assert "demo: measuring ended with status" in done.stderr
    assert "set_ms" not in done.stdout
