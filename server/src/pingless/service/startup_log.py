"""What a server says when it is ready: which study it runs, and what would keep volunteers out or expose them."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import structlog

from pingless.service.server import Options
from pingless.terms import Terms

_log = structlog.get_logger()


def log_start(terms: Terms, from_file: bool, ports: Mapping[str, int], grpc_url: str, options: Options) -> None:
    _log.info(
        "Serving",
        terms=terms.name,
        settings="none" if terms.is_trial else "from the file" if from_file else "from the database",
        consent_version=terms.consent_version,
        retention_days=terms.retention_days,
        **{f"{name}_port": port for name, port in ports.items()},
    )
    url = urlsplit(grpc_url)
    host = url.hostname or ""
    if terms.has_ended:
        _log.warning("The study has ended, so devices can only leave", end_date=terms.end_date)
    if options.lookup.missing:
        _log.warning(options.lookup.missing)
    lack = "list attestation under facts" if "attestation" not in terms.facts else "give --app-signer or --apk"
    if not (terms.is_trial or (options.grader.signers and "attestation" in terms.facts)):
        _log.warning(f"No phone can be attested, so those that share an address count as one: {lack}")
    if host in ("0.0.0.0", "::"):
        _log.warning("Other devices need this machine's address in the link: give it with --public-host")
    elif options.certificate and url.port == ports["grpc"] and not options.certificate.covers(host):
        _log.warning("The certificate is not for the link's host, so agents will refuse it: see --public-host")
    if url.scheme == "http" and not terms.is_trial:
        _log.warning("The link has no TLS, so networks on the way can read uploads: see --tls-cert and --public-url")
    if options.proxies.is_in_front and not options.proxies.trusted:
        _log.warning(
            "Devices will have no ISP, share one address's rates and count only if attested: "
            "name the proxy with --trusted-proxy"
        )
    if options.disk.place is None and not terms.is_trial:
        _log.warning("The database's disk is unknown, so uploads may fill it: give --database-disk")
