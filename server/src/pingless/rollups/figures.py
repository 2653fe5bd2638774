"""Computes and stores stale parts in bounded memory: one thread reads rows while two others reduce and write them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date

import pyarrow as pa

from pingless.query.engines import Engine
from pingless.query.filter import Filter
from pingless.rollups import attempts
from pingless.rollups.medians import medians
from pingless.rollups.periods import bounds
from pingless.rollups.schedule import Part
from pingless.rollups.scopes import Scopes
from pingless.rollups.storing import store
from pingless.rollups.under_load import under_load
from pingless.storage.database import Database

# Each reading opens every day's file, so it takes many rows. Reducing is quickest with few enough to stay in the cache.
_ROWS_TO_READ = 1_600_000
_ROWS_TO_REDUCE = 100_000
# What a device costs beside its attempts, in rows.
_DEVICE_ROWS = 300
_THREADS = 2


def compute(
    database: Database, engine: Engine, parts: Sequence[Part], today: date, progress: Callable[[float], None]
) -> None:
    """Brings the parts up to date, and tells `progress` the share that is done."""
    parts_of = defaultdict(list)
    for part in parts:
        parts_of[part.device_id].append(part)
    alike = defaultdict(list)
    for device, own in parts_of.items():
        alike[_days(own, today)].append(device)
    sizes = dict.fromkeys(parts_of, _DEVICE_ROWS)
    done = 0

    def reduce(rows: attempts.Attempts, devices: list[int]) -> int:
        rows = rows.of_devices(devices[0], devices[-1])
        scopes = Scopes(rows, [part for device in devices for part in parts_of[device]], today)
        figures = [*medians(rows, scopes), *under_load(rows, scopes)]
        with database.connect() as connection:
            store(connection, scopes, figures)
        return sum(sizes[device] for device in devices)

    def wait_for(tasks: list[Future[int]]) -> None:
        nonlocal done
        for task in tasks:
            done += task.result()
            progress(done / sum(sizes.values()))

    running: list[Future[int]] = []
    threads = ThreadPoolExecutor(_THREADS)
    try:
        with engine.instant():
            for days, devices in alike.items():
                for device, count in attempts.counts(engine, devices, Filter(None, *days)).items():
                    sizes[device] += count
            for days, devices in alike.items():
                for portion in _portions(devices, sizes, _ROWS_TO_READ):
                    rows = attempts.read(engine, portion, Filter(None, *days))
                    earlier = running
                    running = [threads.submit(reduce, rows, few) for few in _portions(portion, sizes, _ROWS_TO_REDUCE)]
                    del rows
                    wait_for(earlier)
        wait_for(running)
    finally:
        threads.shutdown(cancel_futures=True)
    # Arrow keeps what it has freed, and the diagnoses that come next need the memory.
    pa.default_memory_pool().release_unused()


def _days(parts: Sequence[Part], today: date) -> tuple[date | None, date | None]:
    """The first and the last day of the parts' periods, so that a row is read once for all of them."""
    firsts, lasts = zip(*(bounds(part.period, today) for part in parts), strict=True)
    return (None, None) if None in firsts else (min(firsts), max(lasts))


def _portions(devices: Sequence[int], sizes: Mapping[int, int], most: int) -> Iterator[list[int]]:
    portion: list[int] = []
    room = most
    for device in devices:
        if portion and sizes[device] > room:
            yield portion
            portion, room = [], most
        portion.append(device)
        room -= sizes[device]
    yield portion
