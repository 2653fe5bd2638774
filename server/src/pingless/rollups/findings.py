"""Stores a diagnosis of each named period, and repeats it when the period's data changes."""

from collections import Counter
from datetime import date
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from pingless.diagnosis import Diagnosis, diagnose
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.rollups.periods import bounds

# A hash of each period's data. It covers imports and renamed networks too, which can leave the counts unchanged.
_FINGERPRINTS = """
    SELECT period,
        md5(string_agg(concat(device_id, ' ', attempts, keys1, files, names), ',' ORDER BY device_id, breakdown))
    FROM rollup_choices JOIN rollup_medians USING (device_id, scope)
    LEFT JOIN (SELECT device_id, count(*) AS files FROM imports GROUP BY device_id) AS imported USING (device_id)
    LEFT JOIN (
        SELECT device_id, md5(string_agg(n::text, ',' ORDER BY n)) AS names FROM rollup_names AS n GROUP BY device_id
    ) AS renamed USING (device_id)
    WHERE breakdown IN ('activity', 'tcp_by_isp') AND (country, network, radio) = ('All', 'All', 'All')
    GROUP BY period
"""
_FIELDS = ("cause", "isp", "hosting", "domain", "excess_ms", "low_ms", "high_ms", "devices", "sentence", "check")


def diagnose_changed(connection: psycopg.Connection[Any], study: Study, today: date) -> None:
    fingerprints: dict[str, str] = dict(connection.execute(_FINGERPRINTS).fetchall())
    connection.execute("DELETE FROM rollup_periods WHERE period <> ALL(%s)", [list(fingerprints)])
    done = set(connection.execute("SELECT period, since, until, fingerprint FROM rollup_periods").fetchall())
    for period, fingerprint in fingerprints.items():
        since, until = bounds(period, today)
        if (period, since, until, fingerprint) not in done:
            described = _described(diagnose(study, Filter(None, since, until)))
            with connection.transaction():
                connection.execute("DELETE FROM rollup_periods WHERE period = %s", [period])
                connection.execute(
                    "INSERT INTO rollup_periods VALUES (%s, %s, %s, %s, %s, %s, %s)",
                    [period, since, until, fingerprint, *described],
                )


def _described(diagnosis: Diagnosis) -> tuple[list[str], Jsonb, Jsonb]:
    findings = [
        {name: getattr(each, name) for name in _FIELDS} | {"since": each.since and each.since.isoformat()}
        for each in diagnosis.findings
    ]
    gaps = Counter((each.test, each.reason) for each in diagnosis.untested)
    reasons = ("inconclusive", "few_devices", "nothing_to_compare")
    tests = [
        {"test": test, "tested": tested} | {reason: gaps[test, reason] for reason in reasons}
        for test, tested in diagnosis.tested.items()
    ]
    return diagnosis.proxied_isps, Jsonb(findings), Jsonb(tests)
