"""Why a call is refused, in the statuses that study.proto promises."""

import math
import random
from typing import TypeVar

from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

_M = TypeVar("_M", bound=Message)
_Trailers = tuple[tuple[str, str], ...]


class RefusalError(Exception):
    """Its text goes to the caller, and never quotes what the caller sent."""

    def __init__(self, status: StatusCode, reason: str, trailers: _Trailers = ()) -> None:
        super().__init__(reason)
        self.status = status
        self.trailers = trailers


def malformed(reason: str) -> RefusalError:
    return RefusalError(StatusCode.INVALID_ARGUMENT, reason)


def over_limit(reason: str) -> RefusalError:
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, reason)


def too_fast(reason: str, wait_s: float) -> RefusalError:
    pushback = ("grpc-retry-pushback-ms", str(min(math.ceil(wait_s * 1000), 2**31 - 1)))
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, f"{reason}: try again in {math.ceil(wait_s)} s", (pushback,))


def busy() -> RefusalError:
    return too_fast("the server is busy", random.uniform(5, 30))


def uninvited() -> RefusalError:
    reason = "the invitation code is missing, wrong or used up: ask the study for a new link"
    return RefusalError(StatusCode.INVALID_ARGUMENT, reason, (("pingless-refusal", "invitation"),))


def unavailable(reason: str = "the study's database is unavailable", trailers: _Trailers = ()) -> RefusalError:
    """The call may have taken effect."""
    return RefusalError(StatusCode.UNAVAILABLE, f"{reason}: try again later", trailers)


def parse(message_type: type[_M], encoded: bytes) -> _M:
    try:
        return message_type.FromString(encoded)
    except DecodeError:
        raise malformed(f"the bytes are not a valid {message_type.__name__} message") from None
