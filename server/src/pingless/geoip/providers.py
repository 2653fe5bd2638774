"""Where look-up files come from: DB-IP, MaxMind, or a folder that `pingless geoip update` keeps elsewhere."""

import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, Protocol

import httpx

from pingless.errors import PinglessError
from pingless.geoip.files import Kind, link_name

# Each file is about 10 MB.
_MOST_BYTES = 256 << 20
_MOST_CHECKSUM_BYTES = 4096
_PIECE_BYTES = 1 << 20
_MONTHS_TRIED = 3
_MAXMIND_REFUSALS = {
    401: "the account id or the licence key is wrong",
    403: "this account may not download it",
    429: "the account's daily download limit is reached",
}


class Release(NamedTuple):
    url: str
    time_s: float | None


class Provider(Protocol):
    def name(self, kind: Kind) -> str:
        """The file's name, without `.mmdb`."""

    def newest(self, client: httpx.Client, kind: Kind) -> Release: ...

    def fetch(self, client: httpx.Client, release: Release, database: Path) -> None:
        """Downloads a release to `database`. It may leave other files beside it."""


@dataclass(frozen=True)
class DbIp:
    """The Lite files, which need no account: https://db-ip.com/db/lite.php."""

    origin: str = "https://download.db-ip.com"

    def name(self, kind: Kind) -> str:
        return {"asn": "DBIP-ASN-Lite", "country": "DBIP-Country-Lite"}[kind]

    def newest(self, client: httpx.Client, kind: Kind) -> Release:
        """Finds the latest monthly file. This month's may not be out yet, so earlier months are tried too."""
        day = datetime.now(UTC)
        for _ in range(_MONTHS_TRIED):
            url = f"{self.origin}/free/dbip-{kind}-lite-{day:%Y-%m}.mmdb.gz"
            with client.stream("GET", url) as response:
                if response.status_code != HTTPStatus.NOT_FOUND:
                    return _release(url, response)
            day -= timedelta(days=day.day)
        raise PinglessError(f"{response.url.host} has no file of the last {_MONTHS_TRIED} months")

    def fetch(self, client: httpx.Client, release: Release, database: Path) -> None:
        """Downloads and unpacks a release. DB-IP gives no checksum beside a file, but gzip has one inside."""
        archive = _download(client, release.url, database.with_name("archive"))
        try:
            with gzip.open(archive) as content:
                _write(iter(partial(content.read, _PIECE_BYTES), b""), database, _MOST_BYTES)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise PinglessError("the download is damaged, or is not a gzip file") from error


@dataclass(frozen=True)
class MaxMind:
    """GeoLite2, by direct download: https://dev.maxmind.com/geoip/updating-databases."""

    # httpx drops these when a redirect leaves the origin, as MaxMind's do.
    credentials: tuple[str, str] = field(repr=False)
    origin: str = "https://download.maxmind.com"

    def name(self, kind: Kind) -> str:
        return {"asn": "GeoLite2-ASN", "country": "GeoLite2-Country"}[kind]

    def newest(self, client: httpx.Client, kind: Kind) -> Release:
        """Finds the latest release with a HEAD request, which does not count against the daily limit."""
        url = f"{self.origin}/geoip/databases/{self.name(kind)}/download?suffix=tar.gz"
        return _release(url, client.head(url, auth=self.credentials))

    def fetch(self, client: httpx.Client, release: Release, database: Path) -> None:
        download = partial(_download, client, auth=self.credentials)
        checksum = download(f"{release.url}.sha256", database.with_name("checksum"), _MOST_CHECKSUM_BYTES)
        archive = download(release.url, database.with_name("archive"))
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if checksum.read_bytes().lower().split()[:1] != [digest.encode()]:
            raise PinglessError("the download does not match its SHA-256 checksum: try again")
        _untar(archive, database)


@dataclass(frozen=True)
class Copy:
    """Another machine's folder of look-up files, as any static web server shows it."""

    url: str

    def name(self, kind: Kind) -> str:
        return f"copied-{kind}"

    def newest(self, client: httpx.Client, kind: Kind) -> Release:
        url = f"{self.url.rstrip('/')}/{link_name(kind)}"
        return _release(url, client.head(url))

    def fetch(self, client: httpx.Client, release: Release, database: Path) -> None:
        _download(client, release.url, database)


def _accepted(response: httpx.Response) -> httpx.Response:
    """Raises unless the status is 200. The error omits the body and the URL, which may be a credential."""
    status = response.status_code
    if status != HTTPStatus.OK:
        reason = _MAXMIND_REFUSALS.get(status) if "authorization" in response.request.headers else None
        raise PinglessError(reason or f"{response.url.host} answered with HTTP status {status}")
    return response


def _release(url: str, response: httpx.Response) -> Release:
    modified = _accepted(response).headers.get("last-modified", "")
    try:
        return Release(url, parsedate_to_datetime(modified).timestamp())
    except ValueError:
        return Release(url, None)


def _download(
    client: httpx.Client, url: str, path: Path, most_bytes: int = _MOST_BYTES, auth: tuple[str, str] | None = None
) -> Path:
    with client.stream("GET", url, auth=auth) as response:
        _write(_accepted(response).iter_bytes(), path, most_bytes)
    return path


def _write(pieces: Iterable[bytes], path: Path, most_bytes: int) -> None:
    with path.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            if file.tell() > most_bytes:
                raise PinglessError(f"the {path.name} is larger than {most_bytes:,} bytes")


def _untar(archive: Path, database: Path) -> None:
    """Extracts the .mmdb file to `database`. No path in the tarball decides where anything is written."""
    try:
        with tarfile.open(archive, "r|gz") as members:
            for member in members:
                if member.size > _MOST_BYTES:
                    raise PinglessError(f"the archive holds a file larger than {_MOST_BYTES:,} bytes")
                if member.isfile() and member.name.endswith(".mmdb") and (content := members.extractfile(member)):
                    _write(iter(partial(content.read, _PIECE_BYTES), b""), database, _MOST_BYTES)
                    return
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise PinglessError("the download is not a tar.gz archive") from error
    raise PinglessError("the archive holds no .mmdb file")
