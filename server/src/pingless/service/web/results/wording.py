"""Puts published figures into plain words."""

from collections.abc import Sequence
from typing import NamedTuple

from babel import Locale

from pingless.disclosure.dictionary import DIRECTIONS
from pingless.disclosure.publications import UNKNOWN_COUNTRY, Row
from pingless.incidents import messages
from pingless.record.countries import country_name
from pingless.service.web.results.ranking import Ranked


class Kind(NamedTuple):
    label: str
    waiting_for: str


# Each of these three is in the order in which a page offers them.
SOURCES = {
    "agent": "Volunteers",
    "import": "Imported data",
    "atlas": "RIPE Atlas probes",
    "synthetic": "Synthetic data",
}
KINDS = {
    "tcp": Kind("Connections (TCP)", "a connection to open"),
    "quic": Kind("QUIC", "a QUIC server's first answer"),
    "dns": Kind("DNS", "a name to be looked up"),
    "stun": Kind("Calls (STUN)", "a call server's answer"),
    "ping": Kind("Pings", "a ping's answer"),
}
NETWORKS = {
    "cellular": "mobile networks",
    "wifi": "Wi-Fi",
    "ethernet": "Ethernet",
    "other": "other networks",
    None: "networks of unknown type",
}

_ENGLISH = Locale("en")
_MOST_NAMED = 3


def country(code: str | None) -> str:
    return country_name(code) if code and code != UNKNOWN_COUNTRY else "Unknown country"


def month(name: str, width: str = "wide") -> str:
    return f"{_ENGLISH.months['format'][width][int(name[5:7])]} {name[:4]}"


def ms(value: float) -> str:
    return f"{value:,.0f}\xa0ms"


def percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"


def failure_rate(rate: float) -> str:
    """A rate is published only if there were failures, so one that was rounded to zero is not none."""
    return percent(rate) if rate else "<1%"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def evidence(row: Row) -> str:
    interval = "" if row["low_ms"] is None else f"{row['low_ms']:,.0f}\u2013{ms(row['high_ms'])} \xb7 "
    return f"{interval}{row['devices']:,}+\xa0devices"


def headline(finding: Row) -> str:
    """A feed's reader may see nothing else, so it must not make a passing or partial trouble seem general."""
    words = ": ".join(messages.subject(finding).rsplit(", ", 1))
    words += " at certain hours" * bool(finding["local_hours"]) + " for some devices" * bool(finding["share"])
    since, until = finding["since"], finding["until"]
    if since and until:
        return f"{words} on {since}" if since == until else f"{words} from {since} to {until}"
    return f"{words} until {until}" if until else words


def basis(finding: Row) -> str:
    months = dict.fromkeys(month(finding[name]) for name in ("first_month", "last_month"))
    sources = ", ".join(SOURCES[each] for each in finding["sources"])
    return f"It rests on data from {' to '.join(months)}. Source: {sources}."


def about_ranking(ranking: Sequence[Ranked], kind: str) -> str:
    placed = [each for each in ranking if each.best]
    first = (placed or ranking)[0].row
    wait = f"a typical device waited {ms(first['device_median_ms'])} for {KINDS[kind].waiting_for}"
    if len(ranking) == 1:
        return f"Only {first['isp']} can be shown: {wait}."
    if len(placed) < 2:
        return f"These ISPs had too few devices to be ranked against each other. On {first['isp']}, {wait}."
    among = f"the {len(placed)} ISPs that can be ranked"
    if rivals := [each.row["isp"] for each in placed[1:] if each.row["low_ms"] <= first["high_ms"]]:
        opening = f"{first['isp']} had the lowest time of {among}: {wait}."
        opening += f" But the data cannot tell it apart from {_listed(rivals)}."
    else:
        opening = f"{first['isp']} was the fastest of {among}: {wait}."
    last = placed[-1]
    if last.best == len(placed):
        return f"{opening} {last.row['isp']} was the slowest, at {ms(last.row['device_median_ms'])}."
    return opening


def about_trend(rows: Sequence[Row], kind: str) -> str:
    """`rows` are in order of month, here and below."""
    now = rows[-1]
    wait = f"a typical device waited {ms(now['device_median_ms'])} for {KINDS[kind].waiting_for}"
    opening = f"In {month(now['month'])}, {wait}."
    if len(rows) == 1:
        return f"{opening} No earlier month has this figure."
    before = rows[-2]
    then = f"the {ms(before['device_median_ms'])} of {month(before['month'])}"
    if now["is_fair"] != before["is_fair"]:
        return f"{opening} That cannot be compared with {then}, which another method gave."
    if now["low_ms"] is None or before["low_ms"] is None:
        return f"{opening} There were too few devices to compare that with {then}."
    if now["low_ms"] > before["high_ms"] or now["high_ms"] < before["low_ms"]:
        return f"{opening} That is {'slower' if now['low_ms'] > before['high_ms'] else 'faster'} than {then}."
    return f"{opening} That is no clear change from {then}."


def about_earlier_method(months: Sequence[str]) -> str:
    span = " to ".join(dict.fromkeys(map(month, (months[0], months[-1]))))
    return (
        f"The figures for {span} come from an earlier method. They include weak Wi-Fi, hotspots, roaming and other"
        " providers' resolvers, which are not an ISP's doing."
    )


def failure_interval(row: Row) -> str:
    if row["failure_low"] is None:
        return "Too few devices for an interval"
    return f"95% interval: {percent(row['failure_low'])}\u2060\u2013\u2060{percent(row['failure_high'])}"


def about_load(rows: Sequence[Row]) -> str:
    for row in reversed(rows):
        changes = [
            f"from {ms(row[f'{way}_idle_ms'])} when idle to {ms(row[f'{way}_loaded_ms'])} during its own {way}s"
            for way in DIRECTIONS
            if row[f"{way}_devices"]
        ]
        if changes:
            return f"In {month(row['month'])}, a typical device's round trip went {', and '.join(changes)}."
    return "Too few devices were measured both when idle and during their own downloads or uploads."


def about_failures(rows: Sequence[Row]) -> str:
    for row in reversed(rows):
        if row["failure_rate"] is not None:
            rate = failure_rate(row["failure_rate"])
            return f"In {month(row['month'])}, {rate} of the average device's attempts failed."
    return "No rate is published. One needs five devices that had a failure."


def about_countries(ranges: Sequence[Row], kind: str) -> str:
    widest = max(ranges, key=lambda each: each["slowest_ms"] - each["fastest_ms"])
    opening = f"The typical wait for {KINDS[kind].waiting_for}, from each country's fastest ISP to its slowest."
    if widest["slowest_ms"] == widest["fastest_ms"]:
        return opening
    span = f"from {ms(widest['fastest_ms'])} to {ms(widest['slowest_ms'])}"
    return f"{opening} The widest range is {span} ({country(widest['country'])})."


def _listed(names: Sequence[str]) -> str:
    *others, last = names if len(names) <= _MOST_NAMED else [*names[:2], f"{len(names) - 2} others"]
    return f"{', '.join(others)} or {last}" if others else last
