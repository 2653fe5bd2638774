"""What the heaviest callers have stored lately, for all of a study's servers. A row names no address and no device."""

from collections.abc import Sequence

from pingless.storage.pool import Connection

# This server's own count is the least that it can be, and other servers may have added to the row.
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
    ((study,),) = await (await connection.execute("SELECT uuid_send(id) FROM study_identity")).fetchall()
    return bytes(study)


async def save(connection: Connection, rate: str, debts: Sequence[tuple[int, float, float]]) -> None:
    """Each has a slot, its whole debt in seconds, and the part of that which is new."""
    if debts:
        slots, wholes, news = map(list, zip(*debts, strict=True))
        await connection.execute(_SAVE, {"rate": rate, "slots": slots, "wholes": wholes, "news": news})


async def load(connection: Connection, rate: str) -> list[tuple[int, float]]:
    """Each slot's debt in seconds. It also forgets those that are paid, under any rate."""
    found = await connection.execute(
        "WITH paid AS (DELETE FROM allowances WHERE full_at <= now()) "
        "SELECT slot, extract(epoch FROM full_at - now())::float8 FROM allowances WHERE rate = %s",
        [rate],
    )
    return await found.fetchall()
