"""How many bytes a device and an address may store. A batch past that is told to come back, and loses nothing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from pingless.service.rpc.middleware import CallMiddleware
from pingless.service.transport.callers import Caller
from pingless.storage import allowances
from pingless.storage.pool import Pool

_DEVICE, _ADDRESS = "device-bytes", "address-bytes"
_DAY_S = 86_400
# A key costs nothing to make, so a new one has only this part of a device's allowance, and gains the rest in a day.
_AT_FIRST = 1 / 4
# The rest of an address's allowance is kept for members that store little, so a stranger there cannot starve them.
_FOR_ANYONE = 1 / 4
_LITTLE = 1 / 16
_SHARE_EVERY_S = 2


def admit_upload(middleware: CallMiddleware, caller: Caller, key_hash: bytes, member_for_s: float) -> None:
    middleware.charge(_DEVICE, key_hash, 0, part=min(1, _AT_FIRST + max(0, member_for_s) / _DAY_S))
    own = middleware.allowances.get(_DEVICE)
    is_regular = member_for_s > _DAY_S and (own is None or own.used(key_hash) < _LITTLE)
    middleware.charge(_ADDRESS, caller.subscriber, 0, part=1 if is_regular else _FOR_ANYONE)


def charge_upload(middleware: CallMiddleware, caller: Caller, key_hash: bytes, size: int) -> None:
    """Counts stored bytes. Leaving gives none back, since deleted rows keep their room until a vacuum."""
    middleware.spend(_DEVICE, key_hash, size)
    middleware.spend(_ADDRESS, caller.subscriber, size)


def charge_enrolment(middleware: CallMiddleware, caller: Caller, size: int) -> None:
    middleware.charge(_ADDRESS, caller.subscriber, size)


@asynccontextmanager
async def shared(middleware: CallMiddleware, pool: Pool) -> AsyncIterator[None]:
    """Keeps large debts in the database, so that neither a restart nor a second server starts them afresh."""
    kept = {
        # A debt under one rate says nothing under another.
        f"{name}={allowance.rate.amount}/{allowance.rate.period_s}": allowance
        for name, allowance in middleware.allowances.items()
        if name in (_DEVICE, _ADDRESS)
    }

    async def exchange() -> None:
        async with pool.connection(timeout=_SHARE_EVERY_S) as connection:
            for rate, allowance in kept.items():
                await allowances.save(connection, rate, allowance.take_unsaved())
                allowance.take_over(await allowances.load(connection, rate))

    async def follow() -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                is_last = await asyncio.wait_for(stopping.wait(), _SHARE_EVERY_S)
            # The health check reports a database that fails.
            with suppress(psycopg.Error):
                await exchange()

    async with pool.connection() as connection:
        secret = await allowances.secret(connection)
    for allowance in kept.values():
        allowance.secret = secret
    await exchange()
    stopping = asyncio.Event()
    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        stopping.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(following, _SHARE_EVERY_S)
