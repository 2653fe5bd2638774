"""The agent's archive, on a machine that has no Java."""

import re

from bubblewrap import Container, show_folder, write_etc
from network import Network


def test_unpacked_anywhere_it_measures_a_command(agent, tmp_path):
    etc = write_etc(tmp_path / "etc", {"www.example.com": ["203.0.113.1"]})
    (tmp_path / "site").mkdir()
    with Network() as network, show_folder(network.host("203.0.113.1"), tmp_path / "site"):
        # With -Xshare:on, a class archive that did not fit would be an error.
        variables = {"JAVA_HOME": "/nowhere", "PINGLESS_JAVA_OPTIONS": "-Xshare:on"}
        files = etc | {"/opt/my tools": agent}
        machine = Container(network.host("198.51.100.77"), 1000, variables, files, {}, tmp_path / "log")
        done = machine.attempt("/opt/my tools/bin/pingless-agent", "run", "--", "curl", "-s", "www.example.com:8000")
    assert done.returncode == 0, done.stderr
    assert "Directory listing" in done.stdout
    assert re.search(r"^curl +1 +0 +\d", done.stderr, re.M)
