"""A database that an earlier TimescaleDB made is updated by the first command.

The earlier one is the installed one under the number of its predecessor, so the real update script runs. Commands see
it through mounts of their own, which leave the installation untouched.
"""

import re
import shutil
import subprocess
import sys

import psycopg
import pytest
from commands import finish, start, succeed, summary

from pingless.installer.postgres import install
from pingless.installer.timescaledb_source import VERSION

EARLIER = "2.19.2"
MOUNTING = """
    mount --bind "$1" "$2/installed" && mount --bind "$2/lib" "$1/lib" &&
    mount --bind "$2/extension" "$1/share/extension" && shift 2 && exec "$@"
"""
# Keeps a database running, as its container would. Its arguments are the command `pingless`, unused, and the folder.
HOLDING = """
import pathlib, sys
from pingless.storage.cluster import shared_cluster
with shared_cluster(pathlib.Path(sys.argv[2])):
    print("up", flush=True)
    sys.stdin.read()
"""


def server_with_both(folder, default):
    """What to put before a command, so that its PostgreSQL has both versions and offers `default`."""
    prefix = install()
    for name, place in (("lib", "lib"), ("extension", "share/extension")):
        (folder / name).mkdir(parents=True)
        for file in (prefix / place).iterdir():
            (folder / name / file.name).symlink_to(folder / "installed" / place / file.name)
    (folder / "installed").mkdir()
    for name, place in ((f"timescaledb-{VERSION}.so", "lib"), (f"timescaledb--{VERSION}.sql", "share/extension")):
        content = (prefix / place / name).read_bytes().replace(VERSION.encode(), EARLIER.encode())
        (folder / place.rpartition("/")[2] / name.replace(VERSION, EARLIER)).write_bytes(content)
    control = folder / "extension/timescaledb.control"
    control.unlink()
    control.write_text((prefix / "share/extension" / control.name).read_text().replace(VERSION, default))
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", MOUNTING, "sh", prefix, folder]


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A study's folder, and its summary then."""
    wrapper, data = server_with_both(tmp_path_factory.mktemp("server"), EARLIER), tmp_path_factory.mktemp("earlier")
    succeed("simulate", "--devices", "10", "--rows", "500", "--days", "21", "--data", data, wrapper=wrapper)
    return data, summary("--by", "app", "--data", data, wrapper=wrapper)


@pytest.fixture
def data(earlier, tmp_path):
    return shutil.copytree(earlier[0], tmp_path / "data", ignore=shutil.ignore_patterns("ballast"))


def version(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'").fetchone()[0]


@pytest.fixture
def volume(data, tmp_path):
    """The URL of that study on a newer server that has kept the earlier library, as the makers' images do."""
    wrapper = [*server_with_both(tmp_path / "server", VERSION), sys.executable, "-c", HOLDING]
    process = start(data, wrapper=wrapper, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "up\n", finish(process).stderr
    yield f"host={data}/postgres-17 user=pingless dbname=postgres"
    finish(process)


def test_a_folder_opens_whole_although_its_library_is_gone(earlier, data):
    assert summary("--by", "app", "--data", data) == earlier[1] != []
    assert not re.search("apache|scheduler", (data / "postgres.log").read_text(), re.IGNORECASE)


def test_commands_that_start_at_once_update_a_volume_and_a_mere_reader_leaves_it(earlier, volume):
    with psycopg.connect(volume) as connection:
        connection.execute("CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data")
    assert succeed("setup", "--database-url", volume.replace("user=pingless", "user=analyst")).stderr == ""
    assert version(volume) == EARLIER

    results = [finish(process) for process in [start("setup", "--database-url", volume) for _ in range(3)]]
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3
    assert version(volume) == VERSION
    assert summary("--by", "app", "--database-url", volume) == earlier[1]


def test_an_update_that_fails_is_named_and_the_study_goes_on(volume, tmp_path):
    script = tmp_path / f"server/extension/timescaledb--{EARLIER}--{VERSION}.sql"
    script.unlink()
    script.write_text("SELECT 1 / 0")
    (line,) = succeed("setup", "--database-url", volume).stderr.splitlines()
    assert "cannot update TimescaleDB: division by zero" in line
    assert version(volume) == EARLIER
