"""The named periods: all time, the last days, and each UTC month."""

from datetime import date, timedelta
from functools import lru_cache

from pingless.query.filter import month_end

ALL_TIME = "All time"
LAST_WEEK = "Last 7 days"
# The rolling periods and their days, which end with today.
ROLLING = {LAST_WEEK: 7, "Last 30 days": 30}


@lru_cache(maxsize=1 << 12)
def bounds(period: str, today: date) -> tuple[date | None, date | None]:
    """A named period's first and last day. All time has neither."""
    if period == ALL_TIME:
        return None, None
    if period in ROLLING:
        return today - timedelta(ROLLING[period] - 1), today
    first = date.fromisoformat(f"{period}-01")
    return first, month_end(first)


@lru_cache(maxsize=1 << 12)
def periods_of(first: date, last: date, today: date) -> tuple[str, ...]:
    """The periods that have any of the days from `first` to `last`."""
    rolling = [name for name, days in ROLLING.items() if first <= today and (today - last).days < days]
    return ALL_TIME, *months_of(first, last), *rolling


def months_of(first: date, last: date) -> list[str]:
    months = range(first.year * 12 + first.month - 1, last.year * 12 + last.month)
    return [f"{month // 12:04}-{month % 12 + 1:02}" for month in months]
