"""What healthy studies have that could be mistaken for a trouble."""

from collections.abc import Callable

import numpy as np

from bench.server.calibration.plans import DEVICES, Plan
from bench.server.plain_effects import Busy, Delay, Mark, Mishap, SynProxy, Trait
from bench.server.plain_studies import FAR_SITE

_EVERY_OTHER = range(0, 1000, 2)


def _any_isp(plan: Plan) -> str:
    return f"I{plan.between(0, 2)}"


def _unequal_use(plan: Plan) -> None:
    devices = sum(plan.isps)
    attempts = np.clip(plan.random.lognormal(4.2, 1.1, devices), 5, 3000).astype(int)
    plan.add(Trait({"device": range(devices)}, {"attempts": attempts}))


def _heavy_device(plan: Plan) -> None:
    phone = {"isp": _any_isp(plan), "member": 0}
    plan.add(Trait(phone, {"attempts": 4000}), Delay(phone, 300))


def _mostly_3g(plan: Plan) -> None:
    plan.options["mostly_3g"] = _any_isp(plan)
    plan.add(needs=["radio"])


def _fans(plan: Plan) -> None:
    """An ISP's users favour the farthest hosting network, whose names also fail to resolve more often."""
    plan.options["fans"] = {_any_isp(plan): int(plan.hosting[1:])}
    plan.add(Delay({"hosting": plan.hosting}, 10), Mishap({"domain": plan.domain, "kind": "dns"}, "nxdomain", 0.3))


def _weak_wifi(plan: Plan) -> None:
    isp = plan.add_isp(DEVICES, wifi_share=1.0)
    weak = {"isp": isp, "member": range(plan.between(12, 22))}
    plan.add(Mark(weak, {"signal_dbm": -84}), Delay(weak, 90), needs=["signal_dbm"])
    plan.add(Mishap(weak, "resent", 0.12), Mishap(weak, "timeout", 0.08), Mishap(weak, "stalled", 0.12))


def _away(plan: Plan) -> None:
    """Many of an ISP's users roam for the same days, and use hotspots."""
    first, travellers = plan.between(3, plan.days - 5), {"isp": _any_isp(plan), "member": _EVERY_OTHER}
    roaming = {**travellers, "network": "cellular", "day": range(first, first + 4)}
    tethered = {**travellers, "network": "wifi"}
    plan.add(Mark(roaming, {"roaming": True}), Delay(roaming, 200), Mishap(roaming, "timeout", 0.1), needs=["roaming"])
    plan.add(Mark(tethered, {"metered": True}), Delay(tethered, 80), needs=["metered"])


def _far_country(plan: Plan) -> None:
    for devices in plan.one_of([(30,), (25, 20)]):
        isp = plan.add_isp(devices, country="NZ", utc_offset_min=720)
        plan.add(Delay({"isp": isp, "kind": ("tcp", "quic")}, 150), needs=["country"])


def _public_resolver(plan: Plan) -> None:
    queries = {"isp": _any_isp(plan), "member": range(22), "kind": "dns"}
    plan.add(Mark(queries, {"resolver": "public"}), Delay(queries, 90), Mishap(queries, "timeout", 0.1))


def _tiny_isp(plan: Plan) -> None:
    rows = {"isp": plan.add_isp(plan.between(1, 4))}
    plan.add(Delay(rows, 200), Mishap(rows, "timeout", 0.2))


def _syn_proxy(plan: Plan) -> None:
    isp = plan.add_isp(plan.between(20, 60), wifi_share=0.0)
    plan.add(SynProxy({"isp": isp}), needs=["tls_first_byte_ms"])


def _daily_cycle(plan: Plan) -> None:
    """Every ISP is slower, and loses and fails more, in its local evening."""
    peak = {"local_hour": range(19, 23)}
    plan.add(Delay({"local_hour": range(17, 24)}, factor=1.2), Delay(peak, plan.between(0, 60), 1.4))
    plan.add(*(Mishap(peak, what, 0.05) for what in ("resent", "timeout", "stalled")), needs=["utc_offset_min"])


def _time_zones(plan: Plan) -> None:
    """An ISP's users live hours from the rest of their country, so that a shared evening comes at another time."""
    plan.add(Trait({"isp": _any_isp(plan)}, {"utc_offset_min": plan.one_of((-120, 330))}))
    plan.add(Delay({"local_hour": range(19, 23)}, 60), needs=["utc_offset_min"])


def _changing_volunteers(plan: Plan) -> None:
    """People come and go. At one ISP, the faster half leaves as the slower half joins."""
    devices, half = sum(plan.isps), plan.days // 2
    stay = plan.random.integers(3, plan.days + 1, devices)
    joined = plan.random.integers(0, plan.days - stay + 1)
    plan.add(Trait({"device": range(devices)}, {"joined_day": joined, "stay_days": stay}))
    factors = np.sort(plan.random.lognormal(0, 0.25, DEVICES))
    late = np.arange(DEVICES) >= DEVICES // 2
    traits = {"link_factor": factors, "on_3g": late, "joined_day": late * half, "stay_days": half}
    plan.add(Trait({"isp": plan.isp}, traits), needs=["radio"])


def _bad_week(plan: Plan) -> None:
    phone, first = {"isp": _any_isp(plan), "member": 1}, plan.between(3, plan.days - 7)
    week = {**phone, "day": range(first, first + 7)}
    plan.add(Trait(phone, {"attempts": 3000}), Delay(week, 200, 2))
    plan.add(*(Mishap(week, what, 0.4) for what in ("resent", "timeout", "stalled")))


def _visitors(plan: Plan) -> None:
    """A crowd is seen for a day or two on a venue's overloaded network, and never again."""
    stay = {"joined_day": plan.between(0, plan.days - 2), "stay_days": plan.between(1, 2)}
    rows = {"isp": plan.add_isp(DEVICES, **stay)}
    plan.add(Delay(rows, 150), Mishap(rows, "timeout", 0.15))


def _own_failure_rates(plan: Plan) -> None:
    """Most devices hardly fail, and a few fail often. Some block advertisers' names, give up early or fall asleep."""
    devices, isp = sum(plan.isps), _any_isp(plan)
    rates = {name: plan.random.beta(0.3, 6, devices) for name in ("failure_rate", "loss_rate")}
    plan.add(Trait({"device": range(devices)}, rates), Mishap({"lot": range(0, 1000, 9)}, "stalled", 0.25))
    plan.add(Mishap({"lot": range(0, 1000, 7), "kind": "dns"}, "nxdomain", 0.3), Mishap({"isp": isp}, "aborted", 0.12))
    plan.add(Mark({"isp": isp, "luck": range(12)}, {"slept": True, "outcome": "timeout"}), needs=["flags"])


def _idle_release(plan: Plan) -> None:
    """A release changes nothing, but the slowest devices take it first."""
    day, devices = plan.days // 2, sum(plan.isps)
    plan.options["releases"] = {0: day}
    slow = plan.random.random(devices) < 0.3
    plan.add(Trait({"device": range(devices)}, {"on_3g": slow, "update_lag_hours": np.where(slow, 0.0, 120)}))
    plan.add(needs=["app", "app_version", "radio"])


def _release_on_holiday(plan: Plan) -> None:
    """A release comes out on the day on which everything gets slower for everybody."""
    day = plan.between(plan.days // 3, plan.days // 2)
    plan.options["releases"] = {1: day}
    plan.add(Delay({}, 60, days=range(day, plan.days)), needs=["app", "app_version"])


def _caches(plan: Plan) -> None:
    """A CDN serves each ISP from a prefix of its own, and all are equally near."""
    sites = range(min(len(plan.isps), FAR_SITE))
    plan.add(*(Mark({"isp": f"I{site}", "hosting": plan.hosting}, {"site": site}) for site in sites), needs=["ip"])


def _heavy_users(plan: Plan) -> None:
    """Every ISP has the same deep queue, but one's users fill it most of the time."""
    isps = [f"I{place}" for place in range(len(plan.isps))]
    busy, ms = isps.pop(plan.between(0, 2)), plan.one_of((100, 250, 600))
    plan.add(Busy({"isp": busy}, 0.7, ms, 0.15), Busy({"isp": isps}, 0.1, ms, 0.15), needs=["load", "load_direction"])


def _private_dns(plan: Plan) -> None:
    """All ISPs' users but one's encrypt their look-ups. That hides errors, and shows a lost packet as a stall."""
    plain = _any_isp(plan)
    hidden = {"kind": "dns", "isp": [name for n in range(len(plan.isps)) if (name := f"I{n}") != plain]}
    plan.add(Mishap({"kind": "dns"}, "nxdomain", 0.12), Mishap({"kind": "dns"}, "resent", 0.12), needs=["flags"])
    plan.add(Mishap(hidden, "stalled", 0.12), Mark(hidden, {"inferred": True, "outcome": "ok", "resent": False}))


DECOYS: dict[str, Callable[[Plan], None]] = {
    "unequal-use": _unequal_use,
    "heavy-device": _heavy_device,
    "mostly-3g": _mostly_3g,
    "fans": _fans,
    "away": _away,
    "public-resolver": _public_resolver,
    "daily-cycle": _daily_cycle,
    "time-zones": _time_zones,
    "idle-release": _idle_release,
    "changing-volunteers": _changing_volunteers,
    "bad-week": _bad_week,
    "own-failure-rates": _own_failure_rates,
    "release-on-holiday": _release_on_holiday,
    "weak-wifi": _weak_wifi,
    "far-country": _far_country,
    "tiny-isp": _tiny_isp,
    "syn-proxy": _syn_proxy,
    "visitors": _visitors,
    "caches": _caches,
    "heavy-users": _heavy_users,
    "private-dns": _private_dns,
}


def add_some(plan: Plan) -> None:
    """Each decoy comes with a chance of a third."""
    for decoy in DECOYS.values():
        if plan.between(0, 2) == 0:
            decoy(plan)
