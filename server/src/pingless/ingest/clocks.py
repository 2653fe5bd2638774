"""Turns a device's times into true ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import starmap

import numpy as np

from pingless.ingest.columns import Mask, Numbers
from pingless.v1.batch_pb2 import Batch, Clock
from pingless.v1.study_pb2 import Upload

# A slow upload looks like a wrong clock, so a smaller difference is left alone.
_TOLERANCE_S = 60
# No agent is this old. A clock that says so was never set.
EARLIEST_S = int(datetime(2020, 1, 1, tzinfo=UTC).timestamp())
_DAY_S = 24 * 3600
# Beyond any true time, yet the sum of two fits in 64 bits.
_FAR_S = 2**60


@dataclass(frozen=True)
class Correction:
    """For the times that one clock gave. `checked` says that the clock could be compared with the server's."""

    now_s: int
    checked: bool = False
    offset_s: int = 0
    earliest_s: int = EARLIEST_S

    def apply(self, device_time_s: int) -> datetime | None:
        """The true time, or None if it is impossible."""
        time_s = device_time_s + self.offset_s
        return datetime.fromtimestamp(time_s, UTC) if self.earliest_s <= time_s <= self.now_s + _DAY_S else None


def corrections_for(
    batch: Batch, upload: Upload, device_s: Numbers, clocks: Numbers, now_s: int, joined_s: int
) -> list[Correction]:
    """One for each clock, after one for times that name none. `device_s` and `clocks` are the records'."""
    # A day covers a wrong time zone, and a server whose clock is not the database's.
    unchecked = Correction(now_s, earliest_s=max(EARLIEST_S, joined_s - _DAY_S))
    # An agent sends nothing from before it joined, so these clocks were slow.
    slow = set(clocks[device_s < unchecked.earliest_s].tolist())
    slow.update(stretch.clock for stretch in batch.coverage if stretch.start_s < unchecked.earliest_s)
    latest_boot_time_s = {clock.boot: clock.boot_time_s for clock in sorted(batch.clocks, key=lambda c: c.boot_time_s)}

    def correction(reference: int, clock: Clock) -> Correction:
        if clock.boot and clock.boot == upload.boot:
            offset_s = now_s - upload.since_boot_s - clock.boot_time_s
            return replace(unchecked, checked=True, offset_s=offset_s if abs(offset_s) > _TOLERANCE_S else 0)
        if clock.boot and reference in slow:
            # A phone that starts with a stale clock sets it once it has a network. Any other date would be a guess.
            return replace(unchecked, offset_s=latest_boot_time_s[clock.boot] - clock.boot_time_s)
        return unchecked

    return [unchecked, *starmap(correction, enumerate(batch.clocks, 1))]


def true_times(device_s: Numbers, clocks: Numbers, corrections: Sequence[Correction]) -> tuple[Numbers, Mask]:
    """`Correction.apply` for a column, whose `clocks` index `corrections`: the seconds, and which are possible."""
    offsets_s = np.array([max(-2 * _FAR_S, min(each.offset_s, 2 * _FAR_S)) for each in corrections], np.int64)
    times_s = np.minimum(np.maximum(device_s, -_FAR_S), _FAR_S) + offsets_s[clocks]
    return times_s, (times_s >= corrections[0].earliest_s) & (times_s <= corrections[0].now_s + _DAY_S)
