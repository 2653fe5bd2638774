"""Marks a device's rollups as out of date when one of its ISPs or hosting networks is renamed."""

from collections import defaultdict
from typing import Any

import psycopg

from pingless.query.engines import Engine
from pingless.query.networks.claims import naming
from pingless.query.networks.renaming import NAMED
from pingless.storage.devices import OUTDATE_ROLLUPS

# The columns of the table `rollup_names`.
COLUMNS = {"device_id": "int32", "dimension": "string", "asn": "int64"} | dict.fromkeys(
    ("name", "country", "shown_as"), "string"
)
_Rows = dict[int, set[tuple[Any, ...]]]


def by_device(engine: Engine) -> _Rows:
    """The rows that `rollup_names` should have."""

    def work_out() -> _Rows:
        rows: _Rows = defaultdict(set)
        for dimension in NAMED:
            for network in naming(engine, dimension).networks:
                for claim in network.claims:
                    for device in claim.devices if claim.stored.name != network.name else ():
                        rows[device].add((device, dimension, *claim.stored, network.name))
        return dict(rows)

    return engine.remembered("rollup names", work_out)


def outdate_renamed(connection: psycopg.Connection[Any], engine: Engine) -> None:
    wanted = set().union(*by_device(engine).values())
    stored = set(connection.execute(f"SELECT {', '.join(COLUMNS)} FROM rollup_names"))
    connection.execute(
        OUTDATE_ROLLUPS.format("device_id = ANY(%s)"), [list({device for device, *_ in wanted ^ stored})]
    )
