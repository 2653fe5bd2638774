"""Compares like with like: two selections, only where they share destination and circumstances."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames
from pingless.query.filter import TCP, Filter, fair_to_isps
from pingless.query.networks.claims import naming
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics.inference import Contrast, between_devices, within_devices
from pingless.statistics.marks import sources_of, with_sources
from pingless.statistics.proxies import proxied_isps
from pingless.statistics.ranking import with_proxy_note
from pingless.statistics.reduction import per_device

_ACCESS = ("network", "radio", "country")
_DESTINATION = ("domain", "hosting", "ip")
_COLUMNS = dict.fromkeys(Contrast._fields, "double") | dict.fromkeys(("a_devices", "b_devices", "strata"), "int64")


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
    by = checked(by)
    match = checked([*(_strata(a) if match is None else checked(match)), *by])
    with study.instant():
        sides = [per_device(study, match, where, metric=metric) for where in (a, b)]
        source_of = study.device_sources()
    cells = _matched(frames.stacked(sides), np.repeat([False, True], [len(side) for side in sides]), match, paired)
    device, stratum, is_b, times = (cells[name].to_numpy() for name in ("device_id", "stratum", "is_b", "median_ms"))
    keys, members = frames.split(cells, by)
    rows = []
    for group in members:
        on_a, on_b = group[~is_b[group]], group[is_b[group]]
        if paired:
            contrast = within_devices(device[on_a], times[on_a], times[on_b])
        else:
            contrast = between_devices(device[group], stratum[group], is_b[group], times[group])
        rows.append((*contrast, *(len(np.unique(values)) for values in (device[on_a], device[on_b], stratum[group]))))
    frame = keys.join(frames.from_rows(rows, _COLUMNS))
    return with_sources(frame, study, [sources_of(device[group], source_of) for group in members])


def _strata(where: Filter) -> tuple[str, ...]:
    destination = {"dns": (), "ping": ("ip",)}.get(where.kind or "", ("domain", "hosting"))
    return (*destination, *_ACCESS)


def _matched(cells: pd.DataFrame, is_b: np.ndarray, match: Sequence[str], paired: bool) -> pd.DataFrame:
    """The cells whose stratum has both sides, in order of stratum and device."""
    cells = cells.assign(is_b=is_b)
    # Two unknown destinations are not the same destination.
    if destination := [name for name in match if name in _DESTINATION]:
        cells = cells[cells[destination].notna().any(axis="columns")]
    cells = cells.assign(stratum=frames.numbered(cells, match))
    has_both = cells.groupby(["stratum", "device_id"] if paired else "stratum")["is_b"].transform("nunique") == 2
    return cells[has_both].sort_values(["stratum", "device_id"], ignore_index=True)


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
        known = naming(study.engine, "isp")
        a, b = known.resolve(a), b and known.resolve(b)
        proxied = proxied_isps(study.engine, where, metric)
        if named := [isp for isp in (a, b) if isp in proxied]:
            raise PinglessError(f"a proxy answers the SYN on {named[0]}, so compare it with metric='first-byte'")
        return with_proxy_note(
            against_other_isps(study, a, b, where, by, metric, proxied), proxied if b is None else []
        )


def against_other_isps(
    study: Study, a: str, b: str | None, where: Filter, by: str | Sequence[str], metric: str, unfit: Sequence[str]
) -> pd.DataFrame:
    """Like `compare_isps`, but the caller names the ISPs to leave out of the others, as `unfit`."""
    fair = fair_to_isps(where)
    if where.kind == "dns":
        fair = fair.narrow(resolver="isp")
    other = fair.excluding(isp=[a, None, *unfit]) if b is None else fair.narrow(isp=b)
    return _renamed(compare(study, other, fair.narrow(isp=a), by=by, metric=metric), "other", "isp")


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
    a, b = (replace(where, since=since, until=until) for since, until in (before, after))
    match = [*_strata(where), "isp", *(["resolver"] if where.kind == "dns" else [])]
    return _renamed(compare(study, a, b, match=match, by=by, metric=metric, paired=True), "before", "after")


def _renamed(frame: pd.DataFrame, a: str, b: str) -> pd.DataFrame:
    sides = {"a": a, "b": b}
    return frame.rename(columns={f"{s}_{unit}": f"{sides[s]}_{unit}" for s in sides for unit in ("ms", "devices")})


def compare_protocols(study: Study, where: Filter = TCP, *, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """What TLS 1.3, resumption, QUIC and IPv6 change: the rows of `compare`, after `comparison` and `metric`.

    Each is matched on destination, ISP, radio and the other protocols. A negative difference is a saving. A
    comparison that has no match has no row. The filter's kind is ignored.
    """
    parts = protocol_comparisons(study, where, by)
    together = frames.stacked(parts)
    sources = sorted({source for part in parts for source in part.attrs["sources"]})
    together.attrs = parts[0].attrs | {"sources": sources}
    return together


def protocol_comparisons(
    study: Study, where: Filter, by: str | Sequence[str], skipping: Collection[str] = ()
) -> list[pd.DataFrame]:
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
    frames = []
    with study.instant():
        for name, (a, b, metric, paired) in comparisons.items():
            if name in skipping:
                continue
            match = [*_strata(tcp), "isp", *held[metric]]
            frame = compare(study, a, b, match=match, by=by, metric=metric, paired=paired)
            frame.insert(0, "comparison", pd.Series(name, frame.index, dtype="str"))
            frame.insert(1, "metric", pd.Series(metric, frame.index, dtype="str"))
            frames.append(frame)
    return frames
