"""A made-up certificate chain as long as Let's Encrypt's for an ECDSA key, which is what Caddy asks for."""

import os
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

# A public certificate also has policies, addresses for revocation and proofs of logging. Filler takes their place.
_LEAF_FILLER_BYTES, _INTERMEDIATE_FILLER_BYTES = 520, 260
# RFC 5612 reserves this number for examples.
_FILLER = x509.ObjectIdentifier("1.3.6.1.4.1.32473.1")


class Chain(NamedTuple):
    authority: Path
    certificates: Path
    key: Path
    sent_bytes: int


def write_chain(folder: Path, address: str) -> Chain:
    """A P-256 key for an IP address, under a P-384 intermediate, under an RSA root."""
    keys: dict[str, _Key] = {
        "root": rsa.generate_private_key(65537, 4096),
        "intermediate": ec.generate_private_key(ec.SECP384R1()),
        "server": ec.generate_private_key(ec.SECP256R1()),
    }

    def certificate(subject: str, issuer: str, purpose: x509.ExtensionType, filler_bytes: int) -> x509.Certificate:
        return (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN=Synthetic {subject}"))
            .issuer_name(x509.Name.from_rfc4514_string(f"CN=Synthetic {issuer}"))
            .public_key(keys[subject].public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.now(UTC) - timedelta(2))
            .not_valid_after(datetime.now(UTC) + timedelta(88))
            .add_extension(purpose, critical=True)
            .add_extension(x509.UnrecognizedExtension(_FILLER, os.urandom(filler_bytes)), critical=False)
            .sign(keys[issuer], hashes.SHA256())
        )

    is_authority = x509.BasicConstraints(ca=True, path_length=None)
    is_server = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    sent = [
        certificate("server", "intermediate", is_server, _LEAF_FILLER_BYTES),
        certificate("intermediate", "root", is_authority, _INTERMEDIATE_FILLER_BYTES),
    ]
    pem, der = serialization.Encoding.PEM, serialization.Encoding.DER
    sent_bytes = sum(len(each.public_bytes(der)) for each in sent)
    chain = Chain(folder / "authority.pem", folder / "chain.pem", folder / "chain.key", sent_bytes)
    chain.authority.write_bytes(certificate("root", "root", is_authority, 1).public_bytes(pem))
    chain.certificates.write_bytes(b"".join(each.public_bytes(pem) for each in sent))
    unlocked = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    chain.key.write_bytes(keys["server"].private_bytes(pem, *unlocked))
    return chain
