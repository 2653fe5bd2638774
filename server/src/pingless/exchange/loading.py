"""Writes checked rows, with their devices and sessions, inside the caller's transaction."""

from functools import lru_cache
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.types.json import Json

from pingless.exchange import catalogue, derived
from pingless.exchange.cells import Columns
from pingless.exchange.fingerprints import Hashes, hash_rows
from pingless.exchange.pending_erasure import PendingErasure
from pingless.exchange.stored_rows import DeviceDays, Period, device_days
from pingless.geoip import Lookup
from pingless.record.columns import SESSION_COLUMNS, TABLES
from pingless.storage.bulk import write_measurements

_REMEMBERED_ADDRESSES = 1 << 16
# Attempts' hashes are gathered up to this many before they are stored, since they then take fewer rows.
_UNNOTED_ROWS = 2_000_000


class Loader:
    def __init__(
        self, connection: psycopg.Connection[Any], lookup: Lookup, import_id: int, erasure: PendingErasure
    ) -> None:
        self._connection, self._import_id, self._erasure = connection, import_id, erasure
        self._hosting = lru_cache(_REMEMBERED_ADDRESSES)(lookup.hosting) if lookup.sources else None
        self._unnoted: list[tuple[DeviceDays, Hashes]] = []
        self.device_ids: dict[tuple[str, str], int] = {}
        # The devices that the study had before. Only their rows can repeat any.
        self.known_devices: list[int] = []
        self.period: Period | None = None

    def load(self, given: Columns, attempts: Hashes) -> None:
        columns = given | {"device_id": self._devices(given["source"], given["device"])}
        if "flags" in columns:
            columns["flags"] = columns["flags"].dictionary_decode().fill_null(0)
        if "ip" in columns:
            columns |= derived.of_addresses(columns, self._hosting)
        if columns.keys() & {"resolver", "resolver_scope"}:
            columns["resolver"] = derived.resolvers(columns)
        if given.keys() & SESSION_COLUMNS:
            columns["session_id"] = self._sessions(given, columns["device_id"])
        stored = {name: cells for name, cells in columns.items() if name not in ("device", "source", *SESSION_COLUMNS)}
        times = [*pc.min_max(given["time"]).as_py().values(), *(self.period or ())]
        if (period := (min(times), max(times))) != self.period:
            self.period = period
            self._erasure.note(period)
        write_measurements(self._connection, pa.table(stored))

        self._unnoted.append((device_days(columns["device_id"], given["time"]), attempts))
        if sum(len(keys) for keys, _ in self._unnoted) >= _UNNOTED_ROWS:
            self.note_attempts()

    def note_attempts(self) -> None:
        """Stores the hashes of the attempts loaded so far. Call it after the last rows."""
        if self._unnoted:
            keys, hashes = map(np.concatenate, zip(*self._unnoted, strict=True))
            self._unnoted = []
            catalogue.note_attempts(self._connection, self._import_id, keys, hashes)

    def _devices(self, sources: pa.DictionaryArray, names: pa.DictionaryArray) -> pa.Array:
        width = len(names.dictionary)
        pairs = pc.add(pc.multiply(sources.indices.cast(pa.int64()), width), names.indices).dictionary_encode()
        source_of, name_of = sources.dictionary.to_pylist(), names.dictionary.to_pylist()
        keys = [(source_of[pair // width], name_of[pair % width]) for pair in pairs.dictionary.to_pylist()]
        if new := sorted(set(keys) - self.device_ids.keys()):
            self._add_devices(new)
        return pa.array([self.device_ids[key] for key in keys], pa.int32()).take(pairs.indices)

    def _add_devices(self, keys: list[tuple[str, str]]) -> None:
        wanted = "unnest(%s::text[], %s::text[]) AS wanted (source, name)"
        lists = [list(part) for part in zip(*keys, strict=True)]
        is_simulated = {source == "synthetic" for source, _ in [*keys, *list(self.device_ids)[:1]]}
        if len(is_simulated) > 1:
            raise ValueError("it has both simulated and real devices, which no figure may pool")
        if True in is_simulated:
            # Check before taking the lock too, so that a mistaken command never holds up a real study's uploads.
            self._refuse_pooling(is_simulated=True)
            # Without this lock, a phone could enrol after the check.
            self._connection.execute("LOCK devices IN SHARE ROW EXCLUSIVE MODE")
        added = self._connection.execute(
            f"INSERT INTO devices (source, name) SELECT * FROM {wanted} ON CONFLICT DO NOTHING RETURNING id", lists
        )
        new_ids = {device_id for (device_id,) in added}
        if not self.device_ids:
            self._refuse_pooling(is_simulated=True in is_simulated)
        found = self._connection.execute(
            f"SELECT source, name, id, key_hash IS NOT NULL FROM {wanted} "
            "JOIN devices USING (source, name) LEFT JOIN enrolments ON device_id = id",
            lists,
        )
        for source, name, device_id, is_enrolled in found:
            if is_enrolled:
                raise ValueError(f"it was exported from this study, which has the device {name} already")
            self.device_ids[source, name] = device_id
            if device_id not in new_ids:
                self.known_devices.append(device_id)

    def _refuse_pooling(self, *, is_simulated: bool) -> None:
        others = "SELECT FROM devices WHERE (source = 'synthetic') <> %s LIMIT 1"
        if self._connection.execute(others, [is_simulated]).rowcount:
            raise ValueError(
                "it is from a simulation, and this study has real devices: give --data another folder"
                if is_simulated
                else "it has real devices, and this study is a simulation: give --data another folder, "
                "or run `pingless simulate --remove` first"
            )

    def _sessions(self, given: Columns, device_ids: pa.Array) -> pa.Array:
        """Stores the rows' sessions and returns their ids. An id hashes the session's facts, so files agree on it."""
        facts = {name: given[name] for name in TABLES["sessions"] if name in given}
        numbers = (hash_rows(facts) >> np.uint64(1)).astype(np.int64)
        _, firsts = np.unique(numbers ^ device_ids.to_numpy(), return_index=True)
        table = {name: cells.take(firsts).dictionary_decode() for name, cells in facts.items()}
        sessions = pa.table(table | {"device_id": device_ids.take(firsts), "session_id": numbers[firsts]})
        self._connection.execute(
            "INSERT INTO sessions SELECT * FROM json_populate_recordset(NULL::sessions, %s) ON CONFLICT DO NOTHING",
            [Json(sessions.to_pylist())],
        )
        return pa.array(numbers)
