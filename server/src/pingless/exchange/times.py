"""Reads instants as programs and spreadsheets write them.

General date parsers settle 03/05/2016 and unknown zones by a guess for each cell. Here the file settles them, or the
user does.
"""

import calendar
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from pingless.exchange.cells import AmbiguousError, read_each, refuse_any

INSTANT = pa.timestamp("us", "UTC")

_EARLIEST = datetime(1995, 1, 1, tzinfo=UTC)
_LATEST = datetime(2100, 1, 1, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A spreadsheet's cell without a date format counts days from here.
_DAY_ZERO = datetime.fromisoformat("1899-12-30")
_LAST_DAY_NUMBER = 100_000
_CLOCK = re.compile(
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(:(?P<second>\d\d)([.,](?P<fraction>\d+))?)?\s*((?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?P<utc>z\b|utc|gmt)?\s*((?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_BASIC_ISO = re.compile(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_MONTHS = {name[:length].lower(): n for n, name in enumerate(calendar.month_name) if name for length in (3, 4, None)}
_FILLERS = {"t", "at", "st", "nd", "rd", "th", *(day[:n].lower() for day in calendar.day_name for n in (3, None))}
_NOT_A_TIME = "is not a time such as 2026-05-16T13:02:03Z"


class Times:
    """Reads one file's column of times. The order of day and month is inferred from all of its cells."""

    def __init__(self, zone: ZoneInfo, order: str | None, all_cells: Callable[[], Iterable[str]]) -> None:
        self._zone = zone
        self._order = order
        self._all_cells = all_cells
        self._date = lru_cache(4096)(self._read_date)

    def read(self, cells: pa.Array) -> pa.Array:
        instants = self._at_once(cells)
        if instants is None or instants.null_count:
            instants = read_each(cells, self._instant, INSTANT).dictionary_decode()
        outside = pc.or_(pc.less(instants, _EARLIEST), pc.greater_equal(instants, _LATEST))
        refuse_any(outside, cells, f"is not between the years {_EARLIEST.year} and {_LATEST.year}")
        return instants

    def _at_once(self, cells: pa.Array) -> pa.Array | None:
        """Converts a whole column in one of the usual formats. Returns None if it must be read cell by cell."""
        unsuitable = suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError)
        if pa.types.is_floating(cells.type):
            # Format floats here, since Arrow's cast to text would give them an exponent.
            with unsuitable:
                return self.read(pa.array([f"{cell:f}" for cell in cells.fill_null(0).to_pylist()]))
        with unsuitable:
            if pa.types.is_timestamp(cells.type) and cells.type.tz:
                return cells.cast(INSTANT, safe=False)
            if pa.types.is_timestamp(cells.type):
                return pc.assume_timezone(cells, self._zone.key).cast(INSTANT, safe=False)
            return cells.cast(pa.string()).cast(INSTANT)
        with unsuitable:
            return pc.assume_timezone(cells.cast(pa.string()).cast(pa.timestamp("us")), self._zone.key).cast(INSTANT)
        with unsuitable:
            ticks = cells.cast(pa.int64())
            units = {_unit(bound.as_py() or 0) for bound in pc.min_max(ticks).values()}
            if len(units) == 1 and (unit := units.pop()):
                return ticks.cast(pa.timestamp(unit, "UTC")).cast(INSTANT, safe=False)
        return None

    def _instant(self, cell: str) -> datetime:
        text = cell.strip().lower()
        if re.fullmatch(r"\d{1,19}([.,]\d+)?", text):
            return self._counted(float(text.replace(",", ".")))
        text = _BASIC_ISO.sub(r"\1-\2-\3 \4:\5:\6", text)
        clock = _CLOCK.search(text)
        if clock is None:
            return self._local(datetime.combine(self._date(text), time()))
        day = self._date(f"{text[: clock.start()]} {text[clock.end() :]}")
        hour = int(clock["hour"])
        if clock["half"] and hour <= 12:
            hour = hour % 12 + 12 * (clock["half"] == "p")
        microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
        offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
        try:
            naive = datetime.combine(day, time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond))
            zone = timezone(-offset if clock["sign"] == "-" else offset)
        except ValueError:
            raise ValueError(_NOT_A_TIME) from None
        return naive.replace(tzinfo=zone) if clock["sign"] or clock["utc"] else self._local(naive)

    def _counted(self, count: float) -> datetime:
        if count < _LAST_DAY_NUMBER:
            return self._local(_DAY_ZERO + timedelta(seconds=round(count * 86400)))
        if unit := _unit(count):
            return _EPOCH + timedelta(seconds=count / _PER_SECOND[unit])
        raise ValueError(_NOT_A_TIME)

    def _local(self, naive: datetime) -> datetime:
        local = naive.replace(tzinfo=self._zone)
        if local.utcoffset() != local.replace(fold=1).utcoffset():
            raise ValueError(f"falls where the clocks changed in {self._zone}: add its offset")
        return local

    def _read_date(self, text: str) -> date:
        words = [word for word in re.findall(r"[^\W\d]+", text) if word not in _FILLERS]
        numbers = re.findall(r"\d{1,4}", text)
        if len(words) == 1 and words[0] in _MONTHS and len(numbers) == 2:
            month = str(_MONTHS[words[0]])
            year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        elif words or len(numbers) != 3:
            raise ValueError(_NOT_A_TIME)
        elif len(numbers[0]) == 4:
            year, month, day = numbers
        else:
            day, month, year = numbers
            if int(day) != int(month) and self._settled_order() == "mdy":
                day, month = month, day
        try:
            return date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
        except ValueError:
            raise ValueError(f"is not a date{f' in the order {self._order}' if self._order else ''}") from None

    def _settled_order(self) -> str:
        if self._order is None:
            dates = filter(None, (_YEAR_LAST.match(cell.strip()) for cell in self._all_cells()))
            self._order = next(filter(None, map(_order_shown, dates)), None)
        if self._order is None:
            raise AmbiguousError("can begin with the day or the month: give --date-order dmy or --date-order mdy")
        return self._order


_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _unit(count: float) -> str | None:
    """The one unit in which a count since 1970 gives a possible time."""
    possible = (unit for unit, n in _PER_SECOND.items() if _EARLIEST.timestamp() <= count / n < _LATEST.timestamp())
    return next(possible, None)


def _order_shown(found: re.Match[str]) -> str | None:
    if int(found[3]) > 12:
        return "mdy"
    # Nobody who writes dates with points begins with the month.
    return "dmy" if int(found[1]) > 12 or found[2] == "." else None
