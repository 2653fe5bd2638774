"""What every call passes on its way in and out: how often its caller comes, and what is counted and logged."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

import psycopg
import structlog
from google.protobuf.message import Message
from grpc import StatusCode

from pingless.errors import first_line
from pingless.ingest.refusal import RefusalError, too_fast, unavailable
from pingless.service.monitoring.metrics import Metrics
from pingless.service.transport.calls import Call
from pingless.service.transport.rates import DEFAULT_RATES, Allowance, Rate
from pingless.storage import devices, uploads

_log = structlog.get_logger()


class CallMiddleware:
    def __init__(self, rates: Mapping[str, Rate | None]) -> None:
        self.metrics = Metrics()
        self.allowances = {name: Allowance(rate) for name, rate in {**DEFAULT_RATES, **rates}.items() if rate}

    def charge(self, rate: str, key: bytes, amount: int = 1, part: float = 1) -> None:
        """Refuses the call if `key` has used up that part of the rate."""
        if (allowance := self.allowances.get(rate)) and (wait_s := allowance.wait_s(key, part)):
            self.metrics.limited.labels(rate).inc()
            raise too_fast(f"over the server's rate for {rate}", wait_s)
        self.spend(rate, key, amount)

    def spend(self, rate: str, key: bytes, amount: int) -> None:
        if amount and (allowance := self.allowances.get(rate)):
            allowance.spend(key, amount)

    def answerer(
        self, name: str, rate: str, handle: Callable[[Call], Awaitable[Message]]
    ) -> Callable[[Call], AsyncIterator[bytes]]:
        async def answer(call: Call) -> AsyncIterator[bytes]:
            started, status = time.monotonic(), StatusCode.OK
            try:
                self.charge(rate, call.caller.subscriber)
                message = await handle(call)
            except asyncio.CancelledError:
                status = StatusCode.CANCELLED
                raise
            except Exception as error:
                status = (refusal := _refusal(error, name)).status
                call.refuse(refusal)
                return
            finally:
                self.metrics.calls.labels(name, status.name).inc()
                self.metrics.call_seconds.labels(name).observe(time.monotonic() - started)
            yield message.SerializeToString()

        return answer


def _refusal(error: Exception, call: str) -> RefusalError:
    match error:
        case RefusalError():
            # A copy has no traceback, which would keep the request in memory until the collector runs.
            return RefusalError(error.status, str(error), error.trailers)
        case devices.NotEnrolledError():
            return RefusalError(StatusCode.NOT_FOUND, "this key is not enrolled")
        case devices.WithdrawnError():
            return RefusalError(StatusCode.PERMISSION_DENIED, "this device has withdrawn from the study")
        case uploads.OutdatedConsentError():
            return RefusalError(StatusCode.FAILED_PRECONDITION, "the consent text has changed: join again")
        case psycopg.Error():
            _log.warning("The database failed", call=call, error=first_line(error))
            return unavailable()
        case _:
            _log.error("A call failed", call=call, exc_info=error)
            return RefusalError(StatusCode.INTERNAL, "the server failed: try again later")
