"""The server's certificate, for gRPC and HTTP alike, read again when it is renewed."""

import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import structlog
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from pingless.errors import PinglessError, first_line

_log = structlog.get_logger()


class _Loaded(NamedTuple):
    files: tuple[bytes, bytes]
    leaf: x509.Certificate
    contexts: dict[str, ssl.SSLContext]


class Certificate:
    def __init__(self, chain: Path, key: Path) -> None:
        self._chain = chain
        self._key = key
        self._loaded = self._load()

    @property
    def expires_at(self) -> datetime:
        return self._loaded.leaf.not_valid_after_utc

    def covers(self, host: str) -> bool:
        names = [
            str(name.value).lower()
            for extension in self._loaded.leaf.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        ]
        return host in names or f"*.{host.partition('.')[2]}" in names

    def refresh(self) -> None:
        """Reloads the certificate if its files have changed. The old pair stays in use until the new one is valid."""
        try:
            if self._read() != self._loaded.files:
                self._loaded = self._load()
                _log.info("The certificate was renewed", expires=self.expires_at.date())
        except PinglessError as error:
            _log.warning("The old certificate stays in use", error=str(error))
        if self.expires_at < datetime.now(UTC):
            _log.error("The certificate has expired, so agents refuse this server", expired=self.expires_at.date())

    def context(self, protocol: str) -> ssl.SSLContext:
        """A TLS context for `h2` or `http/1.1` that gives each connection the newest certificate."""

        def use_newest(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
            connection.context = self._loaded.contexts[protocol]

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.options |= ssl.OP_NO_RENEGOTIATION
        # Python's tickets last two hours, and a phone comes back after five. They would only cost it bytes.
        context.num_tickets = 0
        # This callback runs for every ClientHello, even one without a server name.
        context.sni_callback = use_newest
        return context

    def _read(self) -> tuple[bytes, bytes]:
        try:
            return self._chain.read_bytes(), self._key.read_bytes()
        except OSError as error:
            raise PinglessError(f"{error.filename}: {error.strerror}") from error

    def _load(self) -> _Loaded:
        files = self._read()
        try:
            leaf = x509.load_pem_x509_certificates(files[0])[0]
        except ValueError:
            raise PinglessError(f"{self._chain}: it is not a certificate in PEM form") from None
        try:
            key = load_pem_private_key(files[1], password=None).public_key()
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise PinglessError(f"{self._key}: it is not a private key in PEM form without a passphrase") from None
        if key != leaf.public_key():
            raise PinglessError(f"{self._key}: it is not the key of the first certificate in {self._chain}")
        if not isinstance(key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey):
            raise PinglessError(f"{self._key}: phones need an RSA or ECDSA key")
        contexts = {protocol: ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) for protocol in ("h2", "http/1.1")}
        try:
            for protocol, context in contexts.items():
                context.set_alpn_protocols([protocol])
                context.load_cert_chain(self._chain, self._key, password="")
        except OSError as error:
            raise PinglessError(f"{self._chain}: it cannot be used: {first_line(error)}") from error
        return _Loaded(files, leaf, contexts)
