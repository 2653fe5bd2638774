"""Keeps a running server's list of revoked attestation keys fresh."""

import asyncio
import logging

from pingless.attestation.revocations import Revocations
from pingless.errors import PinglessError

_RETRY_S = 600
_log = logging.getLogger(__name__)


async def keep_refreshing(revocations: Revocations) -> None:
    while True:
        try:
            due_s = await asyncio.to_thread(revocations.refresh)
        except PinglessError as error:
            due_s = _RETRY_S
            _log.warning("No phone can be attested without a list from the last week: %s", error)
        await asyncio.sleep(due_s)
