"""The five-device rule, and the rounding of counts, for everything that leaves the research team."""

LEAST_DEVICES = 5
# Among fewer devices, the bounds of an interval are the fastest and the slowest one's own figures.
FEWEST_WITH_BOUNDS = 10


def rounded_devices(count: int) -> int:
    """Rounds down to a multiple of five, so that one device more or less seldom shows."""
    return count // LEAST_DEVICES * LEAST_DEVICES


def rounded_count(count: int) -> int:
    """Rounds down to two significant digits, and to a multiple of five."""
    step = max(LEAST_DEVICES, 10 ** (len(str(count)) - 2))
    return int(count // step * step)
