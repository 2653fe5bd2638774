"""Stores a diagnosis of a named period."""

import json
from collections import Counter
from datetime import datetime
from typing import Any

import psycopg

from pingless.diagnosis import Diagnosis, diagnose
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.rollups.periods import bounds
from pingless.rollups.schedule import Period

_FIELDS = (
    *("cause", "symptom", "isp", "hosting", "domain", "app", "app_version", "kind", "ip_version", "share"),
    *("excess_ms", "low_ms", "high_ms", "rate", "expected_rate", "rate_low", "rate_high", "devices"),
    *("local_hours", "since", "until", "began", "ended", "sentence", "check"),
)
_REASONS = ("inconclusive", "few_devices", "nothing_to_compare", "few_days")
_STORE = """
    UPDATE rollup_periods
    SET (has_changed, diagnosed_at, parts, last_part, proxied_isps, findings, tests) = (false, %s, %s, %s, %s, %s, %s)
    WHERE period = %s
"""


def renew(connection: psycopg.Connection[Any], study: Study, period: Period, now: datetime) -> None:
    """Count the period's parts before the study's instant begins, so that no deleted device goes unnoticed."""
    diagnosis = diagnose(study, Filter(None, *bounds(period.name, now.date())))
    described = [json.dumps(rows, default=str) for rows in (_findings(diagnosis), _tests(diagnosis))]
    connection.execute(_STORE, [now, period.parts, period.last_part, diagnosis.proxied_isps, *described, period.name])


def _findings(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    # As in the breakdowns, a column that is also a dashboard filter gets another name.
    return [
        {name: getattr(each, name) for name in _FIELDS}
        | {"in_country": each.country, "on_network": each.network, "rank": rank}
        for rank, each in enumerate(diagnosis.findings, 1)
    ]


def _tests(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    gaps = Counter((each.test, each.reason) for each in diagnosis.untested)
    return [
        {"test": test, "tested": tested} | {reason: gaps[test, reason] for reason in _REASONS}
        for test, tested in diagnosis.tested.items()
    ]
