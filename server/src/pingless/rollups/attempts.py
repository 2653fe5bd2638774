"""Reads some devices' attempts and coverage, through the library's own definitions, into arrays of small numbers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pingless.query import selection
from pingless.query.counts import EXCLUSIONS
from pingless.query.engines import Engine
from pingless.query.engines.postgres import Postgres
from pingless.query.filter import EVERYTHING, Filter
from pingless.record.columns import arrow_schema, type_of
from pingless.rollups.breakdowns import BREAKDOWNS, RENAMED
from pingless.statistics.failures import TESTS
from pingless.storage import reading

_METRICS = sorted({breakdown.metric for breakdown in BREAKDOWNS.values()})
_KEYS = sorted({RENAMED.get(key, key) for breakdown in BREAKDOWNS.values() for key in breakdown.keys})
_KEYS += ["load", "load_direction", "ip"]
_DIMENSIONS = ["device_id", "flags", *(key for key in _KEYS if key not in ("fate", "ip"))]
_EXCLUSIONS = {
    "ambiguous": "ambiguous",
    "network_changed": "network changed",
    "slept": "device slept",
    "load": "heavy load",
}

_COVERED_DAY = "(start AT TIME ZONE 'UTC')::date"
_COVERAGE = f"""
    SELECT device_id, {_COVERED_DAY}, country, network, radio, 'coverage', sum(duration_s)
    FROM coverage LEFT JOIN (SELECT * FROM sessions WHERE {{whose}}) AS sessions USING (device_id, session_id)
    WHERE {{conditions}} GROUP BY 1, 2, 3, 4, 5
"""
_COVERAGE_COLUMNS = {name: type_of(name) for name in ("device_id", "day", "country", "network", "radio", "kind")}
_SPANS = "SELECT device_id, min(day), max(day) FROM ({}) AS days GROUP BY device_id, date_trunc('month', day)"

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Attempts:
    """A row is an attempt, a transfer, or a day's measuring on one network, whose kind is `coverage`."""

    # Each key's distinct values as text, of which the last is null, and each row's place among them.
    values: Mapping[str, pa.Array]
    codes: Mapping[str, Integers]
    # `device_id`, `flags`, each metric's `_ms`, `loaded_ms` (the round trip under any load), `failed`, `goodput_kbps`
    # and coverage's `seconds`. NaN is a number that the row lacks.
    numbers: Mapping[str, NDArray[Any]]

    def of_devices(self, first: int, last: int) -> Self:
        rows = np.flatnonzero((first <= self.numbers["device_id"]) & (self.numbers["device_id"] <= last))
        codes, numbers = ({name: each[rows] for name, each in some.items()} for some in (self.codes, self.numbers))
        return type(self)(self.values, codes, numbers)

    def text(self, key: str, rows: Integers) -> pa.Array:
        return self.values[key].take(self.codes[key][rows])

    def is_among(self, key: str, wanted: Collection[str]) -> NDArray[np.bool_]:
        return np.array([value in wanted for value in self.values[key].to_pylist()]).take(self.codes[key])


def numbered(codes: Integers, *others: Integers) -> Integers:
    """Numbers the combinations of several columns from 0, in the smallest type that will do. One stays as it is."""
    for column in others:
        combined = pa.array(codes.astype(np.int64) * (int(column.max(initial=0)) + 1) + column).dictionary_encode()
        codes = np.asarray(combined.indices).astype(np.min_scalar_type(len(combined.dictionary)))
    return codes


def read(engine: Engine, devices: Collection[int], days: Filter) -> Attempts:
    rtt = selection.sample_columns(None, "rtt")
    causes = [
        f"WHEN ({rtt['excluded_by']}) & {EXCLUSIONS[flag]} <> 0 THEN '{cause}'" for flag, cause in _EXCLUSIONS.items()
    ]
    computed = {
        **{f"{metric}_ms": selection.sample_columns(None, metric)["sample_ms"] for metric in _METRICS},
        "failed": f"CASE WHEN {TESTS['judged']} THEN ({TESTS['failed']})::integer END",
        "loaded_ms": selection.sample_columns(None, "rtt", loaded=True)["sample_ms"],
        "goodput_kbps": "goodput_kbps::double",
    }
    labels = {
        "fate": f"CASE WHEN ({rtt['sample_ms']}) IS NOT NULL THEN 'used' {' '.join(causes)} ELSE 'no time' END",
        # An address is needed only to pair loaded attempts that have no domain.
        "ip": """CASE WHEN domain IS NULL AND "load" IS NOT NULL THEN ip END""",
    }
    columns = {name: type_of(name) for name in _DIMENSIONS} | dict.fromkeys(computed, "double")
    columns |= dict.fromkeys(labels, "string")
    measured = _coded(engine.stream(_rows(engine, _DIMENSIONS, devices, days, computed | labels), columns))
    conditions = " AND ".join([_whose(devices), *selection.period(engine, "start", days)])
    coverage = _COVERAGE.format(whose=_whose(devices), conditions=conditions)
    with _database(engine).instant() as connection:
        covered = _coded(reading.stream(connection, coverage, _COVERAGE_COLUMNS | {"seconds": "double"}))
    nothing = pa.RecordBatch.from_pylist([], arrow_schema(columns | {"seconds": "double"}))
    table = pa.concat_tables([*_coded([nothing]), *measured, *covered], promote_options="default")
    values, codes = {}, {}
    for key in _KEYS:
        coded = table[key].combine_chunks()
        values[key] = pa.concat_arrays([coded.dictionary.cast(pa.string()), pa.nulls(1, pa.string())])
        unknown = len(coded.dictionary)
        codes[key] = np.asarray(coded.indices.fill_null(unknown)).astype(np.min_scalar_type(unknown))
    return Attempts(values, codes, {name: table[name].to_numpy() for name in table.column_names if name not in _KEYS})


def counts(engine: Engine, devices: Collection[int], days: Filter) -> dict[int, int]:
    """How many attempts each device has."""
    rows = _rows(engine, ["device_id"], devices, days)
    return dict(engine.fetch(f"SELECT device_id, count(*) FROM ({rows}) AS theirs GROUP BY device_id"))


def spans(engine: Engine, devices: Collection[int]) -> list[tuple[int, date, date]]:
    """Each device's first and last day in each month, for its attempts and for its coverage."""
    covered = f"SELECT device_id, {_COVERED_DAY} AS day FROM coverage WHERE {_whose(devices)}"
    measured = _rows(engine, ["device_id", "day"], devices, EVERYTHING)
    return engine.fetch(_SPANS.format(measured)) + _database(engine).fetch(_SPANS.format(covered))


def _rows(
    engine: Engine, names: list[str], devices: Collection[int], days: Filter, computed: Mapping[str, str] | None = None
) -> str:
    # The views leave simulated devices out for as long as there are real ones.
    rows = selection.rows(engine, names, days, computed, every_source=True, transfers=True)
    return f"SELECT * FROM ({rows}) AS attempts WHERE {_whose(devices)}"


def _database(engine: Engine) -> Postgres:
    """PostgreSQL finds some devices' coverage by an index, whereas the engine would first copy all of it."""
    database = engine.live()
    assert database, "a snapshot has no rollups"
    return database


def _whose(devices: Collection[int]) -> str:
    # The range lets the engine skip most of each file.
    return f"device_id BETWEEN {min(devices)} AND {max(devices)} AND device_id IN ({', '.join(map(str, devices))})"


def _coded(batches: Iterable[pa.RecordBatch]) -> list[pa.Table]:
    """Replaces the keys with dictionaries as the batches come, since their text is most of their size."""
    return [
        pa.table(
            {name: batch[name].dictionary_encode() if name in _KEYS else batch[name] for name in batch.column_names}
        )
        for batch in batches
    ]
