"""Hashes rows by their values, so that data is recognised however it was spelt, ordered or saved.

The results are stored, so the arithmetic must never change.
"""

import zlib
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

# What tells a device's attempts apart: when, to where, and with what result. The other columns are its details, in
# which two files may disagree about one attempt.
_ATTEMPT = ("time", "kind", "outcome", "rtt_ms", "app", "domain", "ip", "port", "dns_type")
# A file of the app or the agent has exact times, so its attempts are told apart without their destination. That matters
# because the privacy filter may withhold the destination in one file and keep it in another. `dns_type` is left out
# too, since the first release's CSV lacks it.
_OWN_ATTEMPT = ("time", "kind", "outcome", "rtt_ms", "app")


class Hashed(NamedTuple):
    """The hashes of a batch of rows."""

    # A hash for each row, which ignores its device and its details.
    attempts: Hashes
    # Sums over the rows, with their devices: without the details, and with them.
    attempts_total: int
    rows_total: int


def hash_rows(columns: Mapping[str, pa.Array]) -> Hashes:
    """Hashes each row over all of its columns. A column of nulls hashes like a missing one."""
    return _mix([_hash_cells(name, cells) for name, cells in columns.items()])


def hash_attempts(columns: Mapping[str, pa.Array]) -> Hashed:
    hashes = {name: _hash_cells(name, cells) for name, cells in columns.items()}
    parts = [hashes[name] for name in _ATTEMPT if name in hashes]
    if "hosting" in hashes:
        # Hosting counts only in a row without an address, where it may be all that names the destination.
        has_address = "ip" in hashes and hashes["ip"] != 0
        parts.append(np.where(has_address, np.uint64(0), _hash_cells("hosting", _bare(columns["hosting"]))))
    attempts = _mix(parts)
    with_devices = _mix([attempts, *(hashes[name] for name in ("source", "device") if name in hashes)])
    return Hashed(attempts, int(with_devices.sum()), int(_mix(list(hashes.values())).sum()))


def hash_own_attempts(columns: Mapping[str, pa.Array]) -> Hashes:
    """Hashes the attempts in a file of the app or the agent, for use in place of `Hashed.attempts`."""
    # Scrambled once more, or it would equal the other hash of an attempt that has no destination.
    return _scramble(hash_rows({name: columns[name] for name in _OWN_ATTEMPT if name in columns}))


def of_devices(attempts: Hashes, device_ids: NDArray[np.integer[Any]]) -> Hashes:
    return _scramble(attempts + _scramble(device_ids.astype(np.uint64)))


def numbered(hashes: Hashes) -> Hashes:
    """Makes equal hashes distinct by their order of occurrence, so that comparing sets compares counts too."""
    order = np.argsort(hashes, kind="stable")
    ordered, ranks = hashes[order], np.empty(len(hashes), np.uint64)
    ranks[order] = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    return hashes + _scramble(ranks)


def _bare(names: pa.DictionaryArray) -> pa.DictionaryArray:
    """Strips case, accents and punctuation from networks' names, since an export may respell them."""
    letters = pc.replace_substring_regex(pc.utf8_normalize(names.dictionary, "NFKD"), r"[^\pL\pN]", "")
    return pa.DictionaryArray.from_arrays(names.indices, pc.utf8_lower(letters))


def _mix(parts: list[Hashes]) -> Hashes:
    return _scramble(reduce(np.add, parts))


def _hash_cells(name: str, cells: pa.Array) -> Hashes:
    if pa.types.is_dictionary(cells.type):
        values = cells.dictionary.to_pylist()
        numbers = [None if v is None else zlib.crc32(v if isinstance(v, bytes) else str(v).encode()) for v in values]
        return _hash_cells(name, pa.array(numbers, pa.uint64()))[np.asarray(cells.indices, np.intp)]
    bits = cells.view(pa.uint64()).fill_null(0).to_numpy() ^ np.uint64(zlib.crc32(name.encode()) << 32)
    hashes: Hashes = _scramble(bits) * cells.is_valid().to_numpy(zero_copy_only=False)
    return hashes


def _scramble(bits: Hashes) -> Hashes:
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(odd)
    return bits ^ (bits >> np.uint64(31))
