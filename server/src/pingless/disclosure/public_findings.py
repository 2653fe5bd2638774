"""Makes a finding fit for anyone to read: as in a report, but with no time finer than a day."""

import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Any

from pingless.diagnosis import Finding, diagnose
from pingless.disclosure.findings import releasable_finding
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.errors import PinglessError
from pingless.query import provenance
from pingless.query.filter import Filter
from pingless.query.study import Study


def public_findings(study: Study, period: Filter) -> dict[str, dict[str, Any]]:
    """What a diagnosis of the period finds, each under an id that says which trouble it is."""
    with study.counting():
        findings = [each for each in diagnose(study, period, examine=()).findings if each.devices >= LEAST_DEVICES]
        return {_id_of(each): public_finding(study, period, each) for each in findings}


def public_finding(study: Study, period: Filter, finding: Finding) -> dict[str, Any]:
    """Its fields, and `expected_ms`, `first_month`, `last_month`, `sources` and `credit`. Call it while counting."""
    if finding.devices < LEAST_DEVICES:
        raise PinglessError(f"it rests on fewer than {LEAST_DEVICES} devices")
    sources, evidence = provenance.comparable(study.sources(), period), finding.evidence
    rounded = releasable_finding(study, period.narrow(source=sources), finding)
    in_days = replace(
        rounded,
        began=datetime.combine(rounded.since, time.min, UTC) if rounded.since else None,
        ended=datetime.combine(rounded.until + timedelta(1), time.min, UTC) if rounded.until else None,
    )
    return in_days.to_dict() | {
        "expected_ms": evidence.expected_ms and round(evidence.expected_ms),
        "first_month": f"{evidence.first_day:%Y-%m}",
        "last_month": f"{evidence.last_day:%Y-%m}",
        "sources": sources,
        "credit": " ".join(study.credits()) or None,
    }


def _id_of(finding: Finding) -> str:
    """Unlike its place in a list, this cannot come to mean another trouble when more data arrives."""
    month = f"{finding.began or finding.evidence.last_day:%Y-%m}"
    text = json.dumps([finding.symptom, finding.cause, finding.names, month, finding.since], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:8]
