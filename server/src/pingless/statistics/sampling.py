"""Selects the samples that a figure is computed from, without the connect times that end at a proxy."""

from collections.abc import Sequence

from pingless.query.counts import PROXIED
from pingless.query.engines import Engine
from pingless.query.filter import Filter
from pingless.query.selection import is_among, rows, sample_columns
from pingless.statistics.proxies import proxied_isps


def samples(
    engine: Engine, by: Sequence[str], where: Filter, metric: str, include_all: bool = False, also: Sequence[str] = ()
) -> str:
    """A query for each attempt's dimensions, device_id, sample_ms (null if it has none) and what summaries count.

    `also` are further columns, which do not change what the figure is about.
    """
    names = [*by, *also, "device_id", "outcome", "flags"]
    computed = sample_columns(where.kind, metric, include_all, loaded=_is_about_load(by, where))
    with engine.instant():
        if proxied := withheld_isps(engine, by, where, metric, include_all):
            ends_at_proxy = f"kind = 'tcp' AND {is_among(engine, 'isp', proxied)}"
            sample, excluded_by = computed["sample_ms"], computed["excluded_by"]
            is_lost = f"{ends_at_proxy} AND ({sample}) IS NOT NULL"
            names.append("isp")
            computed = {
                "sample_ms": f"CASE WHEN {ends_at_proxy} THEN NULL ELSE {sample} END",
                "excluded_by": f"CASE WHEN {is_lost} THEN {PROXIED} ELSE {excluded_by} END",
            }
        return rows(engine, names, where, computed)


def unloaded(by: Sequence[str], where: Filter) -> Filter:
    """Leaves out whole attempts under heavy load, where their failures would be held against a network."""
    return where if _is_about_load(by, where) else where.excluding(load="heavy")


def _is_about_load(by: Sequence[str], where: Filter) -> bool:
    return not {"load", "load_direction"}.isdisjoint([*by, *where.only])


def withheld_isps(engine: Engine, by: Sequence[str], where: Filter, metric: str, include_all: bool) -> list[str]:
    """The ISPs with a SYN proxy, if the figure is grouped or filtered by ISP and so must leave their times out."""
    is_about_isps = not {"isp", "asn"}.isdisjoint([*by, *where.only])
    return proxied_isps(engine, where, metric) if is_about_isps and not include_all else []


def timed(engine: Engine, by: Sequence[str], where: Filter, metric: str, include_all: bool = False) -> str:
    """A query for the rows of `samples` that have a usable time."""
    return f"SELECT * FROM ({samples(engine, by, where, metric, include_all)}) AS attempts WHERE sample_ms IS NOT NULL"
