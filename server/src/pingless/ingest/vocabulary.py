"""Bounds how many distinct apps, versions and domains one device adds to a study in 30 days.

A record that would pass a bound is stored without that name, so its times still count. What a device has named so far
is kept as a sorted array of 32-bit keyed hashes, whose top bits say what kind of name each is.
"""

from collections.abc import Sequence

import numpy as np

from pingless.ingest.columns import Numbers, referred_to
from pingless.ingest.keys import StudyKeys

# By field. A new kind goes at the end, since its place is part of the stored hashes.
BOUNDS = {"app": 500, "app_version": 2_000, "domain": 20_000, "alpn": 100}

_HASH = np.dtype("<u4")
_BITS = 29


class Vocabulary:
    def __init__(self, keys: StudyKeys, key_hash: bytes, stored: bytes) -> None:
        self._keys = keys
        self._key_hash = key_hash
        self._known = np.frombuffer(stored, _HASH)
        self._stored_size = len(self._known)
        # How many names were past a bound.
        self.refused = 0

    @property
    def grown(self) -> bytes | None:
        """The array to store, or None if no name was added."""
        return self._known.tobytes() if len(self._known) > self._stored_size else None

    def admitted(self, field: str, references: Numbers, names: Sequence[str | None]) -> Sequence[str | None]:
        """Adds the names that records refer to, as far as the field's bound allows. Returns `names` less the rest."""
        used = {place: name.encode() for place in referred_to(references) if place and (name := names[place - 1])}
        if not used:
            return names
        kind = list(BOUNDS).index(field)
        digests = self._keys.digests(self._key_hash, used.values(), _HASH.itemsize)
        hashes = np.frombuffer(digests, _HASH) >> (32 - _BITS) | kind << _BITS
        known = self._known
        new = sorted(set(hashes[known.searchsorted(hashes) == known.searchsorted(hashes, "right")].tolist()))
        if not new:
            return names
        first, last = known.searchsorted(np.array([kind << _BITS, (kind + 1) << _BITS], _HASH))
        room = max(0, BOUNDS[field] - int(last - first))
        self._known = np.sort(np.concatenate([known, np.array(new[:room], _HASH)]))
        if not (refused := set(new[room:])):
            return names
        self.refused += len(refused)
        places = {place for place, hashed in zip(used, hashes.tolist(), strict=True) if hashed in refused}
        return [None if place in places else name for place, name in enumerate(names, 1)]
