"""The confidence interval of a median, which assumes nothing about the shape of the distribution.

Each value falls below the true median with probability 1/2, so the k-th values from each end bound it with a
confidence that the binomial distribution gives. Every figure, finding and dashboard takes its k from here.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

TAIL_OF_95 = 0.025
# With fewer values, even the least and the greatest do not bound the median with 95% confidence.
LEAST_FOR_INTERVAL = 6


def median_interval(ordered: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of the median of sorted values. Below six values there is none."""
    k = interval_rank(len(ordered))
    return (ordered[k - 1], ordered[-k]) if k else None


@lru_cache(maxsize=1 << 14)
def interval_rank(n: int, tail: float = TAIL_OF_95) -> int:
    """The largest k with P(X < k) <= tail for X ~ Binomial(n, 1/2).

    Importing SciPy for this would take longer than a summary does.
    """
    log_total, below = math.lgamma(n + 1) - n * math.log(2), 0.0
    # Everything more than 12 standard deviations below the mean adds up to less than 1e-31.
    for k in range(max(0, int(n / 2 - 6 * math.sqrt(n))), n // 2):
        below += math.exp(log_total - math.lgamma(k + 1) - math.lgamma(n - k + 1))
        if below > tail:
            return k
    return n // 2
