"""Stores a device's grade, and catches an attestation key that vouches for one device after another."""

from pingless.record.rows import Verdict
from pingless.storage.pool import Connection

# For how long the hash of an attestation key is kept.
KEY_DAYS = 30
# A factory key is in a whole production run of phones. Few of those meet in one study, and hardly any in one block.
# A leaked one is in any number of scripts. A remotely provisioned key belongs to one app on one phone.
_DEVICES_OF_FACTORY_KEY = 50

_EARLIER_USES = """
    SELECT count(*), count(*) FILTER (WHERE mark = %s) FROM attestation_keys
    WHERE key_hash = %s AND day > current_date - %s
"""
# The time always moves on, even within a second, since that is what uses a challenge up.
_GRADE = """
    WITH graded AS (
        UPDATE enrolments SET graded_at = greatest(date_trunc('second', now()), graded_at + interval '1 s')
        WHERE device_id = %(id)s
    )
    UPDATE devices SET grade = %(grade)s WHERE id = %(id)s
"""


async def commit(connection: Connection, device_id: int, verdict: Verdict, mark: int) -> str:
    """Stores the verdict on a locked member that called from the block `mark`, and commits. Returns its grade."""
    grade = verdict.grade
    if grade == "attested" and not await _claim_key(connection, device_id, verdict, mark):
        grade = "repeated"
    await connection.execute(_GRADE, {"id": device_id, "grade": grade})
    await connection.execute("COMMIT")
    return grade


async def _claim_key(connection: Connection, device_id: int, verdict: Verdict, mark: int) -> bool:
    await connection.execute(
        "SELECT pg_advisory_xact_lock(%s::bigint)", [int.from_bytes(verdict.key_hash[:8], signed=True)]
    )
    ((uses, in_block),) = await (await connection.execute(_EARLIER_USES, [mark, verdict.key_hash, KEY_DAYS])).fetchall()
    if in_block or uses >= (_DEVICES_OF_FACTORY_KEY if verdict.is_factory_key else 1):
        return False
    await connection.execute(
        "INSERT INTO attestation_keys (device_id, key_hash, mark) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
        [device_id, verdict.key_hash, mark],
    )
    return True
