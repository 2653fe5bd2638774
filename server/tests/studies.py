"""Makes small studies from rows that name only what matters to a test, and compares two readings of a study."""

import hashlib

import pandas as pd
import psycopg

from pingless import analysis
from pingless.analysis import Filter
from pingless.query.dimensions import DIMENSIONS, METRICS
from pingless.storage.schema import MIGRATIONS

_DEFAULTS = {"device": "one", "source": "agent", "kind": "tcp", "outcome": "ok", "flags": 0, "rtt_ms": 10}


def insert(db, rows, **defaults):
    rows = [_DEFAULTS | defaults | row for row in rows]
    devices = [(row.pop("source"), str(row.pop("device"))) for row in rows]
    for device in dict.fromkeys(devices):
        db.execute("INSERT INTO devices (source, name) VALUES (%s, %s) ON CONFLICT DO NOTHING", device)
    ids = {(row["source"], row["name"]): row["id"] for row in db.execute("SELECT id, source, name FROM devices")}
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with db.cursor().copy(f"COPY measurements ({', '.join(['device_id', *columns])}) FROM STDIN") as copy:
        for device, row in zip(devices, rows, strict=True):
            copy.write_row([ids[device], *map(row.get, columns)])


def enrol(db, names, *, grade="unattested", days=3, blocks=(), invitation=None):
    """Makes members that have uploaded on that many days, from these pairs of an AS number and a block's mark."""
    db.execute(
        """
        WITH added AS (
            INSERT INTO devices (source, name, grade) SELECT 'agent', unnest(%s::text[]), %s RETURNING id, name
        ), enrolled AS (
            INSERT INTO enrolments
                (device_id, key_hash, consent_version, platform, withdrawal_code_hash, upload_days, invitation_code)
            SELECT id, convert_to(name, 'UTF8'), '', 'android', '', %s, %s FROM added
        )
        INSERT INTO device_blocks SELECT id, asn, mark FROM added, unnest(%s::int[], %s::int[]) AS blocks (asn, mark)
        """,
        [names, grade, days, invitation, [asn for asn, _ in blocks], [mark for _, mark in blocks]],
    )


def label_of(code):
    """What the dashboards show in place of an invitation code."""
    return hashlib.sha256(code.encode()).hexdigest()[:8]


def every_figure(study, at_once=3, hours=range(24)):
    """Frames that use each dimension, metric and kind of query."""
    names = list(DIMENSIONS)
    with study.instant():
        return [
            *(
                analysis.latency(study, names[i : i + at_once], Filter(None).narrow(hour=hours), counts=True)
                for i in range(0, len(names), at_once)
            ),
            *(analysis.latency(study, "radio", Filter(None), metric=metric) for metric in METRICS),
            analysis.per_device(study, "party", quantiles=[0.1]).sort_values(["party", "device_id"], ignore_index=True),
            analysis.distribution(study, ["network", "tls_resumed"], of="devices"),
            analysis.failure_rates(study, ["radio", "ip_version"], Filter().excluding(party="third")),
            analysis.loaded_delay(study, "network"),
            analysis.goodput(study, "network"),
            analysis.census(study, "category"),
            analysis.time_spent(study, "hosting"),
            analysis.compare_protocols(study, by="network"),
        ]


def assert_same_figures(found, expected):
    for frame, wanted in zip(found, expected, strict=True):
        assert len(wanted)
        pd.testing.assert_frame_equal(frame, wanted, rtol=1e-12)


def at_version(url, version):
    """Gives an empty database the tables of an earlier release."""
    with psycopg.connect(url) as old:
        old.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
        for number, file in MIGRATIONS.items():
            if number <= version:
                old.execute(file.read_text("utf-8"))
        old.execute("CREATE TABLE pingless_version (version_num varchar(32) PRIMARY KEY)")
        old.execute("INSERT INTO pingless_version VALUES (%s)", [version])
    return url
