"""Reads a study's attempts once, into arrays that are grouped by cell."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pingless.query import frames, selection
from pingless.query.counts import ANSWERED, CONDITIONS, SENT_AGAIN
from pingless.query.filter import Filter, fair_to_isps
from pingless.query.study import Study
from pingless.record.labels import FLAGS
from pingless.statistics.cells import DESTINATION, STRATUM, Cells
from pingless.statistics.groups import Ints, Mask, grouped
from pingless.statistics.proxy_rule import IS_EARLY

# A larger study is thinned to about this many attempts, so that memory does not grow with it.
MOST_ATTEMPTS = 6_000_000
LOTS = 1 << 16
# Multiplying by the golden ratio spreads any run of seconds evenly over the lots.
_GOLDEN = 2654435761

_NAMES = ("kind", "isp", "country", "network", "radio", "domain", "app", "app_version", "hosting", "other_name")
_NUMBERS = {"device_id": "int32", "time": "timestamp", "offset_min": "int16", "ip_family": "int8"}
_COLUMNS = {**dict.fromkeys(_NAMES, "string"), **_NUMBERS, "ms": "float", "tls_ms": "float", "marks": "int16"}
_INPUTS = (
    *(*_NAMES[:-1], "device_id", "time", "utc_offset_min", "ip", "ip_version", "resolver", "resolver_scope"),
    *("outcome", "flags", "rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms"),
)
_MARKS = {
    "failed": CONDITIONS["failures"],
    "answered": ANSWERED,
    "resent": SENT_AGAIN,
    "woke": f"flags & {FLAGS['radio_wake_up']} <> 0",
    "has_first_byte": "kind = 'tcp' AND tls_first_byte_ms IS NOT NULL AND sample_ms IS NOT NULL",
    "early": f"kind = 'tcp' AND {IS_EARLY}",
    "zoned": "utc_offset_min IS NOT NULL",
    # For older rows, which have no `resolver`, a private address on a cellular network counts as the ISP's own.
    "foreign": """kind = 'dns'
        AND NOT coalesce(resolver = 'isp', resolver_scope = 'private' AND network = 'cellular', false)""",
}


class Attempts:
    """The attempts that can be held against a network. An array has an entry for each, in no order.

    Nothing that is computed from them may depend on that order. So where a part must do, it is chosen by `lot`.
    """

    def __init__(self, study: Study, where: Filter) -> None:
        # The most attempts that are kept of a device, if the study had to be thinned.
        self.most_of_a_device = _most_of_a_device(study, where)
        frame = frames.queried(study.engine, _query(study, where, self.most_of_a_device), _COLUMNS)
        self.names = {name: list(frame[name].cat.categories) for name in _NAMES}
        codes: dict[str, Ints] = {name: frame[name].cat.codes.to_numpy() for name in _NAMES}
        self.ms, self.tls_ms = frame["ms"].to_numpy(), frame["tls_ms"].to_numpy()
        self.domain, self.app, self.app_version = codes["domain"], codes["app"], codes["app_version"]

        packed = frame["marks"].to_numpy()
        marks = {name: packed & (1 << bit) > 0 for bit, name in enumerate(_MARKS)}
        self.failed, self.answered, self.resent, self.woke, self.has_first_byte, self.early, self.zoned, _ = (
            marks.values()
        )

        seconds = frame["time"].array.asi8 // 1_000_000
        # Hours since 1970, in UTC. Without an offset, the local hour is UTC's too.
        self.hour: Ints = (seconds // 3600).astype(np.int32)
        minutes = (seconds // 60).astype(np.int32) + frame["offset_min"].to_numpy()
        self.local_hour: Ints = (minutes // 60 % 24).astype(np.int8)
        self.lot: Ints = (seconds.astype(np.uint32) * np.uint32(_GOLDEN) >> 16).astype(np.uint16)

        channel = codes["kind"] == (self.names["kind"].index("dns") if "dns" in self.names["kind"] else -2)
        keys = {name: codes[name] for name in STRATUM if name in codes}
        keys |= {
            "device": frame["device_id"].to_numpy(),
            "isp": codes["isp"],
            "foreign": marks["foreign"].view(np.int8),
        }
        keys |= {"ip_version": frame["ip_family"].to_numpy(), "domain": np.where(channel, -1, self.domain)}
        del frame, seconds, minutes
        self._by_cell = grouped(*keys.values(), in_order=True)
        self.cell = self._by_cell.of
        keys = {name: column[self._by_cell.row] for name, column in (keys | {"channel": channel.view(np.int8)}).items()}
        self.cells = Cells(_completed(keys), self.names, self._by_cell.medians(self.ms))
        self.sizes = np.bincount(self.cell, minlength=len(self.cells))

    def __len__(self) -> int:
        return len(self.cell)

    def count(self, wanted: Mask) -> Ints:
        """How many attempts of each cell are wanted."""
        return np.bincount(self.cell[wanted], minlength=len(self.cells))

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
        return np.asarray(self.lot < LOTS * about / max(len(self), 1))

    def column(self, key: str, rows: Ints) -> Ints:
        """A cell's key, or `app`, for each of these attempts. Unlike its cell, a DNS query has a domain."""
        own = {"domain": self.domain, "app": self.app}
        return own[key][rows] if key in own else self.cells[key][self.cell[rows]]

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        keys = self.cell.astype(np.int64) << 32
        keys += np.arange(len(keys))
        keys.sort()
        return keys.astype(np.int32), np.cumsum(self.sizes) - self.sizes

    @cached_property
    def hours(self) -> Ints:
        """The hours that have an attempt, in order."""
        return np.sort(pd.unique(self.hour))

    @cached_property
    def days_seen(self) -> Ints:
        """For each device, on how many days it was seen. Any 48 hours count as two, though they may touch three."""
        device = self.cells["device"][self.cell]
        days = np.bincount(device[grouped(device, self.hour // 24).row])
        first, last = np.full(len(days), np.iinfo(np.int32).max, np.int32), np.zeros(len(days), np.int32)
        np.minimum.at(first, device, self.hour)
        np.maximum.at(last, device, self.hour)
        return np.asarray(np.minimum(days, (last - first) // 24 + 1))


def _most_of_a_device(study: Study, where: Filter) -> int | None:
    """The highest limit on each device that brings the study down to `MOST_ATTEMPTS`. Light users lose nothing."""
    counts = np.sort([count for _, count in study.engine.fetch(_counts(study, where))]).astype(np.int64)
    if counts.sum() <= MOST_ATTEMPTS:
        return None
    limits = (MOST_ATTEMPTS - (np.cumsum(counts) - counts)) // np.arange(len(counts), 0, -1)
    return max(1, int(limits[np.argmax(limits < counts)]))


def _counts(study: Study, where: Filter) -> str:
    rows = selection.rows(study.engine, ["device_id"], where)
    return f"SELECT device_id, count(*) AS total FROM ({rows}) AS every GROUP BY device_id"


def _query(study: Study, where: Filter, most_of_a_device: int | None) -> str:
    thinning = f"WHERE coalesce(outcome, 'ok') <> 'aborted' AND ({CONDITIONS['interrupted']}) IS NOT TRUE"
    if most_of_a_device:
        # Another multiplier than that of `lot`, so that the kept attempts still fill all lots.
        kept = f"(epoch(time)::bigint * 1779033703 % 4294967296 >> 16) * total < {most_of_a_device * LOTS}"
        thinning = f"JOIN ({_counts(study, where)}) AS totals USING (device_id) {thinning} AND {kept}"
    sample = {"sample_ms": selection.sample_columns(None, "rtt")["sample_ms"]}
    template = Path(__file__).with_name("attempts.sql").read_text("utf-8")
    return template.format(
        rows=selection.rows(study.engine, _INPUTS, fair_to_isps(where), sample),
        marks=" + ".join(f"CASE WHEN {test} THEN {1 << bit} ELSE 0 END" for bit, test in enumerate(_MARKS.values())),
        interrupting=FLAGS["network_changed"] | FLAGS["slept"],
        thinning=thinning,
    )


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
