"""Google's list of revoked attestation keys, from its address or from a copy on disk."""

import json
import re
import time
from pathlib import Path

import httpx

from pingless.errors import PinglessError, first_line

GOOGLE_LIST = "https://android.googleapis.com/attestation/status"

_MOST_BYTES = 32 << 20
_TIMEOUT_S = 30
# An answer's Cache-Control says when to ask again, within these bounds.
_SOONEST_S, _LATEST_S = 60, 86_400
_USABLE_S = 7 * 86_400


class Revocations:
    """Any thread may read it while one refreshes it."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._serial_numbers: frozenset[int] = frozenset()
        self._fetched_s = 0.0

    def current(self, now_s: float) -> frozenset[int] | None:
        """The revoked certificates' serial numbers, or None without a list from the last week."""
        return self._serial_numbers if now_s - self._fetched_s < _USABLE_S else None

    def refresh(self) -> int:
        """Reads the list again, and returns the seconds until that is next due. After a failure the old list stays."""
        try:
            content, fetched_s, due_s = self._download() if re.match("https?://", self._source) else self._read()
            self._serial_numbers, self._fetched_s = parse_revocations(content), fetched_s
        except (OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
            raise PinglessError(f"cannot read the revoked keys from {self._source}: {first_line(error)}") from None
        return max(_SOONEST_S, min(due_s, _LATEST_S))

    def _download(self) -> tuple[bytes, float, int]:
        content = bytearray()
        with httpx.stream("GET", self._source, timeout=_TIMEOUT_S) as answer:
            for piece in answer.raise_for_status().iter_bytes():
                content += piece
                if len(content) > _MOST_BYTES:
                    break
        age = re.search("max-age=([0-9]{1,9})", answer.headers.get("cache-control", ""))
        return bytes(content), time.time(), int(age[1]) if age else _LATEST_S

    def _read(self) -> tuple[bytes, float, int]:
        path = Path(self._source)
        with path.open("rb") as file:
            return file.read(_MOST_BYTES + 1), path.stat().st_mtime, _SOONEST_S


def parse_revocations(content: bytes) -> frozenset[int]:
    """Every entry counts, whether revoked or suspended. Raises `ValueError` for anything but such a list."""
    if len(content) > _MOST_BYTES:
        raise ValueError(f"it is larger than {_MOST_BYTES >> 20} MiB")
    try:
        listed = json.loads(content)
    except RecursionError:
        raise ValueError("its brackets nest too deeply") from None
    entries = listed.get("entries") if isinstance(listed, dict) else None
    if not isinstance(entries, dict) or not all(re.fullmatch("-?[0-9a-fA-F]{1,64}", serial) for serial in entries):
        raise ValueError('it has no "entries" by serial number')
    return frozenset(int(serial, 16) for serial in entries)
