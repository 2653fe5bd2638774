"""Synthetic studies in the flat table's columns. They share no code and no model of noise with `pingless simulate`.

There are a few ISPs with tens of devices each. Healthy ISPs and destinations are exactly alike unless asked otherwise,
so the true size of an effect is known.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.server.plain_effects import Delay, Effect, Trait

__all__ = ["AGENT_COLUMNS", "BASIC_COLUMNS", "DAYS", "FAR_SITE", "LIFELIKE", "START", "Delay", "World", "plain_study"]

DAYS = 20
START = pd.Timestamp("2026-03-01", tz="UTC")
# A hosting network's sites are numbered from 0 to this, and each has its own prefix.
FAR_SITE = 15

BASIC_COLUMNS = (
    *("time", "device", "kind", "app", "domain", "hosting", "network", "radio", "isp", "country", "resolver", "rtt_ms"),
)
AGENT_COLUMNS = (
    *BASIC_COLUMNS,
    *("outcome", "flags", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms", "app_version", "ip", "ip_version"),
    *("session_id", "utc_offset_min", "signal_dbm", "roaming", "metered", "load", "load_direction"),
)

_RADIO_MS = {"wifi": 20, "4g": 45, "3g": 110}
_RETRANSMITTED, _AMBIGUOUS, _SLEPT, _INFERRED = 1, 2, 8, 16384


class Habits(NamedTuple):
    """How far a study is from independent attempts that all succeed, evenly spread over hours and destinations."""

    # Attempts come in visits, which share a minute, a link and its mood.
    attempts_per_visit: float = 1
    # The swing of activity over the local day, from 0 to 1.
    rhythm: float = 0
    # The spread of the logarithm of a first hop, between visits and between a device's days.
    mood: float = 0
    # A device's liking for each destination is drawn from a gamma distribution of this shape.
    evenness: float = 1e6
    quic: float = 0
    # The mean of the devices' own rates, of failures and of first packets sent again.
    mishaps: float = 0


LIFELIKE = Habits(attempts_per_visit=2, rhythm=0.8, mood=0.08, evenness=3, quic=0.25, mishaps=0.015)


@dataclass(frozen=True)
class World:
    """Hosting network `H0` has the domains from `d0.h0.test`. There are as many apps, from `app0`."""

    hostings: int = 4
    domains: int = 3
    days: int = DAYS
    # The mean of a skewed distribution, and 10 more. The trait `attempts` gives an exact number.
    rows_per_device: int = 60
    # Healthy ISPs, hosting networks and domains each differ by up to this.
    spread_ms: float = 0
    scatter: float = 0.25
    mostly_3g: str | None = None
    # The users of these ISPs send most of their traffic to that hosting network.
    fans: Mapping[str, int] = field(default_factory=dict)
    # The day on which an app's version 2.0 comes out, by the app's number. For other apps it is a random day.
    releases: Mapping[int, int] = field(default_factory=dict)
    habits: Habits = field(default_factory=Habits)
    columns: Sequence[str] = BASIC_COLUMNS


def plain_study(
    seed: int, isps: Sequence[int] = (40, 30, 30, 25), delays: Sequence[Effect] = (), **options: Any
) -> pd.DataFrame:
    """ISP `I0` has `isps[0]` devices. `delays` can have any effect, and `options` are the fields of `World`."""
    world, random = World(**options), np.random.default_rng(seed)
    people = _volunteers(random, isps, world)
    for effect in delays:
        if isinstance(effect, Trait):
            effect.apply(people, random)
    attempts = _visits(random, people, world)
    _choose_destinations(random, attempts, world)
    _draw_results(random, attempts, world)
    for effect in delays:
        if not isinstance(effect, Trait):
            effect.apply(attempts, random)
    return _recorded(random, attempts, world)[list(world.columns)]


def _volunteers(random: np.random.Generator, isps: Sequence[int], world: World) -> pd.DataFrame:
    isp = np.repeat(np.arange(len(isps)), isps)
    size, names = len(isp), _named([f"I{n}" for n in range(len(isps))], isp)
    return pd.DataFrame(
        {
            "device": np.arange(size),
            "isp": names,
            "member": np.concatenate([np.arange(devices) for devices in isps]),
            "lot": random.permutation(size),
            "country": "DE",
            "utc_offset_min": 60,
            "attempts": random.geometric(1 / world.rows_per_device, size) + 10,
            "joined_day": 0,
            "stay_days": world.days,
            "wifi_share": 0.3,
            "on_3g": random.random(size) < np.where(names == world.mostly_3g, 0.8, 0.15),
            "link_factor": random.lognormal(0, world.scatter, size),
            "isp_ms": world.spread_ms * random.random(len(isps))[isp],
            "favourite": names.map(dict(world.fans)).astype(float),
            "failure_rate": world.habits.mishaps * random.exponential(1, size),
            "loss_rate": world.habits.mishaps * random.exponential(1, size),
            "update_lag_hours": random.exponential(36, size),
        }
    )


def _visits(random: np.random.Generator, people: pd.DataFrame, world: World) -> pd.DataFrame:
    """A row for each attempt, with its volunteer's columns, its time and its link."""
    frame = people.take(np.repeat(people.index, people["attempts"])).reset_index(drop=True)
    size, device, habits = len(frame), frame["device"].to_numpy(), world.habits
    opens = (random.random(size) < 1 / habits.attempts_per_visit) | (np.diff(device, prepend=-1) > 0)
    visit = np.cumsum(opens) - 1

    def by_visit() -> np.ndarray:
        return random.random(size).take(visit)

    # People are busiest at 17:00, and least so at 05:00.
    activity = np.cumsum(1 + habits.rhythm * np.cos((np.arange(1440) / 60 - 17) * np.pi / 12))
    local_minute = np.searchsorted(activity, by_visit() * activity[-1])
    day = frame["joined_day"].to_numpy() + (by_visit() * frame["stay_days"].to_numpy()).astype(int)
    minute = day * 1440 + (local_minute - frame["utc_offset_min"].to_numpy()) % 1440
    link = np.where(by_visit() < frame["wifi_share"], 0, 1 + frame["on_3g"])
    mood = random.normal(size=size)[visit] + random.normal(size=(len(people), world.days))[device, day]
    first_hop = np.array(list(_RADIO_MS.values()))[link] * frame["link_factor"] * np.exp(habits.mood * mood)
    return frame.assign(
        time=START + pd.to_timedelta(minute * 60 + random.integers(0, 60, size), "s"),
        day=day,
        hour=minute // 60,
        local_hour=local_minute // 60,
        luck=(100 * by_visit()).astype(int),
        link=link,
        network=_named(["wifi", "cellular", "cellular"], link),
        radio=_named(list(_RADIO_MS), link).mask(link == 0),
        signal_dbm=np.where(link == 0, -55, -95),
        roaming=False,
        metered=link > 0,
        first_hop_ms=first_hop + frame["isp_ms"],
        # A third of a device's failures come as whole visits, as in a lift.
        cut_off=by_visit() < frame["failure_rate"] / 3,
    )


def _choose_destinations(random: np.random.Generator, frame: pd.DataFrame, world: World) -> None:
    size, device, count = len(frame), frame["device"].to_numpy(), world.hostings * world.domains
    liking = random.gamma(world.habits.evenness, size=(device[-1] + 1, count)).cumsum(axis=1)
    place = (random.random((size, 1)) > (liking / liking[:, -1:])[device]).sum(axis=1)
    hosting, domain = np.divmod(place, world.domains)
    hosting = np.where(frame["favourite"].notna() & (random.random(size) < 0.8), frame["favourite"], hosting)
    hosting = hosting.astype(int)
    place = hosting * world.domains + domain
    # An app has two domains at one hosting network, and its others elsewhere.
    app = (hosting + domain // 2) % world.hostings
    is_dns = random.random(size) < 0.3
    released = random.integers(0, world.days, world.hostings)
    released[list(world.releases)] = list(world.releases.values())
    distance = world.spread_ms * (random.random(world.hostings)[hosting] + random.random(count)[place])

    frame["kind"] = _named(["tcp", "quic", "dns"], np.where(is_dns, 2, random.random(size) < world.habits.quic))
    frame["app"] = _named([f"app{n}" for n in range(world.hostings)], app)
    frame["app_version"] = _named(["1.9", "2.0"], frame["hour"] >= released[app] * 24 + frame["update_lag_hours"])
    frame["domain"] = _named([f"d{n % world.domains}.h{n // world.domains}.test" for n in range(count)], place)
    frame["hosting"] = _named([f"H{n}" for n in range(world.hostings)], hosting).mask(is_dns)
    frame["resolver"] = pd.Series("isp", frame.index).where(is_dns)
    frame["ip_version"] = np.where(~is_dns & (random.random(size) < 0.4), 6, 4)
    frame["place"], frame["site"], frame["path_ms"] = place, 0, np.where(is_dns, 0, 25 + distance)


def _draw_results(random: np.random.Generator, frame: pd.DataFrame, world: World) -> None:
    size, least = len(frame), frame["first_hop_ms"] + frame["path_ms"]

    def round_trip() -> pd.Series:
        queued = (random.random(size) < 0.04) * random.pareto(1.5, size) * 200
        return least * (1 + random.gamma(2, world.scatter / 2, size)) + queued

    frame["first_hop_share"] = frame["first_hop_ms"] / least
    frame["rtt_ms"] = round_trip()
    frame["tls_first_byte_ms"] = round_trip().where(frame["kind"] == "tcp", frame["rtt_ms"]) + 1
    frame["tls_handshake_ms"] = frame["tls_first_byte_ms"] + random.gamma(2, 1.5, size)
    failed = frame["cut_off"] | (random.random(size) < frame["failure_rate"] * 2 / 3)
    frame["outcome"] = _named(["ok", "timeout"], failed)
    frame["resent"] = random.random(size) < frame["loss_rate"]
    frame["slept"] = frame["inferred"] = False
    frame["load"] = frame["load_direction"] = pd.Series(None, frame.index, "str")


def _recorded(random: np.random.Generator, frame: pd.DataFrame, world: World) -> pd.DataFrame:
    """Keeps only the times that an agent could have known, and adds the columns that follow from others."""
    answered = ~frame["outcome"].isin(["timeout", "unreachable", "aborted"])
    tcp, dns, ok = frame["kind"] == "tcp", frame["kind"] == "dns", frame["outcome"] == "ok"
    ambiguous = frame["resent"] & answered & ~tcp
    hosting, domain = np.divmod(frame["place"], world.domains)
    prefix = hosting * (FAR_SITE + 1) + frame["site"]
    server, servers = pd.factorize((prefix * 256 + domain + 1) * 2 + (frame["ip_version"] == 6))
    addresses = [
        (f"2001:db8:{n // 512:x}::" if n % 2 else f"198.18.{n // 512}.") + str(n // 2 % 256) for n in servers.tolist()
    ]
    return frame.assign(
        rtt_ms=frame["rtt_ms"].where(answered & ~ambiguous),
        wait_ms=(frame["rtt_ms"] + 1000 * frame["resent"]).where(answered, random.uniform(1e3, 1e4, len(frame))),
        tls_first_byte_ms=frame["tls_first_byte_ms"].where(ok & tcp),
        tls_handshake_ms=frame["tls_handshake_ms"].where(ok & ~dns),
        flags=_RETRANSMITTED * frame["resent"]
        + _AMBIGUOUS * ambiguous
        + _SLEPT * frame["slept"]
        + _INFERRED * frame["inferred"],
        ip=_named(addresses, server).mask(dns),
        session_id=1 + frame["link"] * 8 + frame["roaming"] + 2 * frame["metered"] + 4 * (frame["signal_dbm"] < -70),
    ).round(dict.fromkeys(("rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms"), 3))


def _named(names: Sequence[str], places: Any) -> pd.Series:
    return pd.Series(names).take(np.asarray(places, int)).reset_index(drop=True)
