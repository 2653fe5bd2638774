"""Installs PostgreSQL and TimescaleDB into the user's cache, once."""

import hashlib
import os
import subprocess
from pathlib import Path

from pingless.files.scratch import scratch_folder
from pingless.installer import programs, timescaledb_source
from pingless.installer.cache import conda_packages, create_environment, installed_once, report
from pingless.installer.systems import require_linux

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
    """Installs PostgreSQL and TimescaleDB if they are missing, and returns their folder."""
    require_linux("the private database", "give --database-url")
    versions = hashlib.sha256(" ".join([*conda_packages(_PACKAGES), timescaledb_source.VERSION]).encode()).hexdigest()
    return installed_once(f"postgres-{versions[:12]}", "PostgreSQL", _install_afresh)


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
