"""Shares the heaviest callers' rate limits between a study's servers. A row names no address and no device."""

from collections.abc import Sequence

from pingless.storage.pool import Connection

# Adds this server's new debt to what others have stored. The result is at least this server's whole debt.
_SAVE = """
    WITH debts (slot, whole, new) AS (
        SELECT * FROM unnest(%(slots)s::integer[], %(wholes)s::float8[], %(news)s::float8[])
    )
    INSERT INTO allowances AS stored (rate, slot, full_at)
    SELECT %(rate)s, slot, now() + whole * interval '1 s' FROM debts ORDER BY slot
    ON CONFLICT (rate, slot) DO UPDATE
    SET full_at = greatest(
        excluded.full_at, stored.full_at + (SELECT new FROM debts WHERE slot = stored.slot) * interval '1 s'
    )
"""


async def secret(connection: Connection) -> bytes:
    ((study_id,),) = await (await connection.execute("SELECT uuid_send(id) FROM study_identity")).fetchall()
    return bytes(study_id)


async def save(connection: Connection, rate: str, debts: Sequence[tuple[int, float, float]]) -> None:
    """Stores debts, each as (slot, the whole debt in seconds, the part of it that is new)."""
    if debts:
        slots, wholes, news = map(list, zip(*debts, strict=True))
        await connection.execute(_SAVE, {"rate": rate, "slots": slots, "wholes": wholes, "news": news})


async def load(connection: Connection, rate: str) -> list[tuple[int, float]]:
    """Reads each slot's debt in seconds, and deletes the paid debts of every rate."""
    found = await connection.execute(
        "WITH paid AS (DELETE FROM allowances WHERE full_at <= now()) "
        "SELECT slot, extract(epoch FROM full_at - now())::float8 FROM allowances WHERE rate = %s",
        [rate],
    )
    return await found.fetchall()
