"""Why a call is refused, in the statuses that study.proto promises."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

_M = TypeVar("_M", bound=Message)


class RefusalError(Exception):
    """Its text goes to the caller, and never quotes what the caller sent."""

    def __init__(self, status: StatusCode, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def malformed(reason: str) -> RefusalError:
    return RefusalError(StatusCode.INVALID_ARGUMENT, reason)


def over_limit(reason: str) -> RefusalError:
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, reason)


def parse(message_type: type[_M], encoded: bytes) -> _M:
    try:
        return message_type.FromString(encoded)
    except DecodeError:
        raise malformed(f"the bytes are not a valid {message_type.__name__} message") from None
