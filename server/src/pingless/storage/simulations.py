"""A study holds simulated devices or real ones, since every figure would pool the two."""

from pingless.storage.pool import Connection


async def holds_simulation(connection: Connection) -> bool:
    return bool((await connection.execute("SELECT FROM devices WHERE source = 'synthetic' LIMIT 1")).rowcount)
