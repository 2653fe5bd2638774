"""A study's attempts, as arrays that are grouped into cells."""

from functools import cached_property
from typing import Self

import numpy as np

from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics import attempt_columns
from pingless.statistics.attempt_columns import LOTS, Columns
from pingless.statistics.cells import DESTINATION, LINK, Cells
from pingless.statistics.groups import Floats, Ints, Mask, grouped


class Attempts:
    """The attempts that can be held against a network. An array has an entry for each, in no order.

    Nothing that is computed from them may depend on that order. So where a part must do, it is chosen by `lot`.
    """

    def __init__(self, read: Columns) -> None:
        columns, self.names, self.thinning = read
        self.ms: Floats = columns["ms"]
        self.tls_ms: Floats = columns["tls_ms"]
        self.idle, heavy = (columns["load"] == self.names["load"].index(each) for each in ("idle", "heavy"))
        # What a device's own traffic does to an attempt is not held against a network, but for the symptom `load`.
        self.loaded = np.flatnonzero(heavy)
        self.loaded_ms, self.loaded_direction = self.ms[self.loaded], columns["load_direction"][self.loaded]
        self.ms[self.loaded] = self.tls_ms[self.loaded] = np.nan
        for name in ("has_first_byte", "early"):
            columns[name][self.loaded] = False
        # Marks those that say whether the network fails, loses or stalls attempts.
        self.shows_mishaps: Mask = ~(heavy | columns["only_timed"])
        self.domain, self.app, self.app_version = (columns[name] for name in ("domain", "app", "app_version"))
        # An hour counts from 1970, in UTC. Unless the attempt is `zoned`, its local hour is UTC's too.
        self.hour, self.local_hour, self.zoned, self.lot = (
            columns[each] for each in ("hour", "local_hour", "zoned", "lot")
        )
        self.failed, self.answered, self.resent = (columns[name] for name in ("failed", "answered", "resent"))
        self.woke, self.has_first_byte, self.early = (columns[name] for name in ("woke", "has_first_byte", "early"))

        is_dns = columns["to_resolver"]
        # Without a domain, a destination is known by its app, or else by its address.
        other_name = np.where(
            columns["address"] >= 0, columns["address"].astype(np.int32) + len(self.names["app"]), self.app
        )
        keys = {name: columns[name] for name in ("isp", "device", *LINK, "kind", "ip_version", "hosting")}
        keys |= {"foreign": columns["foreign"].view(np.int8), "domain": np.where(is_dns, -1, self.domain)}
        keys |= {"other_name": np.where(is_dns | (self.domain >= 0), -1, other_name)}
        by_cell = grouped(*keys.values(), in_order=True)
        keys = {name: column[by_cell.row] for name, column in (keys | {"channel": is_dns.view(np.int8)}).items()}
        # The study's number for each code of the cells' `device`.
        self.device_ids = np.unique(keys["device"])
        self.cell, self.cells = by_cell.of, Cells(_completed(keys), self.names, by_cell.medians(self.ms))
        self.sizes = np.bincount(self.cell, minlength=len(self.cells))

    @classmethod
    def of(cls, study: Study, where: Filter) -> Self:
        return cls(attempt_columns.read(study, where))

    def pooled(self, rows: Ints, ms: Floats) -> "Attempts":
        """Some of the attempts with other times, as if they all were of one kind and had one destination."""
        size = len(rows)
        columns = attempt_columns.blank(size) | {key: self.column(key, rows) for key in ("isp", *LINK)}
        columns |= {name: getattr(self, name)[rows] for name in ("hour", "local_hour", "zoned", "lot")}
        columns |= {
            "device": self.device_ids[self.column("device", rows)],
            "address": np.zeros(size, np.int8),
            "ms": ms,
        }
        return Attempts(Columns(columns, self.names, self.thinning))

    def __len__(self) -> int:
        return len(self.cell)

    def count(self, wanted: Mask) -> Ints:
        """How many attempts of each cell are wanted."""
        return np.bincount(self.cell.compress(wanted), minlength=len(self.cells))

    def of_cells(self, wanted: Mask) -> Ints:
        """The attempts of the wanted cells, at a cost in proportion to their number."""
        cells = np.flatnonzero(wanted)
        sizes = self.sizes[cells]
        order, starts = self._index
        return np.asarray(order[np.repeat(starts[cells] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())])

    def of_app(self, app: int) -> Ints:
        return np.flatnonzero(self.app == app)

    def some(self, about: int) -> Mask:
        """Marks about this many attempts, or all."""
        return np.asarray(self.lot <= min(LOTS - 1, LOTS * about // len(self)))

    def column(self, key: str, rows: Ints) -> Ints:
        """A cell's key, or `app`, for each of these attempts. Unlike its cell, a DNS query has a domain."""
        own = {"domain": self.domain, "app": self.app}
        return own[key][rows] if key in own else self.cells[key].take(self.cell.take(rows))

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        keys = self.cell.astype(np.int64) << 32
        keys += np.arange(len(keys))
        keys.sort()
        return keys.astype(np.int32), np.cumsum(self.sizes) - self.sizes

    @cached_property
    def hours(self) -> Ints:
        """The hours that have an attempt, in order."""
        first = int(self.hour.min())
        return np.flatnonzero(np.bincount(self.hour - first)) + first

    @cached_property
    def days_seen(self) -> Ints:
        """For each device, on how many days it was seen, up to three. Any 48 hours count as two."""
        device, devices = self.cells["device"].take(self.cell), int(self.cells["device"].max()) + 1
        first, last = np.full(devices, self.hours[-1], np.int32), np.full(devices, self.hours[0], np.int32)
        np.minimum.at(first, device, self.hour)
        np.maximum.at(last, device, self.hour)
        day, has_middle = self.hour // 24, np.zeros(devices, bool)
        has_middle[device[(day > (first // 24).take(device)) & (day < (last // 24).take(device))]] = True
        return np.asarray(np.minimum(2 + has_middle, (last - first) // 24 + 1))


def _completed(keys: dict[str, Ints]) -> dict[str, Ints]:
    keys["device"] = grouped(keys["device"], in_order=True).of
    keys["usual_hosting"] = _usual_hosting(keys["hosting"], keys["domain"])
    # Without this, one fault would look like two where only some rows name the hosting network.
    keys["hosting"] = np.where(keys["hosting"] >= 0, keys["hosting"], keys["usual_hosting"])
    unhosted = keys["hosting"] < 0
    sites = grouped(keys["hosting"], *(np.where(unhosted, keys[key], -1) for key in DESTINATION[1:]), in_order=True)
    return keys | {"site": np.where(np.logical_or.reduce([keys[key] >= 0 for key in DESTINATION]), sites.of, -1)}


def _usual_hosting(hosting: Ints, domain: Ints) -> Ints:
    """The commonest hosting network of each cell's domain."""
    known = (hosting >= 0) & (domain >= 0)
    pairs = grouped(domain[known], hosting[known])
    commonest_last = pairs.row[np.lexsort([hosting[known][pairs.row], np.bincount(pairs.of)])]
    # The extra, last entry is for the unknown domain, whose code is -1.
    usual = np.full(int(domain.max(initial=0)) + 2, -1, hosting.dtype)
    usual[domain[known][commonest_last]] = hosting[known][commonest_last]
    return usual[domain]
