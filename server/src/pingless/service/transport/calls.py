"""One gRPC call: its request as it arrives, and its answer until that has been sent.

The format is that of https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md, for calls with one request.
"""

import asyncio
import re
import time
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

from grpc import StatusCode

from pingless.ingest.refusal import RefusalError, busy, malformed, over_limit, unavailable
from pingless.service.transport.budget import Budget
from pingless.service.transport.callers import Caller

# A message's prefix: one byte for whether it is compressed, and four for its length.
_PREFIX_BYTES = 5
_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}
ENCODINGS = ",".join(["identity", *_WINDOW_BITS])
# The fixed memory of a call: its task, and a small request once that is parsed.
_CALL_BYTES = 32 << 10
# How long a caller may take to send or read. An agent gives a call two minutes.
TIMEOUT_S = 150
_PRINTABLE = bytes(range(0x20, 0x7F)).replace(b"%", b"")
_TIMEOUT = re.compile("([0-9]{1,8})([HMSmun])")
_UNIT_S = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}


class Method(NamedTuple):
    # Yields the answer's messages, or raises `RefusalError`.
    answer: Callable[["Call"], AsyncIterator[bytes]]
    # The limit on the request's size, both as it is sent and after decompression.
    most_bytes: int


class Call:
    """One call's state. Only this object holds its bytes for long, so evicting it frees them at once."""

    def __init__(
        self,
        method: Method | None,
        caller: Caller,
        headers: Mapping[str, str],
        budget: Budget,
        wake: Callable[[], None],
    ) -> None:
        """`wake` is called whenever there is more to send."""
        self.caller = caller
        # The device's clock is checked against this, so that time spent arriving or queueing is not taken for skew.
        self.began_s = int(time.time())
        # Set once a handler writes, to prevent cancelling: rolled-back rows take disk space that is charged to nobody.
        self.must_finish = False
        self.is_received = False
        self.http_status = "200" if headers.get("content-type", "").startswith("application/grpc") else "415"
        self.is_answer_begun = False
        self.unsent = bytearray()
        self.trailers: list[tuple[str, str]] | None = None
        self._method = method
        self._window_bits = _WINDOW_BITS.get(headers.get("grpc-encoding", ""))
        self._wake = wake
        self._received = bytearray()
        self._is_dropped = False
        self._task: asyncio.Task[None] | None = None
        self._share = budget.share(caller.subscriber, self._on_eviction)
        self._deadline: asyncio.TimerHandle | None = None
        if timeout := _TIMEOUT.fullmatch(headers.get("grpc-timeout", "")):
            late = RefusalError(StatusCode.DEADLINE_EXCEEDED, "the call's deadline has passed")
            timeout_s = int(timeout[1]) * _UNIT_S[timeout[2]]
            self._deadline = asyncio.get_running_loop().call_later(timeout_s, self.refuse, late)

    @property
    def is_streaming(self) -> bool:
        """Whether the answer has begun but not ended."""
        return self.is_answer_begun and not self.trailers

    def receive(self, data: bytes) -> None:
        if self.trailers:
            return
        if not self._method or self.http_status != "200":
            self.refuse(RefusalError(StatusCode.UNIMPLEMENTED, "this server has no such call"))
            return
        self._received += data
        announced = int.from_bytes(self._received[1:_PREFIX_BYTES])
        if max(announced, len(self._received) - _PREFIX_BYTES) > self._method.most_bytes:
            self.refuse(self._too_long())
        elif self._update_share():
            self._share.wait_for_caller(TIMEOUT_S)

    def start(self) -> asyncio.Task[None] | None:
        """Starts the handler's task. Call it once the whole request has arrived."""
        self.is_received = True
        if self._method and not self.trailers:
            self._share.stop_waiting()
            self._task = asyncio.create_task(self._answer(self._method))
        return self._task

    def take_message(self) -> bytes:
        """Decompresses and returns the request. It may grow a thousandfold, so call this only when ready to use it."""
        assert self._method
        received, self._received = memoryview(self._received), bytearray()
        self._update_share()
        if len(received) != _PREFIX_BYTES + int.from_bytes(received[1:_PREFIX_BYTES]):
            raise malformed("the call does not hold exactly one message")
        if not received[0]:
            return bytes(received[_PREFIX_BYTES:])
        if self._window_bits is None:
            raise RefusalError(StatusCode.UNIMPLEMENTED, f"a message's encoding must be one of {ENCODINGS}")
        unpacker = zlib.decompressobj(self._window_bits)
        try:
            message = unpacker.decompress(received[_PREFIX_BYTES:], self._method.most_bytes + 1)
        except zlib.error:
            message = b""
        if len(message) > self._method.most_bytes:
            raise self._too_long()
        if not unpacker.eof or unpacker.unused_data:
            raise malformed("the message's compression is damaged")
        return message

    def refuse(self, refusal: RefusalError) -> None:
        """Ends the call now, even in the middle of its answer. The first refusal holds."""
        if self._is_dropped:
            return
        self.drop()
        self.trailers = _trailers(refusal.status, str(refusal), refusal.trailers)
        self._wake()

    def drop(self) -> None:
        """Frees the call's buffers and share and cancels its handler, once nothing more will be read or sent."""
        self._received, self.unsent = bytearray(), bytearray()
        if self._is_dropped:
            return
        self._is_dropped = True
        if self._deadline:
            self._deadline.cancel()
        if not self._task or self._task.done():
            self._share.release()
            return
        self._task.add_done_callback(lambda _: self._share.release())
        if not self.must_finish and self._task is not asyncio.current_task():
            self._task.cancel()
        # A task that has failed or been cancelled refers back to this call.
        self._task = None

    async def _answer(self, method: Method) -> None:
        try:
            async for message in method.answer(self):
                if self._is_dropped:
                    return
                self.unsent += b"\0" + len(message).to_bytes(_PREFIX_BYTES - 1) + message
                if self._update_share():
                    self._share.wait_for_caller(TIMEOUT_S)
                    self._wake()
        except RefusalError as refusal:
            self.refuse(refusal)
        else:
            self.trailers = self.trailers or _trailers(StatusCode.OK)
            self._wake()

    def _on_eviction(self) -> None:
        refusal = busy()
        if self.must_finish or self.is_answer_begun:
            # An agent takes RESOURCE_EXHAUSTED for proof that nothing was stored, and a repeat would then alarm it.
            refusal = unavailable("the server has cut the call short", refusal.trailers)
        self.refuse(refusal)

    def _update_share(self) -> bool:
        # A bytearray grows by an eighth more than it needs.
        return self._share.resize(_CALL_BYTES + (len(self._received) + len(self.unsent)) * 9 // 8)

    def _too_long(self) -> RefusalError:
        assert self._method
        return over_limit(f"the message is longer than {self._method.most_bytes} bytes")


def _trailers(status: StatusCode, reason: str = "", more: tuple[tuple[str, str], ...] = ()) -> list[tuple[str, str]]:
    explained = [("grpc-message", quote(reason, _PRINTABLE))] if reason else []
    return [("grpc-status", str(status.value[0])), *explained, *more]
