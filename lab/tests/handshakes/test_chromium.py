"""Chromium brings GREASE, a GREASE Encrypted ClientHello, False Start, and a QUIC hello in scrambled pieces."""

import base64
import hashlib
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from programs.ports import ONLY_1_2, WILLING

from labnet.programs import built
from labnet.quic_server import QuicPort

MODERN, FALSE_START, QUIC = "chromium.far.example.com", "chromium.slow.example.com", "chromium.distant.example.com"


@pytest.fixture(scope="module")
def browsed(device, topology, views, quic_output, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chromium")
    key = x509.load_pem_x509_certificate((topology.folder / "server.pem").read_bytes()).public_key()
    pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    origins = [f"{MODERN}:{WILLING}", f"{FALSE_START}:{ONLY_1_2}", f"{QUIC}:{QuicPort.WEB}"]
    (folder / "page.html").write_text("".join(f'<img src="https://{origin}/">' for origin in origins))
    return device.run(
        *("env", f"HOME={folder}", built("tools/chromium"), f"--user-data-dir={folder}/profile"),
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync"),
        # Everything in the lab runs as its root, which Chromium's sandbox refuses.
        "--no-sandbox",
        f"--ignore-certificate-errors-spki-list={base64.b64encode(pin).decode()}",
        f"--origin-to-force-quic-on={origins[-1]}",
        f"--host-resolver-rules=MAP {QUIC} {topology['distant'].spare.ipv4}",
        *("--dump-dom", folder / "page.html"),
        options=["--dns", topology["distant"].server.ipv4],
    ).checked()


def first_handshake(browsed, kind, port):
    """A browser may open spare connections, and drop them."""
    records = [record for record in browsed.of_kind(kind) if record["port"] == port and "tls_handshake_ms" in record]
    assert records, browsed.records
    return records[0]


def test_tls_with_grease(browsed, views, topology):
    record, view = first_handshake(browsed, "tcp", WILLING), views(MODERN)[0]
    assert (view["version"], view["group"]) == ("TLSv1.3", "X25519MLKEM768")
    assert (record["tls_version"], record["tls_resumed"], record["encrypted_hello"]) == ("1.3", False, True)
    assert (record["domain"], record["domain_source"]) == (MODERN, "own_dns")
    assert topology["far"].rtt_ms <= record["tls_first_byte_ms"] <= record["tls_handshake_ms"]


def test_false_start_saves_a_round_trip(browsed, views, topology):
    record, view = first_handshake(browsed, "tcp", ONLY_1_2), views(FALSE_START)[0]
    assert (view["version"], view["reused"], view["alpn"]) == ("TLSv1.2", ".", "h2")
    assert (record["tls_version"], record["tls_resumed"], record["alpn"]) == ("1.2", False, "h2")
    assert topology["slow"].rtt_ms <= record["tls_handshake_ms"] < 2 * topology["slow"].rtt_ms


def test_quic_with_a_scrambled_hello(browsed, quic_output, topology):
    packets = [offsets for offsets in json.loads(quic_output.readline()) if offsets]
    offsets = [offset for packet in packets for offset in packet]
    assert len(packets) > 1
    assert offsets != sorted(offsets)
    record = first_handshake(browsed, "quic", QuicPort.WEB)
    assert (record["domain"], record["domain_source"], record["encrypted_hello"]) == (QUIC, "unverified_sni", True)
    assert (record["outcome"], record["quic_version"], record["alpn"], record["tls_resumed"]) == ("ok", 1, "h3", False)
    assert topology["distant"].rtt_ms <= record["rtt_ms"] <= record["tls_handshake_ms"]
