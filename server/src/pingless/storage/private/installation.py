"""Installs PostgreSQL and TimescaleDB into the user's cache, once."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from pingless import locks
from pingless.scratch import scratch_folder
from pingless.storage.private import programs, timescaledb_source
from pingless.systems import require_linux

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
    require_linux("the private database", "give --database-url")
    versions = hashlib.sha256(" ".join([*conda_packages(_PACKAGES), timescaledb_source.VERSION]).encode()).hexdigest()
    return installed_once(f"postgres-{versions[:12]}", "PostgreSQL", _install_afresh)


def installed_once(folder: str, name: str, install_afresh: Callable[[Path, Path, int], None]) -> Path:
    """A folder in the user's cache. Unless it is whole, `install_afresh` gets it, a log, and the lock that is held."""
    prefix = user_cache_path("pingless").resolve() / folder
    done = prefix / ".installed"
    if done.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locks.lock_file(prefix.with_suffix(".lock")) as lock:
        if not locks.try_exclusive(lock):
            report(f"Waiting for another command that is installing {name}")
            locks.lock(lock)
        if not done.exists():
            log = prefix.with_suffix(".log")
            log.write_text("")
            shutil.rmtree(prefix, ignore_errors=True)
            install_afresh(prefix, log, lock)
            # Written last, so that an interrupted installation is repeated.
            done.touch()
    return prefix


def conda_packages(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def create_environment(prefix: Path, packages: list[str], purpose: str, log: Path, lock: int) -> None:
    options = ["--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix", str(prefix)]
    programs.run([programs.find("micromamba"), "create", *options, *packages], purpose=purpose, log=log, lock=lock)


def _install_afresh(prefix: Path, log: Path, lock: int) -> None:
    for name in ("micromamba", "cc", "make"):
        programs.find(name)

    report(f"Installing the private database into {prefix} (once; it takes a minute or two)")
    report("  1/3 PostgreSQL, from conda-forge")
    create_environment(prefix, conda_packages(_PACKAGES), "install PostgreSQL", log, lock)

    with scratch_folder() as scratch:
        report(f"  2/3 The source of TimescaleDB {timescaledb_source.VERSION}")
        source = timescaledb_source.fetch(scratch, log, lock)

        report("  3/3 Compiling TimescaleDB")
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


def report(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
