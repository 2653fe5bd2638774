"""A refresh of the rollups after an hour of every phone's uploads, with a year's history and with a week's."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pingless.errors import PinglessError
from pingless.simulation import Scenario
from pingless.storage.database import Database, open_database
from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.server.default_study import ABOUT_D, DefaultStudy, simulated
from bench.server.fleet import AN_HOUR, Device, enrolled, serving, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Ratio, Run, Target
from bench.server.meter import Cost

_YEAR = Scenario(rows=5_250_000, devices=1000, days=365)
_QUICK_YEAR = Scenario(rows=100_000, devices=100, days=365)
# A phone makes about 2,000 a day.
_RECORDS_AN_HOUR = 83
_WEEK = "a week's"
# Gives each new enrolment to a simulated device, so that the phones that upload are those that have the history.
_ADOPT = """
    UPDATE enrolments SET device_id = device_id - {count};
    DELETE FROM devices WHERE id > {count};
    UPDATE devices SET source = 'agent', name = encode(key_hash, 'hex') FROM enrolments WHERE device_id = id
"""


def refreshes(run: Run, yardstick: DefaultStudy) -> Iterator[Figure]:
    year = _QUICK_YEAR if run.quick else _YEAR
    week = replace(year, rows=year.rows * 7 // year.days, days=7)
    after_a_year, after_a_week = (_refresh(run, scenario) for scenario in (year, week))
    note = (
        f"{year.devices:,} phones each upload {_RECORDS_AN_HOUR} records. Their history has {year.rows:,} rows for the"
        f" year and {week.rows:,} for the week, which is far less than real phones send. It is day"
        f" {datetime.now(UTC).day} of the month. {' '.join(after_a_year.output.splitlines()[1:])}\n{ABOUT_D}"
    )
    name = "Refresh with a year's history"
    yield yardstick.in_d(name, after_a_year.seconds, 40, note)
    times = {PINGLESS: after_a_year.seconds, _WEEK: after_a_week.seconds}
    yield Figure(f"{name}, beside {_WEEK}, s", times, 2, Ratio(1.5, peer=_WEEK), note)
    yield Figure(f"{name}, peak MB", {PINGLESS: after_a_year.megabytes}, 0, Target(2000))


def _refresh(run: Run, scenario: Scenario) -> Cost:
    with tempfile.TemporaryDirectory(dir=run.folder) as folder:
        study = simulated(scenario, Path(folder))
        with open_database(study.data) as database:
            phones = _adopted(run, database, scenario.devices)
            study.command("rollup")
            _upload_an_hour(run, database, phones)
            cost = study.command("rollup")
    if not cost.output.startswith(f"Rolled up {scenario.devices:,} devices"):
        raise PinglessError(f"the refresh missed some uploads: {cost.output}")
    return cost


def _adopted(run: Run, database: Database, count: int) -> list[Device]:
    with serving(run, database, "--no-maintenance") as server, database.connect() as connection:
        phones = enrolled(server, count)
        connection.execute(_ADOPT.format(count=count))
    return phones


def _upload_an_hour(run: Run, database: Database, phones: list[Device]) -> None:
    with serving(run, database, "--no-maintenance") as server, server.channel() as channel:
        stub = StudyServiceStub(channel)
        for seed, phone in enumerate(phones, 1):
            stub.Upload(phone.upload_request(unnumbered_batch(_RECORDS_AN_HOUR, seed, AN_HOUR)))
    with database.connect() as connection:
        connection.execute("CHECKPOINT")
