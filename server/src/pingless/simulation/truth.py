"""Describes a planted fault, to be laid beside what a diagnosis finds."""

from datetime import UTC, datetime, time, timedelta

from pingless.simulation.faults import Fault
from pingless.simulation.scenario import Scenario

FIELDS = (
    *("cause", "isp", "hosting", "domain", "since", "excess_ms", "symptom", "excess_rate", "app", "app_version"),
    *("stage", "country", "kind", "ip_version", "local_hours", "share", "until", "began", "ended"),
    "load_direction",
)
WORDS = ("symptom", "cause", "subject", "extent", "size")


def fields(scenario: Scenario, fault: Fault) -> list[object]:
    """The values of `FIELDS`. One that does not apply is None."""
    began, ended = _times(scenario, fault)
    derived = {
        "since": scenario.onset_day(fault),
        "until": ended and (ended - timedelta(hours=1)).date(),
        "began": began,
        "ended": ended,
        "stage": fault.stage if fault.cause == "release" else None,
        "excess_ms": fault.excess_ms or None,
        "excess_rate": fault.excess_rate or None,
    }
    return [derived[name] if name in derived else getattr(fault, name) for name in FIELDS]


def words(scenario: Scenario, fault: Fault) -> list[object]:
    """The values of `WORDS`."""
    began, ended = _times(scenario, fault)
    subject = [fault.isp, fault.domain, fault.hosting, fault.app and f"{fault.app} {fault.app_version}"]
    extent = [
        fault.country and f"from {fault.country}",
        fault.kind and fault.kind.upper(),
        fault.ip_version and f"IPv{fault.ip_version}",
        fault.cause == "release" and f"at {fault.stage}",
        fault.load_direction and f"during {fault.load_direction}s",
        fault.share and f"{fault.share:.0%} of devices",
        fault.local_hours and f"{fault.local_hours[0]:02}:00 to {fault.local_hours[1]:02}:59 local time",
        began and f"from {began:%Y-%m-%d %H:%M} UTC",
        ended and f"for {fault.hours} hours",
    ]
    size = [fault.excess_ms and f"{fault.excess_ms:g} ms", fault.excess_rate and f"{fault.excess_rate:.0%} of attempts"]
    return [fault.symptom, fault.cause, *(", ".join(map(str, filter(None, p))) or "-" for p in (subject, extent, size))]


def _times(scenario: Scenario, fault: Fault) -> tuple[datetime | None, datetime | None]:
    """When it began and ended, if it did so within the study."""
    start, hours = datetime.combine(scenario.first_day, time(), UTC), scenario.hours_of(fault)
    began, ended = (start + timedelta(hours=hour) for hour in (hours.start, hours.stop))
    return began if hours.start else None, ended if hours.stop < scenario.days * 24 else None
