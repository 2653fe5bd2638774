"""Finds what each device's rows call their networks: in the table `network_names`, or else in the rows themselves."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psycopg

from pingless.query.networks.naming import Claim, Correction, Naming, Stored, name_networks
from pingless.storage.database import Database

if TYPE_CHECKING:
    from pingless.query.engines import Engine
    from pingless.query.engines.postgres import Postgres

_SURVEY = Path(__file__).with_name("survey.sql").read_text("utf-8")
_STORE_SURVEY = Path(__file__).with_name("store_survey.sql").read_text("utf-8")
_UNSURVEYED = """
    SELECT id, coalesce(files, 0) FROM devices
    LEFT JOIN (SELECT device_id, count(*) AS files FROM imports GROUP BY device_id) AS done ON done.device_id = id
    LEFT JOIN network_surveys AS surveyed ON surveyed.device_id = id
    WHERE surveyed.imports IS DISTINCT FROM coalesce(files, 0)
"""
_HAS_ROWS = """
    (SELECT FROM measurements WHERE {whose} LIMIT 1) UNION ALL (SELECT FROM archive_holdings WHERE {whose} LIMIT 1)
"""
_BY_CARRIER_CODE = """
    SELECT asn, name, country, carrier_code, array_agg(device_id) FROM network_names WHERE by_carrier_code
    GROUP BY asn, name, country, carrier_code
"""
_LISTED = """
    SELECT asn, name, country, carrier_code, array_agg(device_id), array_agg(date_part('epoch', first_stored))
    FROM network_names WHERE dimension = '{dimension}' GROUP BY asn, name, country, carrier_code
"""


class _Surveyed(NamedTuple):
    device_id: int
    dimension: str
    asn: int
    name: str
    country: str
    carrier_code: str
    last_day: date
    first_stored: float = 0


def naming(engine: "Engine", dimension: str) -> Naming:
    """Works out the study's ISPs or hosting networks, once for each `engine.instant()`."""

    def work_out() -> Naming:
        live = engine.live()
        return name_networks(dimension, _claims(engine, dimension), _corrections(live, dimension) if live else ())

    with engine.instant():
        return engine.remembered(("naming", dimension), work_out, of_every_device=True)


def freeze(engine: "Engine", dimension: str, aliases: Iterable[tuple[str, str]]) -> None:
    """Turns renaming off, for a snapshot whose rows already have the names to show."""
    engine.remembered(("naming", dimension), lambda: Naming(dimension, [], aliases), of_every_device=True)


def _corrections(live: "Postgres", dimension: str) -> list[Correction]:
    query = f"SELECT networks, name, parts FROM network_corrections WHERE dimension = '{dimension}' ORDER BY id"
    return [
        Correction([*map(Stored._make, networks)], name, [*map(Stored._make, parts)])
        for networks, name, parts in live.fetch(query)
    ]


def _claims(engine: "Engine", dimension: str) -> list[Claim]:
    live = engine.live()
    unsurveyed, surveyed = engine.remembered("survey", lambda: _survey(engine), of_every_device=True)
    listed = {
        (Stored(*key), code): dict(zip(devices, times, strict=True))
        for *key, code, devices, times in (live.fetch(_LISTED.format(dimension=dimension)) if live else ())
    }
    claims = defaultdict(dict, listed)
    if unsurveyed:
        claims = defaultdict(dict)
        for key, devices in listed.items():
            claims[key] = {device: first for device, first in devices.items() if device not in unsurveyed}
    for row in surveyed:
        if row.dimension == dimension:
            key = Stored(row.asn, row.name, row.country), row.carrier_code
            claims[key][row.device_id] = min(row.first_stored, listed.get(key, {}).get(row.device_id, row.first_stored))
    # The server names hosting networks itself, so there no device's word is in doubt.
    fetch = live.fetch if live and dimension == "isp" else lambda _: []
    uncounted = frozenset(device for (device,) in fetch("SELECT device_id FROM uncounted"))
    coded = {(Stored(*key), code): devices for *key, code, devices in fetch(_BY_CARRIER_CODE)}
    return [
        Claim(stored, code, devices, uncounted.intersection(devices), frozenset(coded.get((stored, code), ())))
        for (stored, code), devices in claims.items()
        if devices
    ]


def _survey(engine: "Engine") -> tuple[Mapping[int, int], list[_Surveyed]]:
    """Scans the rows of the devices whose names are missing from `network_names`, and stores what it finds.

    Returns those devices, each with its number of imports, and the names.
    """

    def read(whose: str) -> list[_Surveyed]:
        query = _SURVEY.format(measurements=engine.measurements(None, None), day=engine.expression("day"), whose=whose)
        return [_Surveyed(*row) for row in engine.fetch(query)]

    live = engine.live()
    if not live:
        return {}, read("true")
    unsurveyed: dict[int, int] = dict(live.fetch(_UNSURVEYED))
    if not unsurveyed:
        return {}, []
    whose, now = f"device_id BETWEEN {min(unsurveyed)} AND {max(unsurveyed)}", time.time()
    rows = [
        # Rows that no import brought predate the listing of names at upload, so they count as the earliest.
        row._replace(first_stored=now if unsurveyed[row.device_id] else 0)
        for row in (read(whose) if live.fetch(_HAS_ROWS.format(whose=whose)) else ())
        if row.device_id in unsurveyed
    ]
    _store(live.database, unsurveyed, rows)
    return unsurveyed, rows


def _store(database: Database, unsurveyed: Mapping[int, int], rows: list[_Surveyed]) -> None:
    """Stores a survey for later queries. It does nothing if this user may not write, or would have to wait."""
    columns = {name: [row[place] for row in rows] for place, name in enumerate(_Surveyed._fields)}
    errors = psycopg.errors
    cannot = errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction, errors.DiskFull
    with (
        database.connect() as connection,
        suppress(*cannot, errors.LockNotAvailable, errors.DeadlockDetected),
        connection.transaction(),
    ):
        # Time out before the deadlock detector runs, so that it never aborts an upload or a withdrawal instead.
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '200ms'")
        connection.execute("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
        connection.execute(_STORE_SURVEY, columns | {"devices": [*unsurveyed], "imports": [*unsurveyed.values()]})
