"""Puts a finding into words for a report's reader: what it is, how sure, and whose to fix."""

from typing import NamedTuple

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.reports.document import Dimension, Report

_SLOW = {
    "hosting": "A slow hosting network",
    "domain": "A slow domain",
    "isp_core": "A slow core network",
    "access": "A slow first hop",
    "isp": "Slow to most destinations",
    "resolver": "A slow resolver",
    "peering": "A slow route",
    "mapping": "Sent to a far site",
    "release": "A slower release",
}
_SYMPTOMS = {"tail": "Some {} are very slow", "loss": "Lost first packets of {}", "failures": "Failing {}"}
_ATTEMPTS: dict[str | None, str] = {"quic": "QUIC connections", "stun": "STUN requests", "ping": "pings"}


class Card(NamedTuple):
    title: str
    sentence: str
    facts: list[tuple[str, str]]


def card(finding: Finding, report: Report) -> Card:
    facts = [*_when(finding, report), ("How sure", certainty(finding))]
    if whose := responsibility(finding, report):
        facts.append(("Whose to fix", whose))
    return Card(title(finding, report.reader), finding.sentence, [("What to check", finding.check), *facts])


def summary(finding: Finding, report: Report) -> str:
    """A finding that is someone else's, in a few sentences."""
    settled_by = finding.alternative.settled_by if finding.alternative else None
    return " ".join(filter(None, (finding.sentence, settled_by, responsibility(finding, report))))


def step(finding: Finding) -> str:
    """A finding in a list of things to do."""
    return f"{_title(finding)} ({size(finding)}). {finding.check.partition('. ')[0].rstrip('.')}."


def size(finding: Finding) -> str:
    return f"{finding.rate:.0%} of attempts" if finding.excess_ms is None else f"{finding.excess_ms:,.0f} ms slower"


def title(finding: Finding, reader: Dimension) -> str:
    words = _title(finding)
    return f"{finding.isp}: {words[0].lower()}{words[1:].replace(': ', ', ', 1)}" if reader == "country" else words


def _title(finding: Finding) -> str:
    if finding.symptom == "load":
        words = f"Slow during {finding.load_direction or 'transfer'}s"
    elif finding.symptom != "delay":
        attempts = "look-ups" if finding.evidence.measure == "dns" else _ATTEMPTS.get(finding.kind, "connections")
        words = _SYMPTOMS[finding.symptom].format(attempts)
    elif finding.alternative:
        words = "A delay with two possible causes"
    else:
        words = "Slow from here" if finding.cause == "isp" and finding.domain else _SLOW[finding.cause]
    words += " at certain hours" * bool(finding.local_hours) + " for some devices" * bool(finding.share)
    words += " for a time" * bool(finding.ended and not finding.local_hours)
    subject = finding.app_version or finding.domain or finding.hosting
    country = f"from {finding.country}" if finding.country else None
    version = label("ip_version", finding.ip_version) if finding.ip_version else None
    return ": ".join(filter(None, (words, ", ".join(filter(None, (subject, country, version))))))


def _when(finding: Finding, report: Report) -> list[tuple[str, str]]:
    """The finding's sentence gives a start or an end, where one is seen."""
    if finding.began or finding.ended or finding.app_version:
        return []
    return [("Since", f"Unknown: no start or end is seen from {report.first_day} to {report.last_day}.")]


def certainty(finding: Finding) -> str:
    doubt = " Which of the two causes it has is not settled." if finding.alternative else ""
    return (
        f"It rests on the {finding.devices:,} or more devices that could be compared. The tests are set so that"
        f" chance alone gives a finding in at most about one study in twenty.{doubt}"
    )


def responsibility(finding: Finding, report: Report) -> str | None:
    """Says who can act, where a reader might think that it is someone else."""
    hosting = finding.hosting or "the hosting network"
    match finding.cause, report.reader:
        case "mapping", "app":
            return f"Yours, with {hosting}, since it chooses the site and {finding.isp} does not."
        case "mapping", "country":
            return f"That is for {hosting} to fix."
        case "mapping", "isp":
            return f"That is for {hosting} to fix, though a geofeed of your addresses and resolvers helps it."
        case "release", "app" if finding.alternative:
            return "Yours, whether the new version or your servers changed."
        case "release", "app":
            return "Yours: the devices and their networks are the same, and the version is what changed."
        case "release", _:
            return "That is for the app's developer to fix."
        case "peering", "app" if finding.alternative:
            return f"Yours, with {hosting}, if it is a far site. If it is the route, {finding.isp} shares it."
        case "peering", "app":
            return f"If {hosting} uses anycast, a far site would look the same, so ask it which site answers this ISP."
    return None
