"""Fetches the source of TimescaleDB, which conda-forge does not package."""

import hashlib
import http.client
import lzma
import platform
import shutil
import subprocess
import sys
import tarfile
import urllib.request
import zlib
from pathlib import Path

from pingless.errors import PinglessError, first_line
from pingless.installer import programs

VERSION = "2.19.3"
RELEASE_URL = f"https://github.com/timescale/timescaledb/archive/refs/tags/{VERSION}.tar.gz"

# Debian's tarball is upstream's without the files under the Timescale License. This hash is of the remaining files, not
# of a tarball, so it verifies both.
SOURCE_HASH = "5f6f11aa792bfa9de5a090f5fa406e2a88995c16bbb83e39493b6e41b94b3cb1"
_NOT_APACHE = (
    "tsl/",
    "scripts/c_license_header-timescale.h",
    "scripts/license_tsl.spec",
    "scripts/sql_license_tsl.sql",
)

_DEBIAN_SUITE = "trixie"
_DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def fetch(scratch: Path, log: Path, lock: int) -> Path:
    """Unpacks the source below `scratch` and returns its folder."""
    source = scratch / "source"
    try:
        if mirror := debian_mirror():
            unpack(download_from_debian(mirror, scratch / "apt", log, lock), source)
            return source
    except PinglessError as error:
        print(f"Trying the makers' release, since Debian's source did not do: {error}", file=sys.stderr)
    unpack(_download_release(scratch / "release.tar.gz"), source)
    return source


def debian_mirror() -> str | None:
    """The Debian mirror that this system is installed from, if it is Debian."""
    if not _DEBIAN_KEYRING.exists():
        return None
    query = ["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)", "Identifier: Packages"]
    targets = subprocess.run([programs.find("apt-get"), *query], capture_output=True, text=True, check=False).stdout
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian":
        return None
    for release, _, mirror in (line.partition(" ") for line in targets.splitlines()):
        if release in (system.get("VERSION_CODENAME"), "stable", "testing", "unstable", "sid"):
            return mirror
    return None


def download_from_debian(mirror: str, state: Path, log: Path, lock: int) -> Path:
    """Downloads Debian's source tarball. apt gets a private state folder, so it needs no root and changes nothing."""
    for folder in ("lists/partial", "cache", "parts"):
        (state / folder).mkdir(parents=True)
    (state / "sources.list").write_text(f"deb-src [signed-by={_DEBIAN_KEYRING}] {mirror} {_DEBIAN_SUITE} main\n")
    (state / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{state}/sources.list";\n'
        f'Dir::Etc::SourceParts "{state}/parts";\n'
        f'Dir::State::Lists "{state}/lists";\n'
        f'Dir::Cache "{state}/cache";\n'
        # These hooks refresh system-wide caches.
        + "".join(f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"))
    )
    apt = [programs.find("apt-get"), "--config-file", "apt.conf"]
    for step in (["update", "--error-on=any"], ["source", "--download-only", "timescaledb"]):
        programs.run([*apt, *step], purpose="download the source package", log=log, lock=lock, folder=state)
    archive = state / f"timescaledb_{VERSION}+dfsg.orig.tar.xz"
    if not archive.exists():
        raise PinglessError(f"{_DEBIAN_SUITE} no longer has TimescaleDB {VERSION}")
    return archive


def _download_release(archive: Path) -> Path:
    try:
        with urllib.request.urlopen(RELEASE_URL, timeout=60) as response, archive.open("wb") as output:
            shutil.copyfileobj(response, output)
    except (OSError, http.client.HTTPException) as error:
        raise PinglessError(f"cannot download {RELEASE_URL}: {first_line(error)}") from error
    return archive


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks the Apache-licensed files, after checking that they are exactly those of the pinned version."""
    try:
        with tarfile.open(archive) as tar:
            files = {
                name: (content.read(), member.mode)
                for member in tar
                if member.isfile()
                and not (name := member.name.partition("/")[2]).startswith(_NOT_APACHE)
                and (content := tar.extractfile(member))
            }
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise PinglessError(f"the archive of TimescaleDB's source is damaged: {first_line(error)}") from error
    listing = "".join(f"{hashlib.sha256(files[name][0]).hexdigest()}  {name}\n" for name in sorted(files))
    if hashlib.sha256(listing.encode(errors="replace")).hexdigest() != SOURCE_HASH:
        raise PinglessError(f"the downloaded archive is not the source of TimescaleDB {VERSION}: its hash differs")
    for name, (data, mode) in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(mode & 0o755)
