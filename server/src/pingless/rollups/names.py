"""Marks a device's rollups as out of date when one of its ISPs or hosting networks is renamed."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

import psycopg

from pingless.query.engines import Engine
from pingless.query.networks.claims import naming
from pingless.query.networks.naming import Stored
from pingless.query.networks.renaming import NAMED
from pingless.storage.devices import OUTDATE_ROLLUPS

_STORE = """
    INSERT INTO rollup_names
    SELECT * FROM unnest(%s::integer[], %s::text[], %s::bigint[], %s::text[], %s::text[], %s::text[]) AS n (device_id)
    WHERE device_id IN (SELECT device_id FROM rollup_devices)
"""


class Rename(NamedTuple):
    """A row of `rollup_names`."""

    device_id: int
    dimension: str
    stored: Stored
    shown_as: str


def renames(engine: Engine) -> dict[Rename, float]:
    """Each with the time at which the device first stored that name, in seconds since 1970."""
    found: dict[Rename, float] = {}
    for dimension in NAMED:
        for network in naming(engine, dimension).networks:
            for claim in network.claims:
                for device, since in claim.devices.items() if claim.stored.name != network.name else ():
                    rename = Rename(device, dimension, claim.stored, network.name)
                    found[rename] = min(since, found.get(rename, since))
    return found


def follow(connection: psycopg.Connection[Any], wanted: Mapping[Rename, float], last_refresh: datetime | None) -> None:
    """Stores the names that are now shown, and outdates the devices whose earlier rows they rename."""
    found = connection.execute("SELECT device_id, dimension, asn, name, country, shown_as FROM rollup_names")
    stored = {Rename(device, dimension, Stored(*key), shown) for device, dimension, *key, shown in found}
    differing = wanted.keys() ^ stored
    # A name that a device has uploaded since the last refresh is only in rows whose days are noted already.
    uploaders = {device for (device,) in connection.execute("SELECT device_id FROM rollup_changes WHERE NOT is_urgent")}
    recent = last_refresh.timestamp() if last_refresh else math.inf
    uploaded = {each for each, since in wanted.items() if since > recent and each.device_id in uploaders}
    # Nor has anything changed for a device that has merely gained or lost a name that others have too.
    rules = {each[1:] for each in wanted} ^ {each[1:] for each in stored}
    renamed = list({each.device_id for each in differing - uploaded if each[1:] in rules})
    # A name that only one device has is in no finding, so it can wait as an upload does. The operator's corrections,
    # which clear the time of the last refresh, cannot.
    is_urgent = len(renamed) > 1 or not last_refresh
    connection.execute(OUTDATE_ROLLUPS.format("device_id = ANY(%s)"), [is_urgent, renamed])
    devices = {each.device_id for each in differing}
    connection.execute("DELETE FROM rollup_names WHERE device_id = ANY(%s)", [list(devices)])
    if rows := [(*each[:2], *each.stored, each.shown_as) for each in wanted if each.device_id in devices]:
        connection.execute(_STORE, [list(column) for column in zip(*rows, strict=True)])
