"""Getting TimescaleDB's source, from a loopback server that stands in for its makers'."""

import functools
import hashlib
import http.server
import io
import tarfile
import threading

import pytest
from commands import fail

from pingless.errors import PinglessError
from pingless.files.locks import lock_file
from pingless.installer import timescaledb_source

SOURCE = {"CMakeLists.txt": b"project(timescaledb)"}


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"timescaledb-x/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture
def release(tmp_path, monkeypatch):
    """The file that is served as the makers' release, to a system that is not Debian."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    listing = f"{hashlib.sha256(SOURCE['CMakeLists.txt']).hexdigest()}  CMakeLists.txt\n"
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(timescaledb_source, "RELEASE_URL", f"http://127.0.0.1:{server.server_port}/v.tar.gz")
        monkeypatch.setattr(timescaledb_source, "SOURCE_HASH", hashlib.sha256(listing.encode()).hexdigest())
        monkeypatch.setattr(timescaledb_source, "debian_mirror", lambda: None)
        yield tmp_path / "v.tar.gz"
        server.shutdown()


def fetch(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with lock_file(tmp_path / "lock") as lock:
        source = timescaledb_source.fetch(scratch, tmp_path / "log", lock)
    return {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*")}


def test_the_release_is_unpacked_without_its_licensed_part(release, tmp_path):
    write_archive(release, SOURCE | {"tsl/module.c": b"", "scripts/license_tsl.spec": b""})
    assert fetch(tmp_path) == SOURCE


def test_the_release_is_used_once_debian_has_other_source(release, tmp_path, monkeypatch):
    write_archive(release, SOURCE)
    other = write_archive(tmp_path / "debian.tar.gz", {"CMakeLists.txt": b"newer"})
    monkeypatch.setattr(timescaledb_source, "debian_mirror", lambda: "mirror")
    monkeypatch.setattr(timescaledb_source, "download_from_debian", lambda *_: other)
    assert fetch(tmp_path) == SOURCE


@pytest.mark.parametrize(
    ("publish", "cause"),
    [
        (lambda path: None, "404"),
        (lambda path: path.write_text("<html>Sign in to this network"), "damaged"),
        (lambda path: path.write_bytes(write_archive(path, SOURCE).read_bytes()[:60]), "damaged"),
        (lambda path: write_archive(path, {"CMakeLists.txt": b"changed"}), "hash differs"),
        (lambda path: write_archive(path, SOURCE | {"../extra": b""}), "hash differs"),
    ],
)
def test_anything_but_the_pinned_source_is_refused(release, tmp_path, publish, cause):
    publish(release)
    with pytest.raises(PinglessError, match=cause):
        fetch(tmp_path)
    assert not (tmp_path / "scratch/source").exists()


def test_a_missing_basic_is_named_with_its_package(tmp_path):
    (tmp_path / "micromamba").touch(0o755)
    assert "build-essential" in fail("setup", env={"XDG_CACHE_HOME": str(tmp_path), "PATH": str(tmp_path)})
