"""Reads what a phone says of a key in its certificate: Android's KeyDescription."""

from typing import NamedTuple

from cryptography.hazmat import asn1

# The tags [704] and [709], as DER spells them.
_ROOT_OF_TRUST, _APPLICATION_ID = bytes.fromhex("bf8540"), bytes.fromhex("bf8545")
# The security levels TrustedEnvironment and StrongBox.
_IN_HARDWARE = (b"\x01", b"\x02")
_VERIFIED = b"\x00"


class Description(NamedTuple):
    challenge: bytes
    is_in_hardware: bool
    # Whether the boot loader is locked, and started a system that the phone's maker signed.
    is_boot_verified: bool
    # Android vouches for these two, and not the hardware, so they mean something only after a verified boot.
    packages: frozenset[str]
    # The SHA-256 hashes of the app's signing certificates.
    signers: frozenset[bytes]


@asn1.sequence
class _KeyDescription:
    attestation_version: int
    attestation_security_level: asn1.TLV
    key_store_version: int
    key_store_security_level: asn1.TLV
    challenge: bytes
    unique_id: bytes
    # Each release adds tags, and some phones put them out of order.
    software_enforced: list[asn1.TLV]
    hardware_enforced: list[asn1.TLV]


@asn1.sequence
class _RootOfTrust:
    boot_key: bytes
    # Some phones write true as 1, which DER forbids.
    is_locked: asn1.TLV
    boot_state: asn1.TLV
    boot_hash: bytes | None


@asn1.sequence
class _Package:
    name: bytes
    version: int


@asn1.sequence
class _ApplicationId:
    packages: asn1.SetOf[_Package]
    signers: asn1.SetOf[bytes]


def read_description(encoded: bytes) -> Description:
    """Raises `ValueError` if it is malformed."""
    key = asn1.decode_der(_KeyDescription, encoded)
    levels = key.attestation_security_level, key.key_store_security_level
    boot, app = _tagged(key.hardware_enforced, _ROOT_OF_TRUST), _tagged(key.software_enforced, _APPLICATION_ID)
    root = asn1.decode_der(_RootOfTrust, boot) if boot else None
    owner = asn1.decode_der(_ApplicationId, asn1.decode_der(bytes, app)) if app else None
    return Description(
        challenge=key.challenge,
        is_in_hardware=all(bytes(level.data) in _IN_HARDWARE for level in levels),
        is_boot_verified=bool(root and any(root.is_locked.data) and bytes(root.boot_state.data) == _VERIFIED),
        packages=frozenset(each.name.decode() for each in owner.packages.as_list()) if owner else frozenset(),
        signers=frozenset(owner.signers.as_list()) if owner else frozenset(),
    )


def _tagged(entries: list[asn1.TLV], tag: bytes) -> bytes | None:
    found = [bytes(entry.data) for entry in entries if entry.tag_bytes == tag]
    if len(found) > 1:
        raise ValueError("a tag is repeated")
    return found[0] if found else None
