"""Proofs that a device was on a network.

The server seals its answer to `IdentifyNetwork`, and keeps nothing. The call carries only a salted hash of the device's
id, so it does not tell who asks. The device gives the salt away when it uploads the seal.
"""

import hashlib
from typing import NamedTuple

from pingless.geoip.lookup import Network
from pingless.ingest import limits
from pingless.ingest.keys import StudyKeys
from pingless.ingest.origins import MARK_BYTES, Origin
from pingless.record.rows import Block
from pingless.v1.session_pb2 import Isp, Session

# A proof covers the records this long before and after it. An agent asks again after three days on one network.
PERIOD_S = 7 * 86_400

_SALT_BYTES = 10
_HOUR_S = 3600
_HOUR_BYTES = 3


class Proof(NamedTuple):
    time_s: int
    block: Block


def seal(keys: StudyKeys, commitment: bytes, origin: Origin, now_s: int) -> bytes:
    content = (now_s // _HOUR_S).to_bytes(_HOUR_BYTES) + origin.mark.to_bytes(MARK_BYTES)
    return keys.seal(content, *_context(commitment, origin.network))


def claimed(isp: Isp) -> Network:
    return Network(isp.asn or None, isp.name or None, isp.country or None)


class Evidence:
    """What one upload can show of its device's networks: its proofs, and where it came from."""

    def __init__(self, keys: StudyKeys, key_hash: bytes, origin: Origin) -> None:
        self.origin = origin
        self._keys = keys
        self._key_hash = key_hash
        self._proofs_left = limits.BATCH_PROOFS
        # A visit to a network has a session for each signal strength, and all have the same proofs.
        self._opened: dict[tuple[bytes, Network], Proof | None] = {}

    def proofs(self, session: Session) -> list[Proof]:
        """Those of the session's proofs that this study gave to this device, for that ISP."""
        network, given = claimed(session.isp), session.isp_proofs[: min(limits.SESSION_PROOFS, self._proofs_left)]
        self._proofs_left -= len(given)
        return [opened for proof in given if (opened := self._open(proof, network))]

    def comes_from(self, isp: Isp) -> bool:
        """Whether the upload itself bears the claim out. Without an ASN file, a network is only its country."""
        seen = self.origin.network
        return isp.asn == seen.asn if seen.asn else not isp.asn and isp.country == seen.country

    def _open(self, proof: bytes, network: Network) -> Proof | None:
        if (proof, network) not in self._opened and len(self._opened) < limits.DISTINCT_PROOFS:
            commitment = hashlib.sha256(b"pingless.v1.network\0" + self._key_hash + proof[:_SALT_BYTES]).digest()
            opened = None
            if content := self._keys.unseal(proof[_SALT_BYTES:], *_context(commitment, network)):
                hour, mark = map(int.from_bytes, (content[:_HOUR_BYTES], content[_HOUR_BYTES:]))
                opened = Proof(hour * _HOUR_S, Block(network.asn or 0, mark))
            self._opened[proof, network] = opened
        return self._opened.get((proof, network))


def _context(commitment: bytes, network: Network) -> list[bytes]:
    return [b"network", commitment, *(f"={part or ''}".encode() for part in network)]
