"""A stand-in for Google and a phone's maker, and a server that trusts them.

with attesting(folder, "--database-url", url, "--geoip", asn_file) as server:
    phone = Phone(server, address="192.0.2.7").enrol(platform="android")
    assert phone.attest(server.maker) == "attested"
    session = Session(id=1, network=NETWORK_TYPE_WIFI, **phone.identify())
"""

import hashlib
import json
import secrets
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from commands import serving
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

DESCRIPTION = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.1.17")
SIGNER = hashlib.sha256(b"the study's own certificate").digest()
# Any certificate with this serial number is on the server's list.
REVOKED = 0x0BAD


def der(tag, *contents):
    content = b"".join(contents)
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8 or 1)
    return bytes.fromhex(tag) + (length if len(content) < 128 else bytes([128 + len(length)]) + length) + content


def description(
    challenge, package="org.pingless", signer=SIGNER, level=1, locked=0xFF, boot_state=0, boot_by_hardware=True
):
    """Android's KeyDescription, with its root of trust and its application id."""
    packages = der("31", der("30", der("04", package.encode()), der("02", b"\1")))
    app = der("bf8545", der("04", der("30", packages, der("31", der("04", signer)))))
    states = der("01", bytes([locked])), der("0a", bytes([boot_state]))
    boot = der("bf8540", der("30", der("04", bytes(32)), *states, der("04", bytes(32))))
    purpose = der("a1", der("31", der("02", b"\2")))
    lists = (
        (der("30", app), der("30", purpose, boot)) if boot_by_hardware else (der("30", boot, app), der("30", purpose))
    )
    version = der("02", b"\x64") + der("0a", bytes([level]))
    return der("30", version, version, der("04", challenge), der("04"), *lists)


class Issuer(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    # From its own certificate to the root.
    chain: list

    def issue(self, name="CN=Key", described=None, serial=None, days=30):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(name)
        builder = x509.CertificateBuilder(
            self.chain[0].subject if self.chain else subject,
            subject,
            key.public_key(),
            serial or x509.random_serial_number(),
            now - timedelta(days=400),
            now + timedelta(days=days),
        )
        if described is not None:
            builder = builder.add_extension(x509.UnrecognizedExtension(DESCRIPTION, described), critical=False)
        return Issuer(key, [builder.sign(self.key or key, hashes.SHA256()), *self.chain])

    def attest(self, challenge, **facts):
        """As a phone that holds this attestation key does."""
        return self.issue(described=description(challenge, **facts)).encoded

    @property
    def encoded(self):
        return [certificate.public_bytes(Encoding.DER) for certificate in self.chain]


class Maker:
    """A root, with an authority for remotely provisioned keys and one for factory keys."""

    def __init__(self):
        self.root = Issuer(None, []).issue("CN=Synthetic test root")
        self.remote = self.root.issue("CN=Droid CA2").issue("CN=Droid CA3")
        self.factory = self.root.issue("2.5.4.5=0123456789abcdef")

    def attest(self, challenge, **facts):
        """As one more phone does, which has a key of its own."""
        return self.remote.issue(f"CN={secrets.token_hex(8)}").attest(challenge, **facts)


@contextmanager
def attesting(folder, *arguments, revocations=None, **options):
    """A server that trusts its `.maker`, and takes a `Phone` to be at the address that it was given."""
    maker, root, revoked = Maker(), folder / "root.pem", folder / "revoked.json"
    root.write_bytes(maker.root.chain[0].public_bytes(Encoding.PEM))
    revoked.write_text(json.dumps({"entries": {f"{REVOKED:x}": {"status": "REVOKED"}}}))
    flags = ("--attestation-roots", root, "--app-signer", SIGNER.hex(), "--revocations", revocations or revoked)
    with serving("--trusted-proxy", "127.0.0.1", *flags, *arguments, **options) as server:
        server.maker = maker
        yield server
