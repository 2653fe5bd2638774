"""Reads RIPE Atlas's ping and DNS results as rows of the flat table."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

import dns.exception
import dns.message
import dns.rcode

from pingless.exchange.json_files import JsonFile, Row
from pingless.geoip import Lookup, Network
from pingless.record.addresses import is_lan
from pingless.v1.record_pb2 import FLAG_DNS_OVER_TCP

_OUTCOMES = {dns.rcode.NOERROR: "ok", dns.rcode.NXDOMAIN: "nxdomain", dns.rcode.REFUSED: "refused"}


class AtlasFile(JsonFile):
    """Reads a file of RIPE Atlas results. A probe's own address is used to look up its ISP, and is not kept."""

    expected = "a RIPE Atlas result"

    def __init__(self, path: Path, lookup: Lookup) -> None:
        super().__init__(path)
        self._network = lru_cache(1 << 16)(lookup.network)

    def attempts(self, result: Row) -> Iterator[Row]:
        probe = self._network(result.get("from") or "")
        shared = {"source": "atlas", "device": result["prb_id"]}
        shared |= {"isp": probe.name, "asn": probe.asn, "country": probe.country}
        kind = result["type"]
        if kind == "ping":
            yield from (shared | ping for ping in _pings(result))
        elif kind == "dns":
            # A result set has an entry for each of the probe's own resolvers. A resolver chosen by hand counts as
            # public.
            for query in result.get("resultset", [result]):
                server = query.get("dst_addr") or query.get("addr")
                resolver = self._whose(server, probe) if "resultset" in result else "public"
                asked = {"time": query.get("time", result["timestamp"]), "ip": server, "resolver": resolver}
                yield shared | asked | _query(query, query.get("proto") or result.get("proto"))
        else:
            raise ValueError(f"it is a {str(kind)[:20]} result, and only ping and dns can be imported")

    def _whose(self, server: str | None, probe: Network) -> str:
        if server and _is_address(server) and is_lan(ip_address(server).packed):
            return "local"
        if not server or probe.asn is None:
            return "unknown"
        return "isp" if self._network(server).asn == probe.asn else "public"


def _pings(result: Row) -> Iterator[Row]:
    name = result.get("dst_name") or result.get("name")
    target = {
        "time": result["timestamp"],
        "kind": "ping",
        "domain": None if name is None or _is_address(name) else name,
        "ip": result.get("dst_addr") or result.get("addr"),
    }
    for reply in result["result"]:
        if reply.keys().isdisjoint(("dup", "late")):
            outcome = "ok" if "rtt" in reply else "timeout" if "x" in reply else "unreachable"
            yield target | {"outcome": outcome, "rtt_ms": reply.get("rtt")}


def _query(query: Row, protocol: object) -> Row:
    answer = query.get("result")
    # A probe says TCP for TLS and HTTPS too.
    is_over_tcp = str(protocol).upper() == "TCP" or "qt" in (answer or ())
    row: Row = {"kind": "dns", "flags": FLAG_DNS_OVER_TCP if is_over_tcp else None}
    if answer is None:
        row["outcome"] = "timeout" if "timeout" in query["error"] else "unreachable"
    elif is_over_tcp:
        # Here `rt` includes connecting and any handshake. Older firmware gives nothing else, and so no round trip.
        row |= {"rtt_ms": answer.get("qt"), "wait_ms": answer.get("rt")}
    else:
        row["rtt_ms"] = answer.get("rt")
    if answer is not None and (reply := _message(answer.get("abuf"))):
        row["outcome"] = _OUTCOMES.get(reply.rcode(), "servfail")
        row |= _question(reply)
    if "domain" not in row and (sent := _message(query.get("qbuf"))):
        row |= _question(sent)
    return row


def _message(encoded: str | None) -> dns.message.Message | None:
    # Some servers answer with rubbish. The answer's time is still used.
    with suppress(dns.exception.DNSException, ValueError):
        return dns.message.from_wire(base64.b64decode(encoded), question_only=True) if encoded else None
    return None


def _question(message: dns.message.Message) -> Row:
    for question in message.question:
        return {"domain": question.name.to_text(omit_final_dot=True).lower(), "dns_type": int(question.rdtype)}
    return {}


@lru_cache(1 << 12)
def _is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True
