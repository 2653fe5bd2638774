"""Serves gRPC calls over HTTP/2.

The server of grpcio cannot be used for it: from Python, nothing can count or bound what it keeps of a half-received
request, and its limit on connections lets one address lock all others out.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hpack import NeverIndexedHeaderTuple

from pingless.ingest.refusal import unavailable
from pingless.service.transport.accepting import TLS_RECORD_BYTES, Accepted, accepting, limit_tls_buffers
from pingless.service.transport.budget import Budget
from pingless.service.transport.callers import Proxies, joined, subscriber
from pingless.service.transport.calls import ENCODINGS, Call, Method
from pingless.service.transport.rates import Allowance, Rate

# Idle connections are closed after this long, since phones vanish without closing theirs.
IDLE_S = 120
# The budget bounds what arrives, so flow control need not slow anyone down.
_WINDOW_BYTES = 1 << 20
_HEADER_BYTES = 16 << 10
_SETTINGS: dict[SettingCodes, int] = {
    SettingCodes.MAX_CONCURRENT_STREAMS: 1000,
    SettingCodes.MAX_HEADER_LIST_SIZE: _HEADER_BYTES,
    SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW_BYTES,
}
# What h2 keeps for a connection with a full table of headers, for a stream, and for a setting.
_CONNECTION_BYTES = 32 << 10
_STREAM_BYTES = 2 << 10
_SETTING_BYTES = 1 << 10
# Below TLS, the socket's transport has a buffer that cannot be seen from above.
_HIDDEN_BYTES = 96 << 10
# One address may use half of the server's time, in microseconds, on parsing frames: tiny ones are costly to read.
_READING_US = Rate(1_000_000, 2)
# Only a few known headers are read, and none is passed on.
_CONFIGURATION = H2Configuration(
    client_side=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
)
_ANSWER = [("content-type", "application/grpc"), ("grpc-accept-encoding", ENCODINGS)]
_LAST_STREAM_ID = 2**31 - 1


class _H2Connection(H2Connection):
    # By default h2 remembers 65,536 closed streams, in several megabytes.
    MAX_CLOSED_STREAMS = 16
    DEFAULT_MAX_HEADER_LIST_SIZE = _HEADER_BYTES


@dataclass
class _Server:
    methods: Mapping[str, Method]
    proxies: Proxies
    budget: Budget
    reading: Allowance = field(default_factory=lambda: Allowance(_READING_US))
    connections: set["_Connection"] = field(default_factory=set)
    tasks: set[asyncio.Task[None]] = field(default_factory=set)


class _Connection(asyncio.Protocol):
    def __init__(self, server: _Server, accepted: Accepted) -> None:
        self._server = server
        self._peer, self._share, self._fixed_bytes = accepted
        self._subscriber = subscriber(self._peer)
        self._is_proxy = server.proxies.trusts(self._peer)
        self._frames = _H2Connection(_CONFIGURATION)
        self._frames.local_settings = Settings(client=False, initial_values=_SETTINGS)
        self._calls: dict[int, Call] = {}
        # The streams that have something to send, in order.
        self._ready: dict[int, None] = {}
        self._unread = b""
        # At least as many bytes as h2 keeps of an unfinished frame or block of headers.
        self._unfinished_bytes = 0
        self._hidden_bytes = 0
        self._may_write = True
        self._is_flush_due = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._has_tls = bool(transport.get_extra_info("ssl_object"))
        limit_tls_buffers(transport)
        self._server.connections.add(self)
        self._share.evict = self.abort
        if self._is_proxy:
            self._share.subscriber = None
        self._share.stop_waiting()
        self._frames.initiate_connection()
        self._frames.increment_flow_control_window(_WINDOW_BYTES)
        # Those frames wait for the caller's first, so as to share a packet with the answer to them.
        if self._update_share():
            self._share.wait_for_caller(IDLE_S)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        self._drop_calls()
        self._share.release(leaves_cycles=True)

    def data_received(self, data: bytes) -> None:
        is_held_back = bool(self._unread)
        self._unread += data
        if self._update_share() and not is_held_back:
            self._read()

    def pause_writing(self) -> None:
        # Stop reading too, or the replies to the caller's pings and TLS messages would pile up.
        self._may_write = False
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._may_write = True
        if not self._unread and not self._transport.is_closing():
            self._transport.resume_reading()
        self._flush_soon()

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def announce_stop(self) -> None:
        """Sends a GOAWAY that redirects new calls, but still takes those on their way: RFC 9113, section 6.8."""
        # h2 sends nothing more on a connection after a GOAWAY, so a spare one makes the frame.
        spare = H2Connection(_CONFIGURATION)
        spare.close_connection(last_stream_id=_LAST_STREAM_ID)
        if not self._transport.is_closing():
            self._transport.write(spare.data_to_send())

    def end_streams(self) -> None:
        """Ends the streaming calls, such as Health/Watch, which never end by themselves."""
        for call in self._calls.values():
            if call.is_streaming:
                call.refuse(unavailable("the server is stopping"))

    def abort(self) -> None:
        # Send a GOAWAY first: it tells a proxy which calls were taken, so that it can retry the others.
        self._close()
        self._transport.abort()

    def _close(self) -> None:
        self._drop_calls()
        if not self._transport.is_closing():
            self._frames.close_connection()
            self._transport.write(self._frames.data_to_send())
            self._transport.close()
        # Set a deadline, since the caller may never read what is left to send.
        self._share.wait_for_caller(IDLE_S)

    def _drop_calls(self) -> None:
        for call in self._calls.values():
            call.drop()
        self._calls, self._ready, self._unread = {}, {}, b""

    def _read(self) -> None:
        reading = self._server.reading
        while self._unread and not self._transport.is_closing():
            if not self._is_proxy and (wait_s := reading.wait_s(self._subscriber)):
                self._transport.pause_reading()
                asyncio.get_running_loop().call_later(wait_s + 0.05, self._read)
                break
            began_ns = time.thread_time_ns()
            piece, self._unread = self._unread[:TLS_RECORD_BYTES], self._unread[TLS_RECORD_BYTES:]
            try:
                happened = self._frames.receive_data(piece)
            except ProtocolError:
                happened = [events.ConnectionTerminated()]
            self._unfinished_bytes = len(piece) + (0 if happened else self._unfinished_bytes)
            for event in happened:
                if not self._transport.is_closing():
                    self._handle(event)
            reading.spend(self._subscriber, (time.thread_time_ns() - began_ns) // 1000)
            self._update_share()
        if self._may_write and not self._unread and not self._transport.is_closing():
            self._transport.resume_reading()
        self._flush()

    def _handle(self, event: events.Event) -> None:
        """Handles an h2 event. Later frames may have closed the stream already, so sending is left to `_flush`."""
        match event:
            case events.RequestReceived():
                self._begin(event)
            case events.DataReceived():
                with suppress(ProtocolError):
                    self._frames.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if call := self._calls.get(event.stream_id):
                    call.receive(event.data)
            case events.StreamEnded():
                if (call := self._calls.get(event.stream_id)) and (task := call.start()):
                    self._server.tasks.add(task)
                    task.add_done_callback(self._server.tasks.discard)
            case events.StreamReset():
                self._forget(event.stream_id)
            case events.RemoteSettingsChanged():
                self._fixed_bytes += _SETTING_BYTES * len(event.changed_settings)
            case events.ConnectionTerminated():
                self._close()

    def _begin(self, event: events.RequestReceived) -> None:
        server, headers = self._server, joined(event.headers)
        method, caller = server.methods.get(headers.get(":path", "")), server.proxies.caller(self._peer, headers)
        call = Call(method, caller, headers, server.budget, partial(self._wake, event.stream_id))
        self._calls[event.stream_id] = call
        self._share.stop_waiting()
        call.receive(b"")

    def _forget(self, stream_id: int) -> None:
        self._ready.pop(stream_id, None)
        if call := self._calls.pop(stream_id, None):
            call.drop()

    def _wake(self, stream_id: int) -> None:
        if stream_id in self._calls:
            self._ready[stream_id] = None
            self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._is_flush_due:
            self._is_flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        self._is_flush_due = False
        if self._transport.is_closing():
            return
        try:
            for stream_id in list(self._ready):
                self._send(stream_id)
        except ProtocolError:
            self._close()
            return
        self._write()
        if self._update_share() and not self._calls:
            self._share.wait_for_caller(IDLE_S)

    def _send(self, stream_id: int) -> None:
        frames, call = self._frames, self._calls[stream_id]
        headers: list[Any] = [] if call.is_answer_begun else [(":status", call.http_status), *_ANSWER]
        call.is_answer_begun = True
        # A refusal comes in one block with its trailers, since a client that has had headers does not retry.
        if headers and call.unsent:
            frames.send_headers(stream_id, headers)
            headers = []
        while call.unsent:
            size = min(len(call.unsent), frames.local_flow_control_window(stream_id), TLS_RECORD_BYTES)
            if size <= 0 or not self._may_write:
                return
            frames.send_data(stream_id, bytes(call.unsent[:size]))
            del call.unsent[:size]
            if call.unsent:
                self._write()
        del self._ready[stream_id]
        if call.trailers:
            status, *varying = call.trailers
            # Keep these out of the HPACK table, whose size the caller chooses, or they would pile up there.
            headers += [status, *(NeverIndexedHeaderTuple(*each) for each in varying)]
            frames.send_headers(stream_id, headers, end_stream=True)
            if not call.is_received:
                frames.reset_stream(stream_id)
            self._forget(stream_id)

    def _write(self) -> None:
        if (data := self._frames.data_to_send()) and not self._transport.is_closing():
            self._hidden_bytes = min(self._hidden_bytes + len(data), _HIDDEN_BYTES) if self._has_tls else 0
            self._transport.write(data)

    def _update_share(self) -> bool:
        if self._transport.is_closing():
            return False
        buffered = len(self._unread) + self._unfinished_bytes + self._transport.get_write_buffer_size()
        kept = _CONNECTION_BYTES + _STREAM_BYTES * len(self._frames.streams)
        return self._share.resize(self._fixed_bytes + self._hidden_bytes + kept + buffered * 9 // 8)


@asynccontextmanager
async def serving_grpc(
    methods: Mapping[str, Method],
    listener: socket.socket,
    budget: Budget,
    grace_s: float,
    tls: ssl.SSLContext | None = None,
    proxies: Proxies | None = None,
) -> AsyncIterator[None]:
    """Serves `methods`, keyed by paths such as /package.Service/Call. On exit, calls get `grace_s` to finish."""
    server = _Server(methods, proxies or Proxies(), budget)
    try:
        async with accepting(listener, budget, tls, partial(_Connection, server)):
            yield
    finally:
        for connection in server.connections:
            connection.announce_stop()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s):
                while server.tasks or any(connection.has_calls for connection in server.connections):
                    for connection in server.connections:
                        connection.end_streams()
                    await asyncio.sleep(0.05)
        for connection in list(server.connections):
            connection.abort()
        for task in server.tasks:
            task.cancel()
        await asyncio.gather(*server.tasks, return_exceptions=True)
