"""Diagnoses named periods, and stores the results."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from itertools import count
from typing import Any

import psycopg

from pingless.diagnosis import Diagnosis, diagnose
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.rollups.periods import bounds
from pingless.rollups.schedule import Period
from pingless.statistics.cohorts import suspect_cohorts
from pingless.statistics.proxies import find_proxied
from pingless.storage.database import Database

_FIELDS = (
    *("cause", "symptom", "isp", "hosting", "domain", "app", "app_version", "kind", "ip_version", "share"),
    *("excess_ms", "low_ms", "high_ms", "rate", "expected_rate", "rate_low", "rate_high", "devices"),
    *("local_hours", "since", "until", "began", "ended", "sentence", "check"),
    *("load_direction", "attested_devices", "holds_on_attested", "devices_to_overturn"),
)
_REASONS = ("inconclusive", "few_devices", "nothing_to_compare", "few_days")
_SET_ASIDE = "SELECT name FROM devices JOIN devices_set_aside ON device_id = id"
_STORE = """
    UPDATE rollup_periods
    SET (has_changed, diagnosed_at, parts, last_part, proxied_isps, findings, tests, cohorts)
        = (false, %s, %s, %s, %s, %s, %s, %s)
    WHERE period = %s
"""


def renew(database: Database, periods: Sequence[Period], now: datetime, progress: Callable[[float], None]) -> None:
    """Diagnoses two periods at a time, but never two large ones, for want of memory.

    Their parts must have been counted before this reads any row, so that no device's deletion goes unnoticed.
    """
    large, small = ([each for each in periods if each.is_large == wanted] for wanted in (True, False))
    done = count(1)

    def work_through(*queues: list[Period]) -> None:
        with database.connect() as connection, Study.of(database) as study, study.instant():
            for queue in queues:
                while period := _next(queue):
                    _renew(connection, study, period, now)
                    progress(next(done) / len(periods))

    if not periods:
        return
    progress(0)
    with ThreadPoolExecutor(1) as thread:
        helper = thread.submit(work_through, small) if small and len(periods) > 1 else None
        try:
            work_through(large, small)
        finally:
            # After a failure or Ctrl-C, the other thread begins no more.
            small.clear()
    if helper:
        helper.result()


def _next(queue: list[Period]) -> Period | None:
    """Takes the last, which is the largest. Another thread may take from the same queue."""
    with suppress(IndexError):
        return queue.pop()
    return None


def _renew(connection: psycopg.Connection[Any], study: Study, period: Period, now: datetime) -> None:
    where = Filter(None, *bounds(period.name, now.date()))
    diagnosis = diagnose(study, where, examine=["delay"])
    # The figures also have the devices that a diagnosis does not count, and so must know of their proxies.
    has_more_devices = connection.execute("SELECT FROM uncounted WHERE reason <> 'set_aside' LIMIT 1").rowcount
    set_aside = [name for (name,) in connection.execute(_SET_ASIDE)]
    proxied = find_proxied(study.engine, where, set_aside) if has_more_devices else diagnosis.proxied_isps
    cohorts = [cohort._asdict() for cohort in suspect_cohorts(study, where)]
    described = [json.dumps(rows, default=str) for rows in (_findings(diagnosis), _tests(diagnosis), cohorts)]
    connection.execute(_STORE, [now, period.parts, period.last_part, proxied, *described, period.name])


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
