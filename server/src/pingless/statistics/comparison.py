"""Compares like with like: two selections, only where they share destination and circumstances."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames
from pingless.query.filter import EVERYTHING, TCP, Filter, fair_to_isps
from pingless.query.networks.claims import naming
from pingless.query.spelling import check_named
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics.inference import Array, Contrast, between_devices, within_devices
from pingless.statistics.marks import sources_of, with_sources
from pingless.statistics.proxies import proxied_isps
from pingless.statistics.ranking import with_proxy_note
from pingless.statistics.reduction import per_device

_ACCESS = ("network", "radio", "country")
_DESTINATION = ("domain", "hosting", "ip")
_COLUMNS = dict.fromkeys(Contrast._fields, "double") | dict.fromkeys(("a_devices", "b_devices", "strata"), "int64")


class Design(NamedTuple):
    """What is compared with what: `b` with `a`, within the strata of `match` and, if `paired`, within each device."""

    a: Filter
    b: Filter
    match: Sequence[str]
    paired: bool


def of_isps(study: Study, a: str, b: str | None, where: Filter, metric: str) -> Design:
    """The ISP `a` against `b`, or against all others whose times of this metric do not end at a proxy."""
    known = naming(study.engine, "isp")
    a, b = known.resolve(a), b and known.resolve(b)
    proxied = proxied_isps(study.engine, where, metric)
    if named := [isp for isp in (a, b) if isp in proxied]:
        raise PinglessError(f"a proxy answers the SYN on {named[0]}, so compare it by the metric first-byte")
    fair = fair_to_isps(where)
    if where.kind == "dns":
        fair = fair.narrow(resolver="isp")
    other = fair.excluding(isp=[a, None, *proxied]) if b is None else fair.narrow(isp=b)
    return Design(other, fair.narrow(isp=a), strata_of(where), paired=False)


def of_periods(before: tuple[date, date], after: tuple[date, date], where: Filter) -> Design:
    a, b = (replace(where, since=since, until=until) for since, until in (before, after))
    return _of_the_same_devices(a, b)


def of_versions(app: str, old: str, new: str, where: Filter) -> Design:
    a, b = (where.narrow(app=app, app_version=version) for version in (old, new))
    return _of_the_same_devices(a, b)


def _of_the_same_devices(a: Filter, b: Filter) -> Design:
    return Design(a, b, [*strata_of(a), "isp", *(["resolver"] if a.kind == "dns" else [])], paired=True)


def strata_of(where: Filter) -> tuple[str, ...]:
    destination = {"dns": (), "ping": ("ip",)}.get(where.kind or "", ("domain", "hosting"))
    return (*destination, *_ACCESS)


def compare(
    study: Study,
    a: Filter,
    b: Filter,
    *,
    match: Sequence[str] | None = None,
    by: str | Sequence[str] = (),
    metric: str = "rtt",
    paired: bool = False,
) -> pd.DataFrame:
    """How much slower `b` is than `a`, as `difference_ms` with its 95% interval `low_ms` to `high_ms`.

    Only strata that both sides have are used. A stratum is one value of each dimension in `match`: by default the
    destination (but not for DNS), network, radio and country. With `paired`, each device is compared with itself.
    There is a row for each group of `by` that has a match. The interval needs six devices on each side.
    """
    return _compared(study, Design(a, b, strata_of(a) if match is None else checked(match), paired), by, metric)


def _compared(study: Study, design: Design, by: str | Sequence[str], metric: str) -> pd.DataFrame:
    by = checked(by)
    match = checked([*design.match, *by])
    with study.instant():
        sides = [per_device(study, match, where, metric=metric) for where in (design.a, design.b)]
        source_of = study.device_sources()
    cells = matched(in_strata(sides, match), design.paired)
    device, stratum, is_b, times = (cells[name].to_numpy() for name in ("device_id", "stratum", "is_b", "median_ms"))
    keys, members = frames.split(cells, by)
    rows = []
    for group in members:
        contrast = contrast_of_medians(device[group], stratum[group], is_b[group], times[group], design.paired)
        on_a, on_b = group[~is_b[group]], group[is_b[group]]
        rows.append((*contrast, *(len(np.unique(values)) for values in (device[on_a], device[on_b], stratum[group]))))
    frame = keys.join(frames.from_rows(rows, _COLUMNS))
    return with_sources(frame, study, [sources_of(np.unique(device[group]), source_of) for group in members])


def in_strata(sides: Sequence[pd.DataFrame], match: Sequence[str]) -> pd.DataFrame:
    """Both sides' cells, with `is_b` and the number of their `stratum`. The index is a cell's place in the two."""
    cells = frames.stacked(sides).assign(is_b=np.repeat([False, True], [len(side) for side in sides]))
    cells = to_known_destinations(cells, match)
    return cells.assign(stratum=frames.numbered(cells, match))


def to_known_destinations(cells: pd.DataFrame, match: Sequence[str]) -> pd.DataFrame:
    """Two unknown destinations are not the same destination, so their cells cannot be matched."""
    destination = [name for name in match if name in _DESTINATION]
    return cells[cells[destination].notna().any(axis="columns")] if destination else cells


def matched(cells: pd.DataFrame, paired: bool) -> pd.DataFrame:
    """The cells whose stratum has both sides, within one device if `paired`, in order of stratum and device."""
    stratum, device, is_b = (cells[name].to_numpy() for name in ("stratum", "device_id", "is_b"))
    place = stratum << 32 | device
    unit = pd.factorize(place)[0] if paired else stratum
    on_b, on_both = np.bincount(unit, is_b), np.bincount(unit)
    kept = np.flatnonzero(((on_b > 0) & (on_b < on_both))[unit])
    return cells.take(kept[np.argsort(place[kept], kind="stable")])


def contrast_of_medians(device: Array, stratum: Array, is_b: Array, times: Array, paired: bool) -> Contrast:
    """Takes the columns of cells that `matched` has put in order."""
    if paired:
        return within_devices(device[is_b], times[~is_b], times[is_b])
    return between_devices(device, stratum, is_b, times)


def compare_isps(
    study: Study,
    a: str,
    b: str | None = None,
    where: Filter = TCP,
    *,
    by: str | Sequence[str] = (),
    metric: str = "rtt",
) -> pd.DataFrame:
    """How much slower the ISP `a` is than `b`, or than all others, on the same destinations, radio and country.

    Weak Wi-Fi, hotspots, roaming, and resolvers that are not the ISP's own are left out, as are the connect times of
    ISPs where a proxy answers the SYN. The columns are those of `compare`, with `isp_` and `other_` for its two sides.
    """
    with study.instant():
        frame = _renamed(_compared(study, of_isps(study, a, b, where, metric), by, metric), "other", "isp")
        if frame.empty:
            check_named(study, "isp", [a] if b is None else [a, b])
        return with_proxy_note(frame, proxied_isps(study.engine, where, metric) if b is None else [])


def compare_periods(
    study: Study,
    before: tuple[date, date],
    after: tuple[date, date],
    where: Filter = TCP,
    *,
    by: str | Sequence[str] = (),
    metric: str = "rtt",
) -> pd.DataFrame:
    """How much slower each device became, on the same destinations and networks. A period is its first and last day.

    The columns are those of `compare`, with `before_` and `after_` for its two sides.
    """
    return _renamed(_compared(study, of_periods(before, after, where), by, metric), "before", "after")


def compare_versions(
    study: Study,
    app: str,
    old: str,
    new: str,
    where: Filter = TCP,
    *,
    by: str | Sequence[str] = (),
    metric: str = "rtt",
) -> pd.DataFrame:
    """How much slower an app's `new` version is than its `old`, on the same devices, destinations and networks.

    The columns are those of `compare`, with `old_` and `new_` for its two sides.
    """
    frame = _renamed(_compared(study, of_versions(app, old, new, where), by, metric), "old", "new")
    if frame.empty:
        check_named(study, "app", [app])
        check_named(study, "app_version", [old, new], EVERYTHING.narrow(app=app))
    return frame


def _renamed(frame: pd.DataFrame, a: str, b: str) -> pd.DataFrame:
    sides = {"a": a, "b": b}
    return frame.rename(columns={f"{s}_{unit}": f"{sides[s]}_{unit}" for s in sides for unit in ("ms", "devices")})


def compare_protocols(study: Study, where: Filter = TCP, *, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """What TLS 1.3, resumption, QUIC and IPv6 change: the rows of `compare`, after `comparison` and `metric`.

    Each is matched on destination, ISP, radio and the other protocols. A negative difference is a saving. A
    comparison that has no match has no row. The filter's kind is ignored.
    """
    parts = list(protocol_comparisons(study, where, by).values())
    together = frames.stacked(parts)
    sources = sorted({source for part in parts for source in part.attrs["sources"]})
    together.attrs = parts[0].attrs | {"sources": sources}
    return together


def protocol_comparisons(
    study: Study, where: Filter, by: str | Sequence[str], but: Collection[str] = ()
) -> dict[str, pd.DataFrame]:
    """Each comparison by its name, `but` for those named."""
    tcp, quic = replace(where, kind="tcp"), replace(where, kind="quic")

    def tls(version: str, resumed: bool) -> Filter:
        return tcp.narrow(tls_version=version, tls_resumed=resumed)

    # Each comparison's two sides, its metric, and whether it is paired within devices. TLS versions are not, since one
    # client and one server keep to one version.
    comparisons = {
        "TLS 1.3 against 1.2, full": (tls("1.2", False), tls("1.3", False), "handshake", False),
        "Resumed against full, TLS 1.2": (tls("1.2", False), tls("1.2", True), "handshake", True),
        "Resumed against full, TLS 1.3": (tls("1.3", False), tls("1.3", True), "handshake", True),
        "QUIC against TCP with TLS 1.3": (tcp.narrow(tls_version="1.3"), quic, "setup", True),
        "IPv6 against IPv4": (tcp.narrow(ip_version=4), tcp.narrow(ip_version=6), "rtt", True),
    }
    held = {"handshake": ["ip_version"], "setup": ["ip_version", "tls_resumed"], "rtt": []}
    frames = {}
    with study.instant():
        for name, (a, b, metric, paired) in comparisons.items():
            if name in but:
                continue
            match = [*strata_of(tcp), "isp", *held[metric]]
            frame = compare(study, a, b, match=match, by=by, metric=metric, paired=paired)
            frame.insert(0, "comparison", pd.Series(name, frame.index, dtype="str"))
            frame.insert(1, "metric", pd.Series(metric, frame.index, dtype="str"))
            frames[name] = frame
    return frames
