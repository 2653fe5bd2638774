"""Checks which device wrote a message."""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from grpc import StatusCode

from pingless.ingest.refusal import RefusalError
from pingless.v1.study_pb2 import Signed

# The DER of a P-256 SubjectPublicKeyInfo up to its point. Only one encoding is accepted, because the
# id is a hash of the bytes: with a second one, a key that has withdrawn would pass for a new device.
_KEY_PREFIX = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")
_UNCOMPRESSED = b"\x04"


def verify(signed: Signed, purpose: str) -> bytes:
    """Returns the signer's id, a hash of its key."""
    key = signed.public_key
    if not key or not signed.signature:
        raise _unauthenticated("the message is not signed")
    try:
        if not key.startswith(_KEY_PREFIX + _UNCOMPRESSED):
            raise ValueError
        signer = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), key.removeprefix(_KEY_PREFIX))
    except ValueError:
        raise _unauthenticated("the key is not a P-256 SubjectPublicKeyInfo with an uncompressed point") from None
    try:
        signer.verify(signed.signature, purpose.encode() + b"\0" + signed.payload, ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        raise _unauthenticated(f"the signature is not this key's for {purpose}") from None
    return hashlib.sha256(key).digest()[:16]


def _unauthenticated(reason: str) -> RefusalError:
    return RefusalError(StatusCode.UNAUTHENTICATED, reason)
