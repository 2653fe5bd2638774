"""How often one address or device may call, and how much it may store."""

import hashlib
import re
import secrets
import time
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from pingless.files.sizes import parse_size

_PERIODS_S = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_SLOTS = 2**17
# This cap keeps a slot within 64 bits, whatever the rate.
_LONGEST_DEBT_NS = 10 * 365 * 86_400 * 10**9
# A caller's debt is saved to the database only once it exceeds this part of the allowance.
_WORTH_SAVING = 1 / 64


class Rate(NamedTuple):
    """A token bucket's size and period: `amount` may be used at once, and refills evenly over `period_s`."""

    amount: int
    period_s: int


# Thousands of phones share one carrier address. A device's store holds 500,000 records, and each takes about 300 bytes.
DEFAULT_RATES: dict[str, Rate | None] = {
    "ask": Rate(30_000, 60),
    "enrol": Rate(10_000, 3600),
    "upload": Rate(30_000, 60),
    "leave": Rate(10_000, 3600),
    "batches": Rate(2_000, 3600),
    "records": Rate(2_000_000, 86_400),
    "device-bytes": Rate(200 * 10**6, 86_400),
    "address-bytes": Rate(4 * 10**9, 86_400),
}


def parse_rate(text: str) -> tuple[str, Rate | None]:
    name, _, rate = text.lower().partition("=")
    count, _, period = rate.partition("/")
    amount = 0
    if name.endswith("bytes") or re.fullmatch("[0-9]+", count):
        with suppress(ValueError):
            amount = parse_size(count)
    if rate != "off" and not (amount and period in _PERIODS_S):
        raise ValueError(
            f"{text!r} is not like enrol=100/hour (or second, minute, day), device-bytes=50MB/day or enrol=off"
        )
    if name not in DEFAULT_RATES:
        raise ValueError(f"{name!r} is not one of {', '.join(DEFAULT_RATES)}")
    return name, Rate(amount, _PERIODS_S[period]) if amount else None


class Debt(NamedTuple):
    """What a slot has spent, as the time that its bucket takes to refill."""

    slot: int
    whole_s: float
    # The part that has not been saved before.
    new_s: float


class Allowance:
    """Token buckets in a fixed megabyte, which keep no key: a slot holds only the time when it is full again.

    A secret hash picks the slot, so nobody can choose whose allowance to share.
    """

    def __init__(self, rate: Rate, now_ns: Callable[[], int] = time.monotonic_ns) -> None:
        self.rate = rate
        # The key of the hash that picks slots. Processes that share their debts must have the same one.
        self.secret = secrets.token_bytes(16)
        self._period_ns = rate.period_s * 10**9
        self._now_ns = now_ns
        self._full_at_ns = array("q", [0]) * _SLOTS
        # What each slot has spent since the last `take_unsaved`. None until that is first called.
        self._unsaved_ns: dict[int, int] | None = None

    def used(self, key: bytes) -> float:
        """The fraction of the key's allowance that has been spent and has not refilled yet."""
        return max(0, self._full_at_ns[self._slot(key)] - self._now_ns()) / self._period_ns

    def wait_s(self, key: bytes, part: float = 1) -> float:
        """The seconds until the key can spend one more while using at most `part` of its allowance; 0 if it can now."""
        spent_ns = self._full_at_ns[self._slot(key)] - self._now_ns()
        return max(0, spent_ns - max(0, int(part * self._period_ns) - self._cost_ns(1))) / 1e9

    def spend(self, key: bytes, amount: int = 1) -> None:
        """Spends from the key's allowance. It may overdraw, so that an oversized batch is delayed and not barred."""
        slot, now_ns, cost_ns = self._slot(key), self._now_ns(), self._cost_ns(amount)
        debt_ns = min(max(0, self._full_at_ns[slot] - now_ns) + cost_ns, _LONGEST_DEBT_NS)
        self._full_at_ns[slot] = now_ns + debt_ns
        if self._unsaved_ns is not None and debt_ns > _WORTH_SAVING * self._period_ns:
            self._unsaved_ns[slot] = self._unsaved_ns.get(slot, 0) + cost_ns

    def take_unsaved(self) -> list[Debt]:
        """The large debts that have grown since the last call."""
        unsaved_ns, self._unsaved_ns, now_ns = self._unsaved_ns or {}, {}, self._now_ns()
        return [Debt(slot, (self._full_at_ns[slot] - now_ns) / 1e9, ns / 1e9) for slot, ns in unsaved_ns.items()]

    def take_over(self, debts_s: Iterable[tuple[int, float]]) -> None:
        now_ns = self._now_ns()
        for slot, debt_s in debts_s:
            self._full_at_ns[slot] = max(self._full_at_ns[slot], now_ns + min(int(debt_s * 1e9), _LONGEST_DEBT_NS))

    def _cost_ns(self, amount: int) -> int:
        return min(amount * self._period_ns // self.rate.amount, _LONGEST_DEBT_NS)

    def _slot(self, key: bytes) -> int:
        return int.from_bytes(hashlib.blake2s(key, key=self.secret, digest_size=4).digest()) % _SLOTS
