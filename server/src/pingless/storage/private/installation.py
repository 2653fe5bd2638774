"""Installs PostgreSQL and TimescaleDB into the user's cache, once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from pingless.errors import PinglessError
from pingless.storage.private import programs, timescaledb_source
from pingless.storage.private.locks import lock_file, try_exclusive

_PACKAGES = Path(__file__).with_name("postgres.lock")
_CMAKE_OPTIONS = (
    "-GUnix Makefiles",
    "-DCMAKE_BUILD_TYPE=Release",
    "-DAPACHE_ONLY=ON",
    "-DUSE_TELEMETRY=OFF",
    "-DUSE_OPENSSL=OFF",
    "-DREGRESS_CHECKS=OFF",
    "-DTAP_CHECKS=OFF",
    "-DWARNINGS_AS_ERRORS=OFF",
)


def install() -> Path:
    """Returns the installation's folder, making it first if need be."""
    packages = [line for line in _PACKAGES.read_text().splitlines() if not line.startswith("#")]
    versions = hashlib.sha256(" ".join([*packages, timescaledb_source.VERSION]).encode()).hexdigest()[:12]
    prefix = user_cache_path("pingless").resolve() / f"postgres-{versions}"
    done = prefix / ".installed"
    if done.exists():
        return prefix
    if sys.platform != "linux":
        raise PinglessError("the private database runs on Linux only: give --database-url")
    for name in ("micromamba", "cc", "make"):
        programs.find(name)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with lock_file(prefix.with_suffix(".lock")) as lock:
        if not try_exclusive(lock):
            _report("Waiting for another command that is installing PostgreSQL")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            _install_afresh(prefix, packages, lock)
            # Written last, so that an interrupted installation is repeated.
            done.touch()
    return prefix


def _install_afresh(prefix: Path, packages: list[str], lock: int) -> None:
    log = prefix.with_suffix(".log")
    log.write_text("")
    shutil.rmtree(prefix, ignore_errors=True)

    _report(f"Installing the private database into {prefix} (once; it takes a minute or two)")
    _report("  1/3 PostgreSQL, from conda-forge")
    create = [
        "create",
        "--yes",
        "--no-deps",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
        str(prefix),
    ]
    programs.run([programs.find("micromamba"), *create, *packages], purpose="install PostgreSQL", log=log, lock=lock)

    with tempfile.TemporaryDirectory(prefix="pingless-") as name:
        scratch = Path(name)
        _report(f"  2/3 The source of TimescaleDB {timescaledb_source.VERSION}")
        source = timescaledb_source.fetch(scratch, log, lock)

        _report("  3/3 Compiling TimescaleDB")
        build = scratch / "build"
        for step in (
            ["-S", str(source), "-B", str(build), *_CMAKE_OPTIONS, *_postgres_options(prefix, scratch / "postgres")],
            ["--build", str(build), "--parallel", str(len(os.sched_getaffinity(0)))],
            ["--install", str(build)],
        ):
            programs.run([prefix / "bin/cmake", *step], purpose="build TimescaleDB", log=log, lock=lock)


def _postgres_options(prefix: Path, link: Path) -> list[str]:
    """Describes PostgreSQL to TimescaleDB's build through a link, since that build splits paths at spaces."""
    link.symlink_to(prefix)
    options = [f"-DPG_CONFIG={link}/bin/pg_config"]
    for name in ("includedir", "includedir-server", "libdir", "pkglibdir", "sharedir", "cflags", "cppflags", "ldflags"):
        answer = subprocess.run([link / "bin/pg_config", f"--{name}"], capture_output=True, text=True, check=False)
        options.append(f"-DPG_{name.upper().replace('-', '_')}={answer.stdout.strip().replace(str(prefix), str(link))}")
    return options


def _report(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
