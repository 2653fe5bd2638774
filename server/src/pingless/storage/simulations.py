"""Tells whether a study is simulated. It may not mix simulated and real devices, which every figure would pool."""

from pingless.storage.pool import Connection


async def holds_simulation(connection: Connection) -> bool:
    return bool((await connection.execute("SELECT FROM devices WHERE source = 'synthetic' LIMIT 1")).rowcount)
