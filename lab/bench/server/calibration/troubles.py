"""Each kind of trouble, planted on 30 devices with an effect of 100 ms, 10 points or a queue of 200 ms."""

from collections.abc import Callable
from functools import partial

from bench.server.calibration.judging import AN_ISP, Truth
from bench.server.calibration.plans import DEVICES, Plan
from bench.server.plain_effects import Busy, Delay, Mark, Mishap, Rows, Trait
from bench.server.plain_studies import FAR_SITE

MS, POINTS, QUEUE_MS = 100, 0.1, 200
_CONNECTIONS = ("tcp", "quic")


def _steady_at_isp(cause: str, kinds: tuple[str, ...], plan: Plan) -> Truth:
    plan.add(Delay({"isp": plan.isp, "kind": kinds}, MS))
    if cause == "isp":
        plan.add(Mark({"isp": plan.isp, "kind": "dns"}, {"resolver": "local"}))
    return Truth("delay", [cause], {"isp": plan.isp}, MS, {"kind": "dns"} if cause == "resolver" else {})


def _peering(plan: Plan) -> Truth:
    names = {"isp": plan.isp, "hosting": plan.hosting}
    plan.add(Delay(names, MS))
    return Truth("delay", ["peering"], names, MS)


def _thirty_in_all(plan: Plan) -> None:
    """For a trouble that every device has."""
    plan.isps = list(plan.one_of([(10, 10, 10), (15, 15), (14, 9, 7)]))


def _hosting(plan: Plan) -> Truth:
    _thirty_in_all(plan)
    plan.add(Delay({"hosting": plan.hosting}, MS))
    return Truth("delay", ["hosting"], {"hosting": plan.hosting}, MS)


def _domain(plan: Plan) -> Truth:
    _thirty_in_all(plan)
    plan.add(Delay({"domain": plan.domain, "kind": _CONNECTIONS}, MS))
    return Truth("delay", ["domain"], {"hosting": plan.hosting, "domain": plan.domain}, MS)


def _slow_isp(plan: Plan, extent: Rows) -> tuple[str, str]:
    """Slows the first hop or the core, and returns the causes that are then true."""
    cause, kinds = plan.one_of([("access", (*_CONNECTIONS, "dns")), ("isp_core", _CONNECTIONS)])
    plan.add(Delay({"isp": plan.isp, "kind": kinds, **extent}, MS))
    return cause, "isp"


def _evening(plan: Plan) -> Truth:
    first, length = plan.one_of((9, 17, 18, 19, 20, 21)), plan.between(3, 5)
    hours = [hour % 24 for hour in range(first, first + length)]
    plan.add(Trait({}, {"utc_offset_min": plan.one_of((-480, -180, 60, 330, 720))}), needs=["utc_offset_min"])
    if plan.between(0, 1):
        plan.add(Trait({"lot": range(0, 1000, 3)}, {"utc_offset_min": -300}))
    causes = _slow_isp(plan, {"local_hour": hours})
    return Truth("delay", causes, {"isp": plan.isp}, MS, local_hours=(hours[0], hours[-1]))


def _period(plan: Plan, least_hours: int, most_hours: int, ongoing: bool = False) -> range:
    """Some hours of a fortnight, after its first three days. They hold about nine of an ISP's attempts each."""
    plan.days, length = 14, plan.between(least_hours, most_hours)
    began = plan.days * 24 - length if ongoing else plan.between(72, (plan.days - 2) * 24 - length)
    return range(began, began + length)


def _incident(least_hours: int, most_hours: int, plan: Plan, ongoing: bool = False) -> Truth:
    hours = _period(plan, least_hours, most_hours, ongoing)
    causes, ended = _slow_isp(plan, {"hour": hours}), None if ongoing else hours.stop
    return Truth("delay", causes, {"isp": plan.isp}, MS, began=hours.start, ended=ended, within_hours=6)


def _hosting_incident(plan: Plan) -> Truth:
    """It begins on the day on which the app that uses the hosting network most gets a harmless release."""
    _thirty_in_all(plan)
    hours, names = _period(plan, 48, 96), {"hosting": plan.hosting}
    plan.options["releases"] = {int(plan.hosting[1:]): hours.start // 24}
    plan.add(Delay({**names, "hour": hours}, MS), needs=["app", "app_version"])
    return Truth("delay", ["hosting"], names, MS, began=hours.start, ended=hours.stop, within_hours=12)


def _outage(share: float, least_hours: int, most_hours: int, within_hours: int, plan: Plan) -> Truth:
    hours, names = _period(plan, least_hours, most_hours), {"isp": plan.isp}
    plan.add(Mishap({**names, "hour": hours}, plan.one_of(("timeout", "unreachable")), share))
    return Truth("failures", AN_ISP, names, share, began=hours.start, ended=hours.stop, within_hours=within_hours)


def _quic_block(share: float, plan: Plan) -> Truth:
    names = {"isp": plan.isp, "kind": "quic"}
    plan.add(Mishap(names, "timeout", share))
    return Truth("failures", AN_ISP, names, share)


def _domain_block(share: float, plan: Plan) -> Truth:
    names = {"isp": plan.isp, "domain": plan.domain}
    plan.add(Mishap({**names, "kind": _CONNECTIONS}, plan.one_of(("timeout", "refused")), share))
    return Truth("failures", (*AN_ISP, "peering", "domain"), names, share, {"hosting": plan.hosting})


def _resolver_failure(plan: Plan) -> Truth:
    plan.add(Mishap({"isp": plan.isp, "kind": "dns"}, plan.one_of(("timeout", "servfail")), POINTS))
    return Truth("failures", ["resolver"], {"isp": plan.isp}, POINTS, {"kind": "dns"})


def _mishap(symptom: str, what: str, plan: Plan) -> Truth:
    plan.add(Mishap({"isp": plan.isp}, what, POINTS), needs=["flags"] if what == "resent" else [])
    return Truth(symptom, AN_ISP, {"isp": plan.isp}, POINTS)


def _ip_version(symptom: str, plan: Plan) -> Truth:
    names = {"isp": plan.isp, "ip_version": plan.one_of((6, 6, 4))}
    rows = {**names, "kind": _CONNECTIONS}
    plan.add(Delay(rows, MS) if symptom == "delay" else Mishap(rows, "timeout", POINTS), needs=["ip_version"])
    return Truth(symptom, AN_ISP, names, MS if symptom == "delay" else POINTS)


def _country(plan: Plan) -> Truth:
    for devices in plan.one_of([(15, 15), (10, 10, 10), (18, 12)]):
        plan.add_isp(devices, country="BR", utc_offset_min=-180)
    names = {"hosting": plan.hosting, "country": "BR"}
    plan.add(Delay(names, MS), needs=["country"])
    return Truth("delay", ["hosting"], names, MS)


def _share(plan: Plan) -> Truth:
    devices = plan.between(10, 15)
    causes = _slow_isp(plan, {"member": range(devices)})
    return Truth("delay", causes, {"isp": plan.isp}, MS, share=devices / DEVICES)


def _mapping(plan: Plan) -> Truth:
    names = {"isp": plan.isp, "hosting": plan.hosting}
    plan.add(Mark(names, {"site": FAR_SITE}), Delay(names, MS), needs=["ip", "country"])
    if plan.between(0, 1):
        # The far site is another country's near one.
        for devices in (20, 15):
            plan.add(Mark({"isp": plan.add_isp(devices, country="US", utc_offset_min=-300)}, {"site": FAR_SITE}))
    return Truth("delay", ["mapping"], names, MS)


def _release(kinds: tuple[str, ...], stages: tuple[str, ...], plan: Plan) -> Truth:
    if plan.between(0, 1):
        _thirty_in_all(plan)
    app = plan.between(0, 3)
    plan.options["releases"] = {app: plan.between(plan.days // 3, plan.days // 2)}
    names = {"app": f"app{app}", "app_version": "2.0"}
    plan.add(
        Trait({"lot": range(DEVICES, 1000)}, {"update_lag_hours": float("inf")}),
        Delay({**names, "kind": kinds}, MS, stage=plan.one_of(stages)),
        needs=["app", "app_version", "tls_first_byte_ms", "tls_handshake_ms"],
    )
    return Truth("delay", ["release"], names, MS, {"kind": "dns"} if kinds == ("dns",) else {})


def _queue(plan: Plan, direction: str | None, extent: Rows) -> dict[str, object]:
    """Three in ten of everybody's attempts meet a healthy queue, and the ISP's is deeper. Returns its names."""
    busy = {"isp": plan.isp, "load": "heavy", **extent} | ({"load_direction": direction} if direction else {})
    plan.add(Busy({}, 0.3, 20), Delay(busy, QUEUE_MS), needs=["load", "load_direction"])
    if not direction:
        plan.add(Mark({}, {"load_direction": None}))
    return {"isp": plan.isp, "load_direction": direction}


def _bufferbloat(direction: str | None, plan: Plan) -> Truth:
    return Truth("load", ["access"], _queue(plan, direction, {}), QUEUE_MS)


def _queue_incident(plan: Plan) -> Truth:
    hours = _period(plan, 96, 144, ongoing=True)
    names = _queue(plan, "download", {"hour": hours})
    return Truth("load", ["access"], names, QUEUE_MS, began=hours.start, within_hours=24)


def _busy_evening(plan: Plan) -> Truth:
    """An ISP is slow in the hours in which everybody downloads, which is no queue of theirs."""
    plan.add(Busy({"local_hour": range(19, 23)}, 0.5, 20), needs=["load", "load_direction", "utc_offset_min"])
    plan.add(Busy({"local_hour": [23, *range(19)]}, 0.05, 20))
    return Truth("delay", _slow_isp(plan, {"local_hour": range(19, 23)}), {"isp": plan.isp}, MS, local_hours=(19, 22))


def _behind_private_dns(cause: str, kinds: tuple[str, ...], plan: Plan) -> Truth:
    plan.add(Mark({"kind": "dns"}, {"inferred": True, "domain": None, "app": None}), needs=["flags"])
    return _steady_at_isp(cause, kinds, plan)


def _stun_block(plan: Plan) -> Truth:
    names = {"isp": plan.isp, "kind": "stun"}
    plan.add(Mark({"kind": "tcp", "luck": range(25)}, {"kind": "stun"}), Mishap(names, "timeout", 0.9))
    return Truth("failures", AN_ISP, names, 0.9)


TROUBLES: dict[str, Callable[[Plan], Truth]] = {
    "hosting": _hosting,
    "domain": _domain,
    "isp_core": partial(_steady_at_isp, "isp_core", _CONNECTIONS),
    "access": partial(_steady_at_isp, "access", (*_CONNECTIONS, "dns")),
    "isp": partial(_steady_at_isp, "isp", _CONNECTIONS),
    "resolver": partial(_steady_at_isp, "resolver", ("dns",)),
    "peering": _peering,
    "evening": _evening,
    "incident-hours": partial(_incident, 10, 20),
    "incident-days": partial(_incident, 36, 96),
    "ongoing": partial(_incident, 12, 72, ongoing=True),
    "hosting-incident": _hosting_incident,
    "failures": partial(_mishap, "failures", "timeout"),
    "outage": partial(_outage, POINTS, 48, 96, 24),
    "quic-block": partial(_quic_block, POINTS),
    "domain-block": partial(_domain_block, POINTS),
    "resolver-failure": _resolver_failure,
    "loss": partial(_mishap, "loss", "resent"),
    "tail": partial(_mishap, "tail", "stalled"),
    "ip-version": partial(_ip_version, "delay"),
    "ip-version-failures": partial(_ip_version, "failures"),
    "country": _country,
    "share": _share,
    "mapping": _mapping,
    "release-dns": partial(_release, ("dns",), ("path",)),
    "release-connect": partial(_release, _CONNECTIONS, ("path",)),
    "release-tls": partial(_release, _CONNECTIONS, ("server", "client")),
    "load-download": partial(_bufferbloat, "download"),
    "load-upload": partial(_bufferbloat, "upload"),
    "load-undirected": partial(_bufferbloat, None),
    "load-ongoing": _queue_incident,
    "busy-evening": _busy_evening,
    "access-private-dns": partial(_behind_private_dns, "access", (*_CONNECTIONS, "dns")),
    "core-private-dns": partial(_behind_private_dns, "isp_core", _CONNECTIONS),
    "stun-block": _stun_block,
    # Real outages and blocks stop nearly everything, so these three are planted at 90 points too.
    "full-outage": partial(_outage, 0.9, 10, 48, 6),
    "full-quic-block": partial(_quic_block, 0.9),
    "full-domain-block": partial(_domain_block, 0.9),
}
