"""Looks addresses up in the files that the operator gave, and follows those files as they change."""

import errno
import logging
import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Any, NamedTuple

from pingless.errors import PinglessError
from pingless.geoip.files import DAMAGE, Kind, Opened, Source, open_file
from pingless.record.addresses import unwrapped

Address = str | bytes | IPv4Address | IPv6Address

# The longest name that a batch may carry. Devices send their ISP's name back in batches.
_NAME_CHARACTERS = 255
_log = logging.getLogger(__name__)


class Network(NamedTuple):
    asn: int | None = None
    name: str | None = None
    country: str | None = None


class Lookup:
    """Looks addresses up in at most one ASN file and one country file, given in any order. It keeps no address.

    Any thread may look up while one thread refreshes.
    """

    def __init__(self, paths: Iterable[Path | str] = ()) -> None:
        self._files: dict[Kind, Opened] = {}
        self._stamps: dict[Kind, object] = {}
        for path in dict.fromkeys(map(Path, paths)):
            stamp, opened = _stamp(path), open_file(path)
            kind = opened.source.kind
            if kind in self._files:
                raise PinglessError(f"{self._files[kind].source.path} and {path} are both {kind} databases: give one")
            self._files[kind], self._stamps[kind] = opened, stamp

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(opened.source for opened in self._files.values())

    @property
    def attribution(self) -> str:
        """The credit to show wherever a looked-up name is shown. It may be empty."""
        return " ".join(sorted({source.attribution for source in self.sources} - {""}))

    @property
    def missing(self) -> str | None:
        """A warning for the operator if a kind of file is missing, or else None."""
        if "asn" in self._files and "country" in self._files:
            return None
        if "asn" in self._files:
            lack = "No country database: no network that is known by its address gets a country"
        elif "country" in self._files:
            lack = "No ASN database: only cellular networks get an ISP, and no destination gets its hosting"
        else:
            lack = (
                "No ASN or country database: only cellular networks get an ISP and a country, "
                "and no destination gets its hosting"
            )
        return f"{lack}. See `pingless geoip update --help`, then give --geoip FILE."

    def network(self, address: Address) -> Network:
        """Looks up an address's AS and country. Whatever is unknown is None, as all is for an invalid address."""
        record = self._record("country", address)
        # An anycast or satellite network has only the country that it is registered in.
        country = record.get("country") or record.get("registered_country")
        code = country.get("iso_code") if isinstance(country, dict) else None
        is_code = isinstance(code, str) and re.fullmatch("[A-Z]{2}", code) and code != "ZZ"
        return Network(*self.hosting(address), code if is_code else None)

    def hosting(self, address: Address) -> tuple[int | None, str | None]:
        """The number and name of the autonomous system. One without a name is called by its number."""
        record = self._record("asn", address)
        asn, name = record.get("autonomous_system_number"), record.get("autonomous_system_organization")
        if not isinstance(asn, int) or not 0 < asn < 2**32:
            return None, None
        name = name.replace("\0", "").strip()[:_NAME_CHARACTERS] if isinstance(name, str) else ""
        return asn, name or f"AS{asn}"

    def refresh(self) -> bool:
        """Loads each file that has changed and is whole, which takes seconds. Says whether any was loaded."""
        loaded = False
        for kind, (source, _) in list(self._files.items()):
            stamp = _stamp(source.path)
            if stamp == self._stamps[kind]:
                continue
            try:
                opened = open_file(source.path, in_full=True)
                if opened.source.kind != kind:
                    raise PinglessError(f"{source.path} has changed from {kind} to {opened.source.kind} data")
            except PinglessError as error:
                _log.warning("Keeping the look-up data of %s: %s", source.built_at.date(), error)
                # After a full disk, try again next time even if the file has not changed.
                if getattr(error.__cause__, "errno", None) == errno.ENOSPC:
                    continue
            else:
                _log.info("Loaded %s of %s", opened.source.edition, opened.source.built_at.date())
                self._files[kind], loaded = opened, True
            self._stamps[kind] = stamp
        return loaded

    def _record(self, kind: Kind, address: Address) -> dict[str, Any]:
        opened = self._files.get(kind)
        if opened is None:
            return {}
        try:
            packed = unwrapped(address if isinstance(address, bytes) else ip_address(address).packed)
            family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
            record = opened.reader.get(socket.inet_ntop(family, packed))
        except DAMAGE:
            # Not logged, because the reader's message quotes the address.
            return {}
        return record if isinstance(record, dict) else {}


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
