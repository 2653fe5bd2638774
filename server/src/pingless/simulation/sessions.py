"""The networks that a synthetic study's devices were on, and when they were measuring."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa

from pingless.simulation.population import HOME, MOBILE, NETWORKS, RADIOS, SESSIONS, Population
from pingless.simulation.scenario import Scenario
from pingless.simulation.world import COUNTRIES, ISP_ASNS, ISPS

_BLOCK_ROWS = 100_000


def sessions(people: Population) -> pa.Table:
    """Generates the rows of the table `sessions`."""
    device = np.repeat(np.arange(people.size), SESSIONS)
    cellular, isp = people.cellular.ravel(), people.isp.ravel()
    return pa.table(
        {
            "device_id": (device + 1).astype(np.int32),
            "session_id": np.tile(np.arange(1, SESSIONS + 1), people.size),
            "network": pa.array(NETWORKS).take(pa.array(cellular.astype(np.int8))),
            "radio": pa.array(RADIOS).take(pa.array(people.radio.ravel(), mask=~cellular)),
            # The country code 001 is kept for test networks.
            "carrier_code": pa.array([f"001{n:02}" for n in range(len(ISPS))]).take(pa.array(isp, mask=~cellular)),
            "signal_dbm": people.signal_dbm.ravel(),
            "roaming": people.roaming.ravel(),
            "metered": people.metered.ravel(),
            "utc_offset_min": people.utc_offset_min[device],
            "private_dns": np.where(people.has_private_dns.ravel(), "opportunistic", "off"),
            "asn": pa.array(ISP_ASNS).take(pa.array(isp)),
            "isp": pa.array([each.name for each in ISPS]).take(pa.array(isp)),
            "country": pa.array([country.code for country in COUNTRIES]).take(pa.array(people.country[device])),
        }
    )


def coverage(scenario: Scenario, people: Population) -> Iterator[pa.Table]:
    """Generates the rows of the table `coverage`: each device's days, each split between home and mobile."""
    ends = np.cumsum(people.days)
    for first in range(0, ends[-1], _BLOCK_ROWS):
        place = np.arange(first, min(first + _BLOCK_ROWS, ends[-1]))
        device = np.searchsorted(ends, place, side="right")
        day = people.first_day[device] + place - (ends - people.days)[device]
        midnight = ((scenario.first_day - date(1970, 1, 1)).days + day) * 86_400
        at_home_s = np.clip(people.cumulative_use[device, HOME] * 86_400, 1, 86_399).astype(np.int64)
        for session, start, duration_s in (
            (HOME, midnight, at_home_s),
            (MOBILE, midnight + at_home_s, 86_400 - at_home_s),
        ):
            yield pa.table(
                {
                    "device_id": (device + 1).astype(np.int32),
                    "session_id": np.full(len(device), session + 1),
                    "start": pa.array(start, pa.timestamp("s", "UTC")),
                    "duration_s": duration_s,
                }
            )
