"""Keeps a folder of look-up files up to date."""

import logging
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, NoReturn

import httpx

from pingless.errors import PinglessError, first_line
from pingless.files.scratch import scratch_folder
from pingless.geoip.files import KINDS, Kind, Source, link_name, open_file
from pingless.geoip.providers import Provider

_TIMEOUT_S = 60
_DAY_S = 86_400
# Even if every try downloads both files, a day's tries stay within MaxMind's limit of 30 downloads.
_RETRIES_S = (30, 300, 3600, 6 * 3600)
_log = logging.getLogger(__name__)


class Update(NamedTuple):
    source: Source
    downloaded: bool

    def __str__(self) -> str:
        state = "Downloaded" if self.downloaded else "Up to date:"
        return f"{state} {self.source.edition} of {self.source.built_at.date()} in {self.source.path}"


def update(provider: Provider, kind: Kind, folder: Path) -> Update:
    """Downloads the provider's newest file, and swaps it in atomically if it is intact and no older.

    A link, such as asn.mmdb, then leads to it. A server that was given the link follows a change of provider.
    """
    target, link = folder / f"{provider.name(kind)}.mmdb", folder / link_name(kind)
    folder.mkdir(parents=True, exist_ok=True)
    headers = {"User-Agent": f"pingless/{version('pingless')}"}
    try:
        with (
            httpx.Client(headers=headers, follow_redirects=True, timeout=_TIMEOUT_S) as client,
            scratch_folder(folder) as scratch,
        ):
            done = _replace(provider, client, kind, target, scratch / "database")
            if link.exists() and not link.is_symlink():
                raise PinglessError(f"{link} is not the link that this command keeps there: move it away")
            (scratch / "link").symlink_to(target.name)
            (scratch / "link").replace(link)
    except (PinglessError, httpx.HTTPError) as error:
        raise PinglessError(f"cannot update {target.stem}: {first_line(error)}") from None
    return done


def keep_updating(provider: Provider, folder: Path, sleep: Callable[[float], None]) -> NoReturn:
    """Updates the files daily for ever, and tries again sooner after a failure."""
    retries = iter(_RETRIES_S)
    while True:
        pause_s = _DAY_S
        for kind in KINDS:
            try:
                _log.info("%s", update(provider, kind, folder))
            except (PinglessError, OSError) as error:
                _log.warning(f"Will try again: {first_line(error)}")
                pause_s = 0
        if pause_s:
            retries = iter(_RETRIES_S)
        sleep(pause_s or next(retries, _RETRIES_S[-1]))


def _replace(provider: Provider, client: httpx.Client, kind: Kind, target: Path, fetched: Path) -> Update:
    release, current = provider.newest(client, kind), _if_intact(target)
    # A downloaded file's mtime is set to the time of its release.
    if current and target.stat().st_mtime == release.time_s:
        return Update(current, downloaded=False)
    provider.fetch(client, release, fetched)
    try:
        source = open_file(fetched, in_full=True).source
    except PinglessError as error:
        raise PinglessError(str(error).replace(str(fetched), "the download")) from error
    if source.kind != kind:
        raise PinglessError(f"the download is {source.edition!r} instead")
    if current and current.edition == source.edition and current.built_at > source.built_at:
        return Update(current, downloaded=False)
    if release.time_s:
        os.utime(fetched, (release.time_s, release.time_s))
    with fetched.open("rb+") as file:
        os.fsync(file.fileno())
    fetched.replace(target)
    return Update(source._replace(path=target), downloaded=True)


def _if_intact(path: Path) -> Source | None:
    try:
        return open_file(path, in_full=True).source
    except PinglessError:
        return None
