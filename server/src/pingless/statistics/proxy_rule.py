"""When the devices' TLS times show that a proxy answers the SYN on their network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pingless.statistics.intervals import interval_rank

# Over a TCP attempt that has a sample: whether the connect came well before the server's first byte.
IS_EARLY = "tls_first_byte_ms > 1.25 * sample_ms + 10"
# With fewer, even all of them agreeing could be chance.
_LEAST_DEVICES = 6
_LEAST_ISPS_TO_COMPARE = 3


class Tally(NamedTuple):
    """The devices on one sort of network of one ISP: all, those with TLS times, and those that are mostly early."""

    isp: str | None
    devices: int
    with_tls: int
    early: int

    @property
    def lacks_tls(self) -> bool:
        return self.with_tls < _LEAST_DEVICES


def shown_by_tls(tallies: Sequence[Tally]) -> list[bool]:
    shown = [nearly_all(each.early, each.with_tls) for each in tallies]
    # If most networks show it, it is the servers that are slow to answer.
    is_rare = 2 * sum(shown) <= max(sum(not each.lacks_tls for each in tallies), 2)
    return [each and is_rare for each in shown]


def needs_comparing(tallies: Sequence[Tally]) -> bool:
    """Whether some ISP has too few TLS times, so that only its connects beside other ISPs' could show a proxy."""
    is_open = any(each.isp and each.lacks_tls and each.devices >= _LEAST_DEVICES for each in tallies)
    return is_open and len({each.isp for each in tallies if each.isp}) >= _LEAST_ISPS_TO_COMPARE


def nearly_all(count: int, among: int) -> bool:
    """Three quarters, and too many to be a half by chance."""
    return count >= math.ceil(0.75 * among) and among - count < interval_rank(among)
