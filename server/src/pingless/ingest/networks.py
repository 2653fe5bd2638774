"""Says whose network each record went to, and whose resolver it asked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pingless.geoip import Lookup
from pingless.ingest.columns import Numbers, Records, holds, number_of
from pingless.record.fields import FIELDS
from pingless.record.rows import HostingRow, SessionRow
from pingless.v1 import record_pb2 as record

RESOLVERS = FIELDS["resolver"].labels
_LOCAL, _ISP, _PUBLIC = range(1, len(RESOLVERS) + 1)


class Hosting(NamedTuple):
    """Each record's ASN or 0, and its reference to `names`."""

    asn: Numbers
    name: Numbers
    names: list[str | None]

    def rows(self, days: Numbers) -> list[HostingRow]:
        """Each network once, given each record's day."""
        by_day = days.argsort(kind="stable")
        newest = dict(zip(self.asn[by_day].tolist(), by_day.tolist(), strict=True))
        named = ((asn, self.names[self.name[row] - 1], row) for asn, row in newest.items() if asn)
        return [HostingRow(asn, name, int(days[row])) for asn, name, row in named if name]


def hosting(records: Records, addresses: Sequence[bytes], lookup: Lookup | None) -> Hosting:
    """The column `own_asn` has that of each record's session."""
    address, own_asn = records["address"], records["own_asn"]
    if lookup is None:
        return Hosting(np.zeros_like(address), np.zeros_like(address), [])
    found = [lookup.hosting(packed) if packed else (None, None) for packed in addresses]
    asn, reference = number_of(address, (asn for asn, _ in found)), address.copy()

    # A carrier may translate under a prefix of its own, which would make it the host of everything.
    maybe_translated = (asn == own_asn) & (asn != 0) & (records["kind"] != record.KIND_DNS)
    maybe_translated &= records["resolver_scope"] == 0
    if maybe_translated.any():
        inner = [lookup.hosting(packed[12:]) if _may_embed_ipv4(packed) else (None, None) for packed in addresses]
        inner_asn = number_of(address, (asn for asn, _ in inner))
        translated = maybe_translated & (inner_asn != 0)
        asn[translated] = inner_asn[translated]
        reference[translated] += len(found)
        found += inner
    return Hosting(asn, reference, [name for _, name in found])


def _may_embed_ipv4(packed: bytes) -> bool:
    """RFC 6052 keeps the ninth byte zero. A host that is numbered by hand, such as ::1:53, has a zero in the 13th."""
    return len(packed) == 16 and packed[8] == 0 and packed[12] != 0


def resolvers(records: Records, sessions: Sequence[SessionRow | None], asn: Numbers) -> Numbers:
    """References to `RESOLVERS`. In doubt a resolver is not the ISP's, as only that kind is held against an ISP."""
    scope = records["resolver_scope"]
    on_cellular = holds(records["session"], (row and row["network"] == "cellular" for row in sessions))
    is_public = scope == record.RESOLVER_SCOPE_PUBLIC
    is_inside = (scope == record.RESOLVER_SCOPE_LINK) | (scope == record.RESOLVER_SCOPE_PRIVATE)
    is_own = (asn == records["own_asn"]) & (asn != 0)
    is_isps = (on_cellular & (scope == record.RESOLVER_SCOPE_PRIVATE)) | (is_public & is_own)
    return np.where(is_isps, _ISP, is_public * _PUBLIC + is_inside * _LOCAL)
