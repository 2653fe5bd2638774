"""Reads the times of TLS and QUIC handshakes and of DNS over TLS out of a capture, with none of the agent's code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import dpkt
from aioquic.buffer import Buffer  # type: ignore[attr-defined]
from aioquic.quic.crypto import CryptoPair
from aioquic.quic.packet import QuicPacketType, pull_quic_header

from bench.agent.capture import Frame
from labnet.topology import LabError

Times = tuple[float, float]
"""Milliseconds from the client's first byte to the server's, and until the client has its keys."""

_NAME = re.compile(rb"(tls12|tls13|quic)-\d+\.[a-z]+\.example\.com")
_CHANGE_CIPHER, _APPLICATION_DATA = 20, 23
_ALERT_BYTES = 19


@dataclass(frozen=True)
class _Payload:
    time_ms: float
    from_client: bool
    data: bytes
    sequence: int


def read_handshakes(frames: list[Frame]) -> dict[str, Times]:
    """By server name, for servers on port 443."""
    return dict((_read_tls if is_tcp else _read_quic)(payloads) for is_tcp, payloads in _connections(frames, 443))


def read_dns_over_tls(frames: list[Frame], answer_orders: list[list[int]]) -> list[float]:
    """Each query's milliseconds, given for each connection which query each answer was for, as only its client knows.

    Each message must have a record of its own. Then a connection's last records are its messages, and not its tickets.
    """
    times: list[float] = []
    connections = sorted((payloads for _, payloads in _connections(frames, 853)), key=lambda each: each[0].time_ms)
    for payloads, order in zip(connections, answer_orders, strict=True):
        sides = ([each for each in payloads if each.from_client == from_client] for from_client in (True, False))
        asked, answered = (
            [time_ms for kind, size, time_ms in _records(side) if kind == _APPLICATION_DATA and size > _ALERT_BYTES]
            for side in sides
        )
        times += (at - asked[number - len(order)] for number, at in zip(order, answered[-len(order) :], strict=True))
    return times


def _connections(frames: list[Frame], server_port: int) -> list[tuple[bool, list[_Payload]]]:
    """Each with whether it is over TCP."""
    flows: dict[tuple[type, bytes, int], list[list[_Payload]]] = {}
    client_ids: set[bytes] = set()
    for time_ns, frame in sorted(frames):
        packet = dpkt.ethernet.Ethernet(frame).data
        segment = packet.data
        if not isinstance(segment, dpkt.tcp.TCP | dpkt.udp.UDP) or server_port not in (segment.sport, segment.dport):
            continue
        from_client, is_tcp = segment.dport == server_port, isinstance(segment, dpkt.tcp.TCP)
        server, port = (packet.dst, segment.sport) if from_client else (packet.src, segment.dport)
        # A port may be used again, so it has a list of connections.
        connections = flows.setdefault((type(segment), server, port), [[]])
        if from_client and (segment.flags & dpkt.tcp.TH_SYN if is_tcp else _is_new_client(segment.data, client_ids)):
            connections.append([])
        if segment.data:
            time_ms = (time_ns - frames[0][0]) / 1e6
            connections[-1].append(_Payload(time_ms, from_client, segment.data, segment.seq if is_tcp else 0))
    return [
        (protocol is dpkt.tcp.TCP, payloads)
        for (protocol, _, _), connections in flows.items()
        for payloads in connections[1:]
        if payloads
    ]


def _is_new_client(datagram: bytes, client_ids: set[bytes]) -> bool:
    header = pull_quic_header(Buffer(data=datagram), host_cid_length=8)
    is_new = header.packet_type == QuicPacketType.INITIAL and header.source_cid not in client_ids
    client_ids.add(header.source_cid)
    return is_new


def _times(payloads: list[_Payload], has_keys_ms: float) -> Times:
    answer = next(payload for payload in payloads if not payload.from_client)
    return answer.time_ms - payloads[0].time_ms, has_keys_ms - payloads[0].time_ms


def _read_tls(payloads: list[_Payload]) -> tuple[str, Times]:
    if not (name := _NAME.search(payloads[0].data)):
        raise LabError("the capture has a ClientHello without a known name")
    if name[1] == b"tls13":
        records = _records([payload for payload in payloads if payload.from_client])
        has_keys_ms = next(time_ms for kind, _, time_ms in records if kind == _APPLICATION_DATA)
    else:
        # In a full handshake the server's Finished comes last, straight after its change of cipher.
        records = _records([payload for payload in payloads if not payload.from_client])
        next(kind for kind, _, _ in records if kind == _CHANGE_CIPHER)
        _, _, has_keys_ms = next(records)
    return name[0].decode(), _times(payloads, has_keys_ms)


def _records(payloads: list[_Payload]) -> Iterator[tuple[int, int, float]]:
    """The type and size of each record of one direction, and when it was whole."""
    unread, expected = b"", payloads[0].sequence
    for payload in payloads:
        if payload.sequence != expected:
            continue
        expected = (expected + len(payload.data)) % 2**32
        unread += payload.data
        records, length = dpkt.ssl.tls_multi_factory(unread)
        unread = unread[length:]
        yield from ((record.type, record.length, payload.time_ms) for record in records)


def _quic_name(datagram: bytes) -> str | None:
    """The name, if this is the Initial of the client's first flight that holds it."""
    buffer, keys = Buffer(data=datagram), CryptoPair()
    try:
        header = pull_quic_header(buffer, host_cid_length=8)
        keys.setup_initial(header.destination_cid, is_client=False, version=header.version or 1)
        _, frames, _ = keys.decrypt_packet(datagram[: header.packet_length], buffer.tell(), 0)
    except ValueError:
        return None
    return name[0].decode() if (name := _NAME.search(frames)) else None


def _read_quic(payloads: list[_Payload]) -> tuple[str, Times]:
    has_keys_ms = None
    for payload in payloads:
        unread = payload.data if payload.from_client else b""
        while unread.strip(b"\0"):
            header = pull_quic_header(Buffer(data=unread), host_cid_length=8)
            unread = unread[header.packet_length :]
            if header.packet_type == QuicPacketType.HANDSHAKE:
                has_keys_ms = payload.time_ms
            elif header.packet_type == QuicPacketType.ONE_RTT and has_keys_ms is not None:
                return next(filter(None, (_quic_name(each.data) for each in payloads))), _times(payloads, has_keys_ms)
    raise LabError("the capture has a QUIC handshake without an end")
