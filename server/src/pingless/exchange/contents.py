"""A file's rows as the study will store them, and what its user should know of how they were read."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psycopg
import pyarrow as pa

from pingless.exchange.atlas import AtlasFile
from pingless.exchange.bad_rows import Skipped
from pingless.exchange.cells import Columns, File, plain
from pingless.exchange.checking import checked_rows
from pingless.exchange.columns import DURATIONS
from pingless.exchange.fingerprints import Hashed, hash_attempts, hash_own_attempts
from pingless.exchange.layout import Layout
from pingless.exchange.own_files import PrivacyFilter, is_unnamed, name_device, named
from pingless.exchange.units import MILLISECONDS
from pingless.exchange.warnings import ImportWarnings

# The look-up of an Atlas probe's address gives these, so they are no part of what its file says.
_LOOKED_UP = ("isp", "asn", "country", "resolver")
_ROUND_TRIPS = pa.schema({"time": pa.timestamp("us", "UTC"), "app": pa.string(), "rtt_ms": pa.float64()})


class Contents:
    def __init__(self, file: File, layout: Layout, *, skip_bad_rows: bool) -> None:
        self.file, self._layout, self._skips = file, layout, skip_bad_rows
        self._converted = [
            f'"{file.titles[name]}" was read as {unit.name}. --unit {name}=ms would store it as it is.'
            for name in DURATIONS
            if (unit := layout.unit(name, file.titles)) != MILLISECONDS and name not in layout.units
        ]
        self.skipped, self._filter, self._warnings = Skipped(), PrivacyFilter(), ImportWarnings()
        self._device: str | None = None

    def round_trips(self) -> pa.Table:
        """The time, app and round trip of each attempt that has one."""
        tables = [_ROUND_TRIPS.empty_table()]
        for rows in self._rows(Skipped(), PrivacyFilter()):
            cells = [plain(rows[name]) if name in rows else pa.nulls(len(rows["time"])) for name in _ROUND_TRIPS.names]
            tables.append(pa.table(cells, schema=_ROUND_TRIPS).filter(rows["rtt_ms"].is_valid()))
        return pa.concat_tables(tables)

    def name_device(self, connection: psycopg.Connection[Any]) -> None:
        """Gives a unique name to the device of an app's or agent's file, since all such files use the same one."""
        placeholder = self.file.own_device
        if placeholder and "device" not in self._layout.constants:
            unnamed = (
                {name: cells.filter(is_unnamed(rows["device"], placeholder)) for name, cells in rows.items()}
                for rows in self._rows(Skipped(), PrivacyFilter())
            )
            self._device = name_device(connection, placeholder, unnamed)

    def batches(self) -> Generator[tuple[Columns, Hashed]]:
        """Yields checked and hashed batches. A thread reads the next while PostgreSQL stores this one."""
        batches = self._hashed()
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, batches, None)
            while batch := coming.result():
                coming = reader.submit(next, batches, None)
                self._warnings.watch(batch[0])
                yield batch

    def notes(self) -> list[str]:
        notes = [*self.skipped.notes(self.file), *self._converted, *self._filter.notes(), *self._warnings.notes()]
        if self._device:
            notes.append(
                f"the file names no device, so it is called {self._device}. "
                "--set device=NAME joins one device's files that do not overlap."
            )
        return notes

    def _hashed(self) -> Iterator[tuple[Columns, Hashed]]:
        ignored = _LOOKED_UP if isinstance(self.file, AtlasFile) else ()
        for columns in self._rows(self.skipped, self._filter):
            if self._device and self.file.own_device:
                columns["device"] = named(columns["device"], self.file.own_device, self._device)
            hashed = hash_attempts({name: cells for name, cells in columns.items() if name not in ignored})
            yield columns, hashed._replace(attempts=hash_own_attempts(columns)) if self.file.own_device else hashed

    def _rows(self, skipped: Skipped, privacy: PrivacyFilter) -> Iterator[Columns]:
        has_good_rows = False
        for checked in checked_rows(self.file, self._layout, skipped if self._skips else None):
            has_good_rows = True
            columns = privacy.apply(checked) if self.file.own_device else checked
            if len(columns["time"]):
                yield columns
        if skipped.rows and not has_good_rows:
            raise ValueError(f"all of its rows are bad, so it {skipped.notes(self.file)[0]}")
