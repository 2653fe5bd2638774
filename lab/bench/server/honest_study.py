"""Turns a simulation into a study of volunteers, as the server would have recorded them."""

from pingless.simulation import Scenario, simulate
from pingless.storage.database import Database

# Each carrier's phones share this many network blocks. A home has a block of its own.
_BLOCKS_OF_A_CARRIER = 4
_AS_VOLUNTEERS = f"""
    UPDATE devices SET source = 'agent', grade = CASE id % 5 WHEN 0 THEN 'unattested' ELSE 'attested' END;
    INSERT INTO enrolments
        (device_id, key_hash, enrolled_at, consent_version, platform, withdrawal_code_hash, upload_days)
    SELECT id, substr(sha256(name::bytea), 1, 16), first - id % 96 * interval '1 hour', '', 'android', '', days
    FROM devices JOIN (
        SELECT device_id, min(time) AS first, count(DISTINCT time::date) AS days FROM measurements GROUP BY device_id
    ) AS uploaded ON device_id = id;
    INSERT INTO device_blocks
    SELECT device_id, asn,
        CASE WHEN bool_or(network = 'cellular') THEN device_id % {_BLOCKS_OF_A_CARRIER} ELSE 100 + device_id END
    FROM sessions WHERE asn IS NOT NULL GROUP BY device_id, asn
"""


def store_honest_study(database: Database, scenario: Scenario) -> None:
    """A fifth of the devices are unattested. Each has uploaded on the days on which it has records."""
    simulate(database, scenario)
    with database.connect() as connection:
        connection.execute(_AS_VOLUNTEERS)
