"""Walks an attestation's certificates up to a pinned root key.

A path builder will not do: some makers' authorities lack the CA flag, and factory keys outlive their certificates.
"""

import hashlib
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from pingless.attestation.description import Description, read_description

# The SHA-256 hashes of the keys at https://android.googleapis.com/attestation/root. Google issues new certificates for
# the same keys, and phones keep the expired ones, so the keys are what is pinned.
GOOGLE_ROOTS = frozenset(
    bytes.fromhex(digest)
    for digest in (
        "feb2ea7551ee316ed4bb443c8293b884dbfdea40b603ee3e4f4a897e4580fbae",  # RSA, f92009e853b6b045
        "3ee44512a1af2beb39c889490c60ea3f82e43f5d5a5532f5ab9419f676cd07ec",  # P-384, Key Attestation CA1
    )
)

_DESCRIPTION = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.1.17")
# The authority under the root has a serial number in its name if it certifies factory keys.
_FACTORY_LENGTH, _REMOTE_LENGTH = 4, 5
_MALFORMED = (ValueError, TypeError, x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)


class InvalidChainError(Exception):
    pass


class UnknownRootError(Exception):
    pass


class Chain(NamedTuple):
    description: Description
    # The public key with which the phone signed the description.
    attestation_key: bytes
    is_factory_key: bool
    serial_numbers: list[int]


def root_pin(certificate: x509.Certificate) -> bytes:
    return hashlib.sha256(_key(certificate)).digest()


def read_chain(encoded: Sequence[bytes], roots: Collection[bytes], now: datetime) -> Chain:
    """Verifies DER certificates, from the key's own to the root. No error quotes them."""
    if not 1 <= len(encoded) <= _REMOTE_LENGTH:
        raise InvalidChainError
    try:
        return _verified([x509.load_der_x509_certificate(each) for each in encoded], roots, now)
    except (*_MALFORMED, x509.ExtensionNotFound, InvalidSignature, UnsupportedAlgorithm):
        raise InvalidChainError from None


def _verified(chain: list[x509.Certificate], roots: Collection[bytes], now: datetime) -> Chain:
    if root_pin(chain[-1]) not in roots:
        raise UnknownRootError
    if len(chain) < _FACTORY_LENGTH:
        raise InvalidChainError
    # From the root down, so that only a key which is vouched for is ever computed with.
    for issuer, certificate in pairwise(reversed(chain)):
        certificate.verify_directly_issued_by(issuer)
    leaf, *authorities, _ = chain
    is_factory = bool(authorities[-1].subject.get_attributes_for_oid(x509.NameOID.SERIAL_NUMBER))
    # Any app can sign with its attested key, and whoever has a leaked key can put new ones under it.
    is_extended = any(each.oid == _DESCRIPTION for authority in authorities for each in authority.extensions)
    if is_extended or len(chain) != (_FACTORY_LENGTH if is_factory else _REMOTE_LENGTH):
        raise InvalidChainError
    # The phone dates the leaf by its own clock, and a factory key cannot be renewed.
    if not is_factory and not all(each.not_valid_before_utc <= now <= each.not_valid_after_utc for each in authorities):
        raise InvalidChainError
    description = read_description(leaf.extensions.get_extension_for_oid(_DESCRIPTION).value.public_bytes())
    return Chain(description, _key(authorities[0]), is_factory, [each.serial_number for each in authorities])


def _key(certificate: x509.Certificate) -> bytes:
    return certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
