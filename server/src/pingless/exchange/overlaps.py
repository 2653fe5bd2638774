"""Removes duplicates between imports, so that an attempt is stored as often as the file that has it most often.

A new file's rows are stored first, and then compared with the older rows of the same devices and days. Undoing an
import is the same work without a new file.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
from numpy.typing import NDArray

from pingless.exchange import catalogue, stored_rows
from pingless.exchange.cells import is_known
from pingless.exchange.fingerprints import Hashes, hash_attempts, hash_own_attempts, hash_rows, numbered, of_devices
from pingless.exchange.stored_rows import CHUNK_DAYS, DeviceDays, Period
from pingless.storage.reading import use_exact_formats

_ROWS_AT_ONCE = 200_000
_SETTINGS = (
    "TimeZone = UTC",
    # Fresh chunks have no statistics, and reading whole ones would make the cost grow with the study.
    "enable_seqscan = off",
    "jit = off",
)

_Mask = NDArray[np.bool_]
_Places = NDArray[np.intp]


@dataclass
class Deduplicated:
    # New rows that were deleted because the study already had them, and how many of those had other details.
    held: int = 0
    differing: int = 0
    # Older rows that were deleted, and rows of the removed imports that stay because another file has them too.
    removed: int = 0
    shared: int = 0
    # Pairs of a device and a session, which may have lost their last row.
    sessions: set[tuple[int, int]] = field(default_factory=set)


def deduplicate(
    connection: psycopg.Connection[Any],
    rows_by_day: Mapping[int, int],
    leaving: Collection[catalogue.Import],
    new: int | None = None,
    *,
    period: Period | None = None,
    new_details_win: bool = False,
    is_own: bool = False,
) -> Deduplicated:
    """Deletes duplicates, and rows that only the `leaving` imports have, on the `DeviceDays` in `rows_by_day`.

    `new` is the import whose rows this transaction has stored, and `is_own` says that the app or the agent wrote it.
    """
    use_exact_formats(connection, *_SETTINGS)
    outcome, used_sessions = Deduplicated(), set()
    for keys in _portions(rows_by_day):
        stored = stored_rows.in_database(connection, keys, period, are_new=False)
        old = pa.concat_tables([stored_rows.in_archive(connection, keys), stored])
        if not len(old):
            continue
        shared_days = np.unique(stored_rows.device_days(old["device_id"], old["time"]))
        fresh = stored_rows.in_database(connection, shared_days, period, are_new=True) if new else old[:0]
        rows = pa.concat_tables([old, fresh])
        claims = catalogue.claims(connection, shared_days, leaving, new)
        is_removed = _choose(
            connection, rows, len(old), claims, outcome, new_details_win=new_details_win, is_own=is_own
        )
        stored_rows.remove(connection, rows, is_removed)
        outcome.sessions |= _sessions(rows, is_removed)
        used_sessions |= _sessions(rows, ~is_removed)
    outcome.sessions -= used_sessions
    return outcome


def _portions(rows_by_day: Mapping[int, int]) -> Iterator[DeviceDays]:
    """Splits the device days into portions of bounded size, each within one chunk."""
    portion: list[int] = []
    rows = 0
    for key in sorted(rows_by_day):
        if portion and (rows > _ROWS_AT_ONCE or (key >> 32) // CHUNK_DAYS != (portion[0] >> 32) // CHUNK_DAYS):
            yield np.array(portion)
            portion, rows = [], 0
        portion.append(key)
        rows += rows_by_day[key]
    if portion:
        yield np.array(portion)


def _choose(
    connection: psycopg.Connection[Any],
    rows: pa.Table,
    old_count: int,
    claims: catalogue.Claims,
    outcome: Deduplicated,
    *,
    new_details_win: bool,
    is_own: bool,
) -> _Mask:
    """Marks the rows to delete, and counts them in `outcome`. The first `old_count` of `rows` are the old ones."""
    columns = stored_rows.as_checked(rows)
    devices = rows["device_id"].to_numpy()
    hashes = hash_attempts(columns).attempts
    attempts = [of_devices(hashes, devices)]
    if is_own or claims.has_own:
        attempts.append(of_devices(hash_own_attempts(columns), devices))
    is_old = np.arange(len(rows)) < old_count
    # Session ids are usually ignored, since uploads and imports number their sessions differently.
    details = hash_rows({name: cells for name, cells in columns.items() if new_details_win or name != "session_id"})
    is_same = _paired(details, is_old, np.ones(len(rows), bool))
    is_alike = _paired(attempts[0], is_old, ~is_same)
    is_paired = is_same | is_alike
    # One of each of these pairs has had its destination withheld.
    older, newer = _pairs(attempts[-1], is_old, ~is_paired & is_own)
    is_paired[older] = is_paired[newer] = True

    # Among equal attempts, those that the new file also has are the last to be deleted.
    order = np.argsort(~is_paired[:old_count], kind="stable")
    is_leaving, is_staying = is_old & np.isin(devices, claims.leaving_devices), np.zeros(len(rows), bool)
    for keys in (numbered(each[order]) for each in attempts):
        is_leaving[order] |= np.isin(keys, claims.leaving)
        is_staying[order] |= np.isin(keys, claims.staying)
    is_removed: _Mask = is_leaving & ~is_staying & ~is_paired
    is_removed |= (is_same & ~is_old) | (is_alike & (is_old if new_details_win else ~is_old))
    # Keep the row that says whether its app is a browser, since the privacy filter treated that one correctly.
    is_newer_right = is_known(columns["owner_kind"])[newer] | (is_leaving & ~is_staying)[older]
    is_removed[np.where(is_newer_right, older, newer)] = True

    # Record the matched rows that belong to no listed import, so that undoing the new import leaves them.
    is_unlisted = is_old & is_paired & ~is_leaving & ~is_staying
    days = stored_rows.device_days(rows["device_id"], rows["time"])
    catalogue.note_attempts(connection, None, days[is_unlisted], hashes[is_unlisted])

    outcome.held += int((is_removed & ~is_old).sum())
    outcome.differing += int((is_removed & ~is_old & is_alike).sum())
    outcome.removed += int((is_removed & is_old).sum())
    outcome.shared += int((is_leaving & is_staying & ~is_paired).sum())
    return is_removed


def _pairs(hashes: Hashes, is_old: _Mask, is_free: _Mask) -> tuple[_Places, _Places]:
    """Pairs old and new rows with equal hashes, among those that `is_free` marks. Each row is used once."""
    old, new = np.flatnonzero(is_free & is_old), np.flatnonzero(is_free & ~is_old)
    _, in_old, in_new = np.intersect1d(numbered(hashes[old]), numbered(hashes[new]), True, return_indices=True)
    return old[in_old], new[in_new]


def _paired(hashes: Hashes, is_old: _Mask, is_free: _Mask) -> _Mask:
    is_paired = np.zeros(len(hashes), bool)
    is_paired[np.concatenate(_pairs(hashes, is_old, is_free))] = True
    return is_paired


def _sessions(rows: pa.Table, wanted: _Mask) -> set[tuple[int, int]]:
    names = ["device_id", "session_id"]
    pairs = rows.select(names).filter(wanted).drop_null().group_by(names).aggregate([])
    return set(zip(*(pairs[name].to_pylist() for name in names), strict=True))
