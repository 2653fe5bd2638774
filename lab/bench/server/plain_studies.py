"""Small studies in the flat table's columns, made in another way than `pingless simulate` makes its own.

There is one country and a few ISPs with tens of devices each. Healthy ISPs and destinations are exactly alike unless
asked otherwise, so the true excess of an added delay is known.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_RADIO_MS = {"wifi": 20, "4g": 45, "3g": 110}
DAYS = 20
START = pd.Timestamp("2026-03-01", tz="UTC")


class Delay(NamedTuple):
    """Multiplies and then adds to the times of the rows that have these values."""

    rows: Mapping[str, str]
    ms: float = 0
    factor: float = 1
    days: range = range(DAYS)


def plain_study(
    seed: int,
    isps: Sequence[int] = (40, 30, 30, 25),
    delays: Sequence[Delay] = (),
    *,
    hostings: int = 4,
    domains: int = 3,
    rows_per_device: int = 60,
    spread_ms: float = 0,
    scatter: float = 0.25,
    mostly_3g: str | None = None,
    fans: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """ISP `I0` has `isps[0]` devices. Hosting network `H0` has the domains from `d0.h0.test`.

    Healthy ISPs, hosting networks and domains each differ by up to `spread_ms`. The users of an ISP in `fans` send
    most of their traffic to that hosting network.
    """
    random = np.random.default_rng(seed)
    isp_of = np.repeat(np.arange(len(isps)), isps)
    isp_names = np.array([f"I{n}" for n in range(len(isps))])
    on_3g = random.random(len(isp_of)) < np.where(isp_names[isp_of] == mostly_3g, 0.8, 0.15)
    device = np.repeat(np.arange(len(isp_of)), random.geometric(1 / rows_per_device, len(isp_of)) + 10)
    size, isp = len(device), isp_of[device]

    link = np.where(random.random(size) < 0.3, 0, 1 + on_3g[device])
    hosting, domain = random.integers(0, hostings, size), random.integers(0, domains, size)
    for name, favourite in (fans or {}).items():
        hosting[(isp_names[isp] == name) & (random.random(size) < 0.8)] = favourite
    is_dns = random.random(size) < 0.3

    first_hop = np.array(list(_RADIO_MS.values()))[link] * random.lognormal(0, scatter, len(isp_of))[device]
    first_hop += spread_ms * random.random(len(isps))[isp]
    path = 25 + spread_ms * (random.random(hostings)[hosting] + random.random((hostings, domains))[hosting, domain])
    rtt = first_hop + np.where(is_dns, 0, path)
    rtt += rtt * random.gamma(2, scatter / 2, size) + (random.random(size) < 0.04) * random.pareto(1.5, size) * 200

    day = random.integers(0, DAYS, size)
    names = np.array([[f"d{d}.h{h}.test" for d in range(domains)] for h in range(hostings)])
    frame = pd.DataFrame(
        {
            "time": START + pd.to_timedelta(day * 86_400 + random.integers(0, 86_400, size), "s"),
            "device": device,
            "kind": np.where(is_dns, "dns", "tcp"),
            "app": np.array([f"app{h}" for h in range(hostings)])[hosting],
            "domain": names[hosting, domain],
            "hosting": pd.Series(np.array([f"H{h}" for h in range(hostings)])[hosting]).mask(is_dns),
            "network": np.where(link == 0, "wifi", "cellular"),
            "radio": pd.Series(np.array(list(_RADIO_MS))[link]).mask(link == 0),
            "isp": isp_names[isp],
            "country": "DE",
            "resolver": pd.Series("isp", range(size)).where(is_dns),
        }
    )
    for delay in delays:
        touched = np.isin(day, delay.days)
        for column, value in delay.rows.items():
            touched &= (frame[column] == value).to_numpy()
        rtt = np.where(touched, rtt * delay.factor + delay.ms, rtt)
    return frame.assign(rtt_ms=rtt.round(3))
