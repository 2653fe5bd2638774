"""The rule that detects a SYN proxy from the TLS times of a network's devices."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pingless.statistics.intervals import interval_rank

# Tests whether a timed TCP connect finished well before the server's first TLS byte, as it does through a proxy.
IS_EARLY = "tls_first_byte_ms > 1.25 * sample_ms + 10"
# With fewer devices, even all of them agreeing could be chance.
_LEAST_DEVICES = 6
_LEAST_ISPS_TO_COMPARE = 3


class Tally(NamedTuple):
    """Counts the devices on one ISP and network type: all, those with TLS times, and those that are mostly early."""

    isp: str | None
    devices: int
    with_tls: int
    early: int

    @property
    def lacks_tls(self) -> bool:
        return self.with_tls < _LEAST_DEVICES


def shown_by_tls(tallies: Sequence[Tally]) -> list[bool]:
    shown = [nearly_all(each.early, each.with_tls) for each in tallies]
    # If most networks look proxied, the cause is servers that are slow to answer, not proxies.
    is_rare = 2 * sum(shown) <= max(sum(not each.lacks_tls for each in tallies), 2)
    return [each and is_rare for each in shown]


def needs_comparing(tallies: Sequence[Tally]) -> bool:
    """Whether some ISP has too few TLS times, so that only a comparison with other ISPs could show its proxy."""
    is_open = any(each.isp and each.lacks_tls and each.devices >= _LEAST_DEVICES for each in tallies)
    return is_open and len({each.isp for each in tallies if each.isp}) >= _LEAST_ISPS_TO_COMPARE


def nearly_all(count: int, among: int) -> bool:
    """Whether `count` is at least three quarters of `among`, and significantly more than half."""
    return count >= math.ceil(0.75 * among) and among - count < interval_rank(among)
