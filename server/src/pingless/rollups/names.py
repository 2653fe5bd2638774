"""Marks a device's rollups as out of date when one of its ISPs or hosting networks is renamed."""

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


def renames(engine: Engine) -> set[Rename]:
    return {
        Rename(device, dimension, claim.stored, network.name)
        for dimension in NAMED
        for network in naming(engine, dimension).networks
        for claim in network.claims
        if claim.stored.name != network.name
        for device in claim.devices
    }


def follow(connection: psycopg.Connection[Any], wanted: set[Rename]) -> None:
    """Stores the names that are now shown, and outdates the devices whose earlier rows they rename."""
    found = connection.execute("SELECT device_id, dimension, asn, name, country, shown_as FROM rollup_names")
    stored = {Rename(device, dimension, Stored(*key), shown) for device, dimension, *key, shown in found}
    differing = wanted ^ stored
    # Where other devices' rows had this name already, it is only new to this device, and came with rows of its own.
    rules = {each[1:] for each in wanted} ^ {each[1:] for each in stored}
    renamed = list({each.device_id for each in differing if each[1:] in rules})
    # A name that only one device has is in no finding, so it can wait as an upload does.
    connection.execute(OUTDATE_ROLLUPS.format("device_id = ANY(%s)"), [len(renamed) > 1, renamed])
    devices = {each.device_id for each in differing}
    connection.execute("DELETE FROM rollup_names WHERE device_id = ANY(%s)", [list(devices)])
    if rows := [(*each[:2], *each.stored, each.shown_as) for each in wanted if each.device_id in devices]:
        connection.execute(_STORE, [list(column) for column in zip(*rows, strict=True)])
