"""Installs Superset into the user's cache, once. It needs a Python and libraries of its own."""

import hashlib
from pathlib import Path

from pingless.installer import programs
from pingless.installer.cache import conda_packages, create_environment, installed_once, report

_PYTHON = Path(__file__).with_name("python.lock")
_REQUIREMENTS = Path(__file__).with_name("superset.txt")


def install() -> Path:
    """Installs Superset if it is missing, and returns its folder."""
    versions = hashlib.sha256(_PYTHON.read_bytes() + _REQUIREMENTS.read_bytes()).hexdigest()[:12]
    return installed_once(f"superset-{versions}", "Superset", _install_afresh)


def _install_afresh(prefix: Path, log: Path, lock: int) -> None:
    programs.find("micromamba", needed_by="Superset's installation")
    report(f"Installing Apache Superset into {prefix} (once; it takes a minute or two, and 1 GB)")
    report("  1/2 Python, from conda-forge")
    create_environment(prefix, conda_packages(_PYTHON), "install Python", log, lock)
    report("  2/2 Superset, from PyPI")
    options = ["--system-certs", "--python", str(prefix / "bin/python"), "--require-hashes"]
    command: list[str | Path] = [prefix / "bin/uv", "pip", "install", *options, "--requirements", _REQUIREMENTS]
    programs.run(command, purpose="install Superset", log=log, lock=lock)
