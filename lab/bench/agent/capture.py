"""Handshakes as the kernel saw them on the device's outside link."""

import ctypes
import socket
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

import dpkt

from labnet.topology import LabError

_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_SO_ATTACH_FILTER, _SO_TIMESTAMPNS = 26, 35
# With offloads a frame can be far longer than the MTU.
_LONGEST_FRAME = 1 << 17

Frame = tuple[int, bytes]
"""The kernel's timestamp in nanoseconds, and an Ethernet frame."""


@dataclass
class Handshake:
    kind: str
    """`tcp` or `dns`."""
    ip: str
    port: int
    name: str
    """The question, for DNS."""
    sent_ns: int
    answered_ns: int | None = None

    @property
    def rtt_ms(self) -> float:
        if self.answered_ns is None:
            raise LabError(f"the capture has no answer from {self.ip} port {self.port}")
        return (self.answered_ns - self.sent_ns) / 1e6


@contextmanager
def capture(ignored_port: int = 0) -> Iterator[list[Handshake]]:
    """As `capture_frames`, for TCP's handshakes and DNS queries."""
    handshakes: list[Handshake] = []
    with capture_frames(ignored_port) as frames:
        yield handshakes
    handshakes += _pair(frames)


@contextmanager
def capture_frames(ignored_port: int = 0) -> Iterator[list[Frame]]:
    """Yields a list, which is filled when the block ends. The kernel drops IPv4 traffic of `ignored_port`."""
    frames: list[Frame] = []
    finished = Event()
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap, ThreadPoolExecutor(1) as thread:
        _ignore(tap, ignored_port)
        tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        tap.settimeout(0.2)
        tap.bind(("eth0", _ETH_P_ALL))
        reading = thread.submit(_read_frames, tap, finished)
        try:
            yield frames
        finally:
            finished.set()
        frames += reading.result()
        _, dropped = struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        if dropped:
            raise LabError(f"the capture lost {dropped} packets")


def _ignore(tap: socket.socket, port: int) -> None:
    load_16_bits, jump_if_equal, keep_bytes = 0x28, 0x15, 0x06
    # Classic BPF: operation, instructions to skip if true and if false, operand.
    program = [
        (load_16_bits, 0, 0, 12),
        (jump_if_equal, 0, 4, dpkt.ethernet.ETH_TYPE_IP),
        (load_16_bits, 0, 0, 34),
        (jump_if_equal, 3, 0, port),
        (load_16_bits, 0, 0, 36),
        (jump_if_equal, 1, 0, port),
        (keep_bytes, 0, 0, _LONGEST_FRAME),
        (keep_bytes, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    tap.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


def _read_frames(tap: socket.socket, finished: Event) -> list[Frame]:
    frames: list[Frame] = []
    while True:
        try:
            frame, [(_, _, timestamp)], _, _ = tap.recvmsg(_LONGEST_FRAME, 64)
        except TimeoutError:
            if finished.is_set():
                return frames
        else:
            seconds, nanoseconds = struct.unpack("qq", timestamp)
            frames.append((seconds * 10**9 + nanoseconds, frame))


def _pair(frames: list[Frame]) -> list[Handshake]:
    """A handshake is known by the server, the device's port and its first sequence number or query id."""
    handshakes: dict[tuple[bytes, int, int], Handshake] = {}
    for time_ns, frame in frames:
        packet = dpkt.ethernet.Ethernet(frame).data
        segment = packet.data
        if isinstance(segment, dpkt.tcp.TCP) and segment.flags & dpkt.tcp.TH_SYN:
            kind, name, is_answer = "tcp", "", segment.flags & dpkt.tcp.TH_ACK
            number = (segment.ack - 1) % 2**32 if is_answer else segment.seq
        elif isinstance(segment, dpkt.udp.UDP) and 53 in (segment.sport, segment.dport):
            message = dpkt.dns.DNS(segment.data)
            kind, name, is_answer, number = "dns", message.qd[0].name, message.qr, message.id
        else:
            continue
        if not is_answer:
            ip = socket.inet_ntop(socket.AF_INET if len(packet.dst) == 4 else socket.AF_INET6, packet.dst)
            handshakes.setdefault(
                (packet.dst, segment.sport, number), Handshake(kind, ip, segment.dport, name, time_ns)
            )
        elif (asked := handshakes.get((packet.src, segment.dport, number))) and asked.answered_ns is None:
            asked.answered_ns = time_ns
    return list(handshakes.values())
