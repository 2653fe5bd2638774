"""Ranks a country's ISPs on each sort of link, and claims an order only where their intervals are apart."""

from collections.abc import Iterator

import pandas as pd

from pingless.charts.labels import link_label
from pingless.query import frames
from pingless.statistics.markets import LINK

UNRANKED = "Too few devices to rank"
_ALONE = "No other to rank it against"
_OVERLAPS = "Overlaps all the others"


def _by_link(figures: pd.DataFrame, column: str, *more: str) -> list[pd.DataFrame]:
    """The rows of each link, and of each value of `more` dimensions. The largest link and its best ISP come first."""
    parts = [figures.iloc[places] for places in frames.split(figures, [*LINK, *more])[1]]
    parts.sort(key=lambda part: -part["devices"].sum())
    return [part.astype({"isp": str}).sort_values([column, "isp"]) for part in parts]


def in_order(figures: pd.DataFrame, column: str, *more: str) -> pd.DataFrame:
    return pd.concat(_by_link(figures, column, *more) or [figures], ignore_index=True)


def ranked(figures: pd.DataFrame, column: str, low: str, high: str, *more: str) -> pd.DataFrame:
    """Orders released figures, and adds each row's `result`. So it rests on the rounded bounds that a reader sees."""
    parts = [
        part.assign(result=list(_standings(part[low], part[high]))).sort_values(low, key=pd.isna, kind="stable")
        for part in _by_link(figures, column, *more)
    ]
    return pd.concat(parts or [figures], ignore_index=True)


def _standings(lows: "pd.Series[float]", highs: "pd.Series[float]") -> Iterator[str]:
    others = lows.count() - 1
    for low, high in zip(lows, highs, strict=True):
        counts = {"better": (lows > high).sum(), "worse": (highs < low).sum()}
        apart = ", ".join(f"{word} than {count}" for word, count in counts.items() if count)
        if pd.isna(low):
            yield UNRANKED
        elif apart:
            yield f"{apart.capitalize()} of {others}"
        else:
            yield _OVERLAPS if others else _ALONE


def in_words(ranking: pd.DataFrame) -> list[str]:
    """A few sentences on each link on which a ranking of times has two ISPs with an interval."""
    known = ranking[ranking["low_ms"].notna()]
    return [_of_link(part) for part in _by_link(known, "device_median_ms") if len(part) > 1]


def _of_link(part: pd.DataFrame) -> str:
    best, worst = part.iloc[0], part.iloc[-1]
    span = " to ".join(dict.fromkeys(f"{each['device_median_ms']:,.0f}" for each in (best, worst)))
    opening = f"On {link_label(best['network'], best['radio'])}, {len(part)} ISPs take {span} ms."
    if (part["result"] == _OVERLAPS).all():
        return f"{opening} Their intervals overlap, so none can be called faster."
    is_best, is_worst = best["high_ms"] < part["low_ms"][1:].min(), worst["low_ms"] > part["high_ms"][:-1].max()
    if is_best and len(part) == 2:
        return f"{opening} {best['isp']} is faster than {worst['isp']}."
    fastest = f"{best['isp']} is the fastest." if is_best else "No single one is clearly the fastest."
    return " ".join([opening, fastest, *[f"{worst['isp']} is the slowest."] * bool(is_worst)])
