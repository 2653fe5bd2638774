"""Puts a finding into words. A report may round its figures or drop its interval first."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pingless.diagnosis.troubles import Trouble
from pingless.statistics.estimates import Excess

# Each other cause that may fit a finding, and what would settle it.
ALTERNATIVES = {
    "distance": (
        "that its users live far from the servers, as on an island",
        "Devices on another ISP in the same place, or the routers' locations, would tell distance from a fault.",
    ),
    "first_hop": (
        "a first hop that does the same to all traffic",
        "More connections from these devices would settle it.",
    ),
    "resolver": (
        "a slow resolver, together with users who go to farther destinations",
        "Connections with a domain, hosting network, app or address would settle it.",
    ),
    "far_site": (
        "that the hosting network sends this ISP to a farther site",
        "To settle it, compare the site that answers this ISP with the one that answers others.",
    ),
    "route": (
        "the route from the one ISP on which it was seen",
        "Devices on a second ISP would settle it.",
    ),
    "date": (
        "a change at the app's servers, since the devices all updated at about the same time",
        "Running both versions side by side would settle it.",
    ),
    "own_queue": (
        "a queue in its users' own routers, Wi-Fi or phones, or slower plans than other ISPs sell",
        "A speed test that measures delay under load, by cable on an affected line, would tell whose queue it is.",
    ),
    "destinations": (
        "that its users go to other destinations, which are as bad from every ISP",
        "Rows with a domain, hosting network, app or address would settle it.",
    ),
}

_DELAY_CHECKS = {
    "hosting": "Check where its servers are against where these users are, and its transit towards their ISPs.",
    "isp_core": "Check the path beyond the resolver: gateways, address translation, backhaul and transit.",
    "access": "Check the radio or last-mile network: its load, scheduling and buffers, and the backhaul behind it.",
    "isp": "Run a traceroute from an affected line: it shows whether the trouble is in the first hop or beyond.",
    "resolver": "Check the resolvers' load, their cache hit rate, and how far they are from subscribers.",
    "domain": "Check which region the name resolves to for these users, and whether it bypasses the CDN.",
    "peering": "Check the routes between the two networks in both directions, and the load on their interconnects.",
    "mapping": "The app's developer should ask the hosting network how it maps this ISP's addresses and resolvers.",
    "release": "Compare the two versions' network code: the names, resolver, protocols and TLS settings that they use.",
}
# Where a rate needs other advice than a delay.
_RATE_CHECKS = {
    "hosting": "Check its servers' load and health, and its firewalls and rate limits.",
    "domain": "Check the servers behind this name: their load, health, firewalls and rate limits.",
    "resolver": "Check the resolvers' health, rate limits and filters, and whether they reach other name servers.",
}
_QUEUE_CHECK = (
    "Check the buffers where the line is narrowest, and in the modems and routers that the ISP supplies. "
    "Active queue management, such as fq_codel, CAKE or PIE, keeps such a queue short."
)
_BUSY = {"download": "While downloading", "upload": "While uploading", None: "While their links are busy"}
_QUEUES = {
    "download": "A download queues where the path narrows, which is usually the ISP's last link.",
    "upload": "An upload queues in the user's modem, router or phone, which the ISP may not have supplied.",
    None: "Their own traffic fills a queue where the path narrows, close to them.",
}
_BLOCKED = {"quic": "UDP port 443", "stun": "UDP to STUN servers, usually on port 3478"}
_NETWORKS = {"wifi": "Wi-Fi", "cellular": "cellular", "ethernet": "Ethernet", "other": "other networks"}
_ATTEMPTS = {"connections": "connections", "dns": "DNS queries", "all": "attempts", "tls": "TLS handshakes"}
_HITS = {"failures": "fail", "loss": "need their first packet sent again", "tail": "are very slow"}
_ALSO = {"failures": "failures", "delay": "a delay", "loss": "lost packets", "tail": "very slow attempts"}


def sentence(finding: Trouble) -> str:
    claim = {"delay": _delay, "load": _load}.get(finding.symptom, _rate)(finding)
    claim += " Very slow means 200 ms over the usual time, and twice as long." * (finding.symptom == "tail")
    return " ".join([claim, *_blame(finding), *_extent(finding), *_doubts(finding), *_provenance(finding)])


def check(finding: Trouble) -> str:
    if finding.symptom == "failures" and finding.cause == "isp" and (finding.kind or finding.domain):
        target = _BLOCKED.get(finding.kind or "", "this name and its addresses" if finding.domain else "TCP")
        advice = f"Check the ISP's firewalls, filters and rate limits for {target}."
    elif finding.symptom == "load":
        advice = _QUEUE_CHECK
    elif finding.ip_version:
        advice = f"Check the IPv{finding.ip_version} path: its tunnels, translation, firewalls and routes."
    else:
        advice = (_DELAY_CHECKS | (_RATE_CHECKS if finding.symptom != "delay" else {}))[finding.cause]
    hints = ["Look at the load in those hours."] * bool(finding.local_hours)
    hints += ["Look for what changed when it began."] * bool(finding.began)
    hints += ["Look for what the affected lines share, such as a region or a gateway."] * bool(finding.share)
    return " ".join([advice, *hints, *([finding.alternative.settled_by] if finding.alternative else [])])


def _confined(finding: Trouble) -> str:
    words = [f"{'in' if finding.isp else 'from'} {finding.country}"] * bool(finding.country)
    words += [f"on {_NETWORKS[finding.network]}"] if finding.network else []
    words += [f"over {finding.kind.upper()}"] if finding.kind and finding.kind != "dns" else []
    words += [f"over IPv{finding.ip_version}"] * bool(finding.ip_version)
    return "".join(f" {each}" for each in words)


def _interval(finding: Trouble, low: float | None, high: float | None, unit: str) -> str:
    devices = f"{finding.devices:,} devices compared"
    if low is None or high is None:
        return f"({devices})"
    span = f"narrower than 1{unit}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}{unit}"
    return f"(95% interval {span}, {devices})"


def _delay(finding: Trouble) -> str:
    evidence, destination = finding.evidence, finding.domain or finding.hosting
    usual, excess = round(evidence.expected_ms or 0), round(finding.excess_ms or 0)
    is_dns = evidence.measure == "dns"
    yardstick = {
        "peers": "other ISPs" + " to the same destinations" * (not destination and not is_dns),
        "elsewhere": "other destinations, from the same devices",
        "baseline": f"at other {'hours' if finding.local_hours else 'times'}, on the same devices",
        "last_version": f"in version {evidence.last_version}, on the same devices",
    }[evidence.yardstick]
    verb = "was" if finding.ended else "is"
    if finding.app:
        subject = f"In version {finding.app_version} of {finding.app}, {_ATTEMPTS[evidence.measure]} are"
    elif not finding.isp:
        subject = f"{destination}{_confined(finding)} {verb}"
    elif is_dns:
        subject = f"The resolver of {finding.isp}{_confined(finding)}{f' for {destination}' * bool(destination)} {verb}"
    elif destination:
        subject = f"{finding.isp}{_confined(finding)} {'reached' if finding.ended else 'reaches'} {destination}"
    else:
        subject = f"{finding.isp}{_confined(finding)} {verb}"
    interval = _interval(finding, finding.low_ms, finding.high_ms, " ms")
    return f"{subject} {excess:,} ms slower than {yardstick} {interval}: {usual + excess:,} ms against {usual:,}."


def _load(finding: Trouble) -> str:
    usual, excess = round(finding.evidence.expected_ms or 0), round(finding.excess_ms or 0)
    otherwise = f"at other {'hours' if finding.local_hours else 'times'}"
    yardstick = "on other ISPs" if finding.evidence.yardstick == "peers" else otherwise
    wait, was = ("waited", "was") if finding.ended else ("wait", "is")
    return (
        f"{_BUSY[finding.load_direction]}, devices on {finding.isp}{_confined(finding)} {wait} {usual + excess:,} ms "
        f"longer for a round trip than when idle. That {was} {excess:,} ms more than {yardstick} "
        f"{_interval(finding, finding.low_ms, finding.high_ms, ' ms')}."
    )


def _rate(finding: Trouble) -> str:
    evidence, destination = finding.evidence, finding.domain or finding.hosting
    yardstick = {
        "peers": "on other ISPs",
        "elsewhere": "of the same devices' to other destinations",
        "baseline": f"on the same devices at other {'hours' if finding.local_hours else 'times'}",
        "last_version": f"on the same devices in version {evidence.last_version}",
    }[evidence.yardstick]
    whose = f" to {destination}" if evidence.measure == "connections" else f" for {destination}"
    whose *= bool(destination)
    whose += f" {'to the resolver of' if finding.cause == 'resolver' else 'on'} {finding.isp}" * bool(finding.isp)
    whose += f" by version {finding.app_version} of {finding.app}" * bool(finding.app)
    hit = _HITS[finding.symptom]
    if finding.ended:
        hit = hit.replace("fail", "failed").replace("need", "needed").replace("are", "were")
    low, high = (None if rate is None else 100 * rate for rate in (finding.rate_low, finding.rate_high))
    expected = f"{finding.expected_rate:.0%}" if (finding.expected_rate or 0) >= 0.005 else "under 1%"
    attempts = f"{_ATTEMPTS[evidence.measure]}{whose}{_confined(finding)}"
    return (
        f"{finding.rate:.0%} of {attempts} {hit} {_interval(finding, low, high, '%')}, against {expected} {yardstick}."
    )


def _blame(finding: Trouble) -> Iterator[str]:
    evidence = finding.evidence
    own_dns = _beside(evidence.first_hop or evidence.dns)
    match finding.cause:
        case _ if finding.symptom == "load":
            yield _QUEUES[finding.load_direction]
        case "hosting" if len(evidence.by_isp) > 1:
            yield "That holds from most ISPs, so the cause lies with the hosting."
        case "domain" if finding.hosting:
            yield f"The rest of {finding.hosting} does not share it."
        case "peering":
            where = "between them" if finding.alternative else "on the route between them"
            yield f"Neither has the trouble otherwise, so the cause lies {where}."
        case "mapping":
            yield f"{finding.hosting or 'Its hosting network'} sends this ISP to servers that others do not get."
        case "isp_core":
            yield f"Its DNS does not share the trouble{own_dns}, so the cause lies beyond the first hop."
        case "access" if evidence.measure == "dns":
            yield f"Its connections share it{_beside(evidence.connections)}, so the cause lies in the first hop."
        case "access" if finding.symptom == "failures":
            yield "DNS and connections alike have the trouble, so the cause lies close to the subscribers."
        case "access":
            yield f"Its DNS shares the trouble{own_dns}, so the cause lies in the first hop."
        case "resolver" if finding.alternative:
            yield "Too few of its connections can be compared to tell whether they share the trouble."
        case "resolver":
            yield f"Its connections do not show the trouble{_beside(evidence.connections)}."
        case "isp" if finding.kind or finding.domain or finding.ip_version:
            yield "Its other connections do not share the trouble."
        case "isp":
            yield "Its own resolver does not show whether the cause lies in the first hop or beyond."


def _extent(finding: Trouble) -> Iterator[str]:
    if finding.share:
        yield f"Only about {finding.share:.0%} of its devices have it, and these figures are theirs."
    if finding.local_hours:
        first, last = finding.local_hours
        zone = "UTC, since its rows give no time zone" if "time zone" in finding.evidence.unmatched else "local time"
        yield f"It comes each day from {first:02}:00 to {last + 1:02}:00 {zone}."
    yield from timing(finding)
    if also := " and ".join(_ALSO[name] for name in finding.evidence.also):
        yield f"It also brought {also}."


def timing(finding: Trouble) -> Iterator[str]:
    if finding.began and finding.ended and _moment(finding.began) == _moment(finding.ended, is_end=True):
        yield f"It lasted for about the whole of {_moment(finding.began)}, UTC."
    elif finding.began and finding.ended:
        yield f"It lasted from about {_moment(finding.began)} to {_moment(finding.ended, is_end=True)}."
    elif finding.began:
        yield f"It began {_at(finding.began)} {_moment(finding.began)}, and no end is seen."
    elif finding.ended:
        yield f"No start is seen, and it ended {_at(finding.ended)} {_moment(finding.ended, is_end=True)}."


def _doubts(finding: Trouble) -> Iterator[str]:
    if unknown := " or ".join(name for name in finding.evidence.unmatched if name in ("radio", "country")):
        yield f"Its rows give no {unknown}, and a difference there would look the same."
    if finding.alternative:
        yield f"The data cannot rule out another cause: {finding.alternative.cause}."


def _provenance(finding: Trouble) -> Iterator[str]:
    if finding.holds_on_attested is None:
        return
    attested, false = finding.attested_devices, finding.devices_to_overturn or 1
    # A report rounds counts down to fives, and must not say that there is none.
    count = f"{attested:,}" if attested >= 5 else "under five"
    verdict = "and it holds" if finding.holds_on_attested else "and it is not established"
    yield f"Of its devices {count} are attested phones, {verdict} without the unattested ones."
    yield f"It would take at least {false:,} false device{'s' * (false > 1)} to overturn it."


def _at(time: datetime) -> str:
    return "at about" if time.hour else "on about"


def _moment(time: datetime, *, is_end: bool = False) -> str:
    """A trouble that ends at midnight is said to end on its last day."""
    return f"{time:%Y-%m-%d %H:00} UTC" if time.hour else f"{time - timedelta(days=is_end):%Y-%m-%d}"


def _beside(figures: Excess | None) -> str:
    return f" ({round(figures.excess_ms):+,} ms)" if figures else ""
