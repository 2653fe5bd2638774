"""Reads the study's secret keys."""

from pingless.storage.pool import Connection


async def load_keys(connection: Connection) -> tuple[bytes, bytes]:
    """The key that seals, and the key that hashes."""
    found = await connection.execute(
        "SELECT sealing.key, hashing.key FROM sealing_key AS sealing, hashing_key AS hashing"
    )
    sealing, hashing = (await found.fetchall())[0]
    return sealing, hashing
