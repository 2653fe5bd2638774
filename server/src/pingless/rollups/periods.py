"""The named periods: all time, the last days, and each UTC month."""

from datetime import date, timedelta

from pingless.query.filter import month_end

ALL_TIME = "All time"
# Today is the last of them. The view `rollup_backlog` knows the longest.
ROLLING = {"Last 7 days": 7, "Last 30 days": 30}


def bounds(period: str, today: date) -> tuple[date | None, date | None]:
    """Its first and last day."""
    if period == ALL_TIME:
        return None, None
    if period in ROLLING:
        return today - timedelta(ROLLING[period] - 1), today
    first = date.fromisoformat(f"{period}-01")
    return first, month_end(first)
