"""Keeps a running server's look-up files fresh, and the database told of them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from pingless.errors import first_line
from pingless.geoip import Lookup, Source
from pingless.storage import lookup_sources
from pingless.storage.pool import Pool

_EVERY_S = 2
_WARN_EVERY_S = 86_400
_log = logging.getLogger(__name__)


@asynccontextmanager
async def kept_fresh(lookup: Lookup, pool: Pool) -> AsyncIterator[None]:
    recorded: tuple[Source, ...] = ()

    async def record() -> None:
        nonlocal recorded
        if (sources := lookup.sources) == recorded:
            return
        try:
            async with pool.connection() as connection:
                await lookup_sources.record_async(connection, sources)
            recorded = sources
        except psycopg.Error as error:
            _log.warning("The look-up files are not recorded yet: %s", first_line(error))

    async def follow() -> None:
        warn_at = time.monotonic()
        while lookup.sources:
            if time.monotonic() >= warn_at:
                _warn_of_stale_files(lookup)
                warn_at += _WARN_EVERY_S
            await asyncio.sleep(_EVERY_S)
            await asyncio.to_thread(lookup.refresh)
            await record()

    await record()
    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        following.cancel()
        with suppress(asyncio.CancelledError):
            await following


def _warn_of_stale_files(lookup: Lookup) -> None:
    # Stale files stay in use: an old name is seldom wrong, and a Wi-Fi record stored without one never gets it.
    if stale := [f"{each.edition} is of {each.built_at.date()}" for each in lookup.sources if each.is_stale]:
        _log.warning("The look-up data is out of date, as %s: see `pingless geoip update`", " and ".join(stale))
