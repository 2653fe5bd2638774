"""The memory that callers can make a server hold, and who gives way when it runs out.

Whatever keeps bytes for a caller has a `Share`: a connection, a call, a request. It states its size as that changes,
and stays counted until it calls `release`, even after it has been evicted.
"""

import asyncio
import gc
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Callable

MOST_BYTES = 96 << 20
# Eviction looks at every share, so it frees down to this part of the budget, making room for many at once.
_AFTER_EVICTING = 7 / 8
# An evicted share may keep its bytes for a few rounds of the event loop. Meanwhile the total may reach the first
# multiple of the budget for a caller at that share's address, and the second for anyone else.
_WITH_OWN_EVICTED, _WITH_EVICTED = 9 / 8, 5 / 4
_GARBAGE_BYTES = 16 << 20


class Budget:
    def __init__(self, most_bytes: int = MOST_BYTES, on_eviction: Callable[[], None] = lambda: None) -> None:
        self.most_bytes = most_bytes
        self.held_bytes = 0
        self._on_eviction = on_eviction
        self._live: set[Share] = set()
        self._live_bytes = 0
        self._evicted: dict[Share, bytes | None] = {}
        self._evicted_of: Counter[bytes | None] = Counter()
        self._garbage_bytes = 0

    def share(self, subscriber: bytes | None, evict: Callable[[], object]) -> "Share":
        """Opens an empty share. One without a subscriber carries many callers' traffic, and is evicted last."""
        share = Share(self, subscriber, evict)
        self._live.add(share)
        return share

    def resize(self, share: "Share", size: int) -> bool:
        """Sets a share's size, evicting shares if the budget is exceeded. Returns False if this one is evicted."""
        if share not in self._live:
            return False
        growth = size - share.size
        most = _WITH_OWN_EVICTED if share.subscriber in self._evicted_of else _WITH_EVICTED
        if growth > 0 and self._evicted_of and self.held_bytes + growth > self.most_bytes * most:
            self._on_eviction()
            self.evict(share)
            return False
        share.size = size
        self.held_bytes += growth
        self._live_bytes += growth
        if growth > 0 and self._live_bytes > self.most_bytes:
            self._make_room()
        return share in self._live

    def evict(self, share: "Share") -> None:
        if share in self._live:
            self._retire(share)
            self._evicted[share] = share.subscriber
            self._evicted_of[share.subscriber] += 1
            share.evict()

    def release(self, share: "Share", leaves_cycles: bool = False) -> None:
        """Frees a share. With `leaves_cycles` its bytes count towards a `gc.collect`, as Python counts only objects."""
        if share in self._live:
            self._retire(share)
        elif share in self._evicted:
            subscriber = self._evicted.pop(share)
            self._evicted_of[subscriber] -= 1
            if not self._evicted_of[subscriber]:
                del self._evicted_of[subscriber]
        share.stop_waiting()
        self.held_bytes -= share.size
        self._garbage_bytes += share.size * leaves_cycles
        share.size, share.evict = 0, _nothing
        if self._garbage_bytes > _GARBAGE_BYTES:
            self._garbage_bytes = 0
            asyncio.get_running_loop().call_soon(gc.collect)

    def _retire(self, share: "Share") -> None:
        self._live.remove(share)
        self._live_bytes -= share.size

    def _make_room(self) -> None:
        """Evicts shares until there is room: each time, the heaviest share of the heaviest address."""
        now = time.monotonic()
        of_subscriber: defaultdict[bytes | None, list[tuple[float, Share]]] = defaultdict(list)
        for share in self._live:
            of_subscriber[share.subscriber].append((share.weight(now), share))
        heaviest = []
        for number, (subscriber, shares) in enumerate(of_subscriber.items()):
            shares.sort(key=lambda weighed: weighed[0])
            heaviest.append((subscriber is None, -sum(weight for weight, _ in shares), number, shares))
        heapq.heapify(heaviest)
        while heaviest and self._live_bytes > self.most_bytes * _AFTER_EVICTING:
            is_spared, negated_weight, number, shares = heapq.heappop(heaviest)
            weight, share = shares.pop()
            self._on_eviction()
            self.evict(share)
            if shares:
                heapq.heappush(heaviest, (is_spared, negated_weight + weight, number, shares))


class Share:
    __slots__ = ("_budget", "_deadline", "_heard_at", "evict", "size", "subscriber")

    def __init__(self, budget: Budget, subscriber: bytes | None, evict: Callable[[], object]) -> None:
        self.subscriber = subscriber
        self.evict = evict
        self.size = 0
        self._budget = budget
        self._deadline: asyncio.TimerHandle | None = None
        self._heard_at = 0.0

    def resize(self, size: int) -> bool:
        return self._budget.resize(self, size)

    def release(self, leaves_cycles: bool = False) -> None:
        self._budget.release(self, leaves_cycles)

    def wait_for_caller(self, timeout_s: float) -> None:
        """Evicts the share unless `stop_waiting` comes in time. Calling it again shows progress, but gains no time."""
        self._heard_at = time.monotonic()
        if self._deadline is None and self.size:
            self._deadline = asyncio.get_running_loop().call_later(timeout_s, self._budget.evict, self)

    def stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def weight(self, now: float) -> float:
        """The size, scaled up by silence, so that a slow phone is evicted after a connection that sends nothing."""
        return self.size * (1 + now - self._heard_at if self._deadline else 1)


def _nothing() -> None:
    pass
