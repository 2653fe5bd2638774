"""Puts incidents into words for a notification."""

from collections.abc import Sequence
from typing import NamedTuple

from pingless.incidents.matching import Described
from pingless.incidents.revising import Incident
from pingless.query import provenance

_SYMPTOMS = {
    "delay": "slow",
    "tail": "some attempts very slow",
    "loss": "packet loss",
    "failures": "failing",
    "load": "slow under load",
}
_MOST_LINES = 20
_LONGEST_SUBJECT = 120
# Names come from devices, and a chat service may read these as mentions, links or markup whatever Apprise declares.
# Their full-width forms look alike and mean nothing. An equals sign could begin an encoded word in a mail's subject.
_HARMLESS = {ord(sign): ord(sign) + 0xFEE0 for sign in "@#<>[]{}*~`|\\="}


class Message(NamedTuple):
    title: str
    body: str
    # One of Apprise's types, which services show as a colour.
    tone: str = "info"


def about(incident: Incident, study: str) -> Message:
    finding = incident.finding
    lines = [_outcome(incident)]
    if finding:
        was = "" if incident.status in ("open", "closed") else "It had been found that: "
        lines += [was + finding["sentence"], *([finding["check"]] if incident.status == "open" else [])]
    title = f"{_mark([incident])}Incident {incident.id} is {incident.status}: {subject(finding)}"
    tone = {"open": "warning", "closed": "success"}.get(incident.status, "info")
    return _message(title, lines, study, [incident], tone)


def digest(incidents: Sequence[Incident], study: str) -> Message:
    """One message about many, with the open ones first."""
    ordered = sorted(incidents, key=lambda each: each.status != "open")
    lines = [f"{each.id} is {each.status}: {subject(each.finding)}. {_outcome(each)}" for each in ordered[:_MOST_LINES]]
    if more := len(ordered) - len(lines):
        lines.append(f"And {more:,} more.")
    tone = "warning" if ordered[0].status == "open" else "info"
    return _message(f"{_mark(incidents)}News of {len(incidents):,} incidents", lines, study, incidents, tone)


def trial(study: str) -> Message:
    return _message("Test of notifications", ["This destination will hear when an incident opens or closes."], study)


def subject(finding: Described | None) -> str:
    """Who has the trouble, and what it is, in a few words."""
    if not finding:
        return "details deleted"
    app = " ".join(filter(None, (finding["app"], finding["app_version"])))
    names = " to ".join(filter(None, (finding["isp"], finding["domain"] or finding["hosting"], app)))
    parts = [finding["country"], finding["network"], "DNS" if finding["cause"] == "resolver" else None]
    parts += [finding["kind"] and finding["kind"].upper(), finding["ip_version"] and f"IPv{finding['ip_version']}"]
    parts.append(finding.get("load_direction"))
    confined = ", ".join(dict.fromkeys(filter(None, parts)))
    return f"{names[:_LONGEST_SUBJECT]}{f' ({confined})' * bool(confined)}, {_SYMPTOMS[finding['symptom']]}"


def _outcome(incident: Incident) -> str:
    began = f"{incident.began:%Y-%m-%d %H:%M} UTC"
    match incident.status:
        case "open":
            return f"Open since {began}."
        case "closed":
            return f"It lasted from {began} to {incident.ended:%Y-%m-%d %H:%M} UTC."
        case "lapsed":
            return f"It began at {began}. No end was seen, and it can no longer be told from the usual."
        case "merged":
            return f"What began at {began} is part of incident {incident.merged_into}."
        case "retracted":
            return f"The data no longer shows the trouble that seemed to begin at {began}."


def _mark(incidents: Sequence[Incident]) -> str:
    return "SYNTHETIC: " * any("synthetic" in each.sources for each in incidents)


def _message(
    title: str, lines: Sequence[str], study: str, incidents: Sequence[Incident] = (), tone: str = "info"
) -> Message:
    sources = {source for each in incidents for source in each.sources}
    footer = provenance.notes(sources, [f"From {study}. The command pingless incidents lists them all."])
    return Message(_as_text(title), "\n".join(map(_as_text, [*lines, "", *footer])), tone)


def _as_text(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return printable.translate(_HARMLESS).replace("://", ":\uff0f\uff0f")
