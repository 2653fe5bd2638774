"""The named periods: all time, the last days, and each UTC month."""

from datetime import date, timedelta

from pingless.query.filter import month_end

ALL_TIME = "All time"
# The rolling periods and their days, which end with today. The view `rollup_backlog` repeats the longest.
ROLLING = {"Last 7 days": 7, "Last 30 days": 30}


def bounds(period: str, today: date) -> tuple[date | None, date | None]:
    """A named period's first and last day. All time has neither."""
    if period == ALL_TIME:
        return None, None
    if period in ROLLING:
        return today - timedelta(ROLLING[period] - 1), today
    first = date.fromisoformat(f"{period}-01")
    return first, month_end(first)
