"""Refuses a volunteer's own file in the study that has their uploads.

It would count their attempts twice, and the second time under a device that their withdrawal does not reach.
"""

from datetime import timedelta
from pathlib import Path

import numpy as np

from pingless.exchange.contents import Contents
from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.storage.database import Database

_UPLOADED = (Path(__file__).with_name("queries") / "uploaded.sql").read_text("utf-8")
_MOST_COMPARED = 5000
# Among a large study's round trips, one or two may agree with a file's by chance.
_LEAST_SHARED = 3
_CLOCK_ERROR = timedelta(days=1)


def refuse_uploaded(database: Database, contents: Contents) -> None:
    with database.connect() as connection:
        has_volunteers = connection.execute("SELECT FROM devices WHERE source = 'agent' LIMIT 1").rowcount
    if not has_volunteers or not len(round_trips := contents.round_trips()):
        return
    places = np.unique(np.linspace(0, len(round_trips) - 1, _MOST_COMPARED).astype(np.int64))
    rows = round_trips.sort_by("time").take(places).to_pylist()
    days = Filter(None, rows[0]["time"].date() - _CLOCK_ERROR, rows[-1]["time"].date() + _CLOCK_ERROR)
    with Study.of(database) as study, study.instant():
        engine = study.engine
        values = (
            f"({engine.literal(row['app'] or '')}, {round(row['rtt_ms'] * 1000)}, {int(row['time'].timestamp())})"
            for row in rows
        )
        query = _UPLOADED.format(
            measurements=engine.measurements(days.since, days.until),
            round_trips=", ".join(values),
            period=" AND ".join(selection.period(engine, "time", days)),
            least=_LEAST_SHARED,
        )
        if engine.fetch(query):
            raise ValueError("it is a volunteer's own file, and this study has their uploads of the same attempts")
