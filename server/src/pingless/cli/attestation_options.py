"""The flags that tell a server which app it attests."""

import functools
import re
from pathlib import Path
from typing import Any

import click
from cryptography import x509

from pingless.attestation.apk import apk_signers
from pingless.attestation.chains import GOOGLE_ROOTS, root_pin
from pingless.attestation.grading import DEFAULT_PACKAGE, Grader
from pingless.attestation.revocations import GOOGLE_LIST, Revocations
from pingless.cli.options import Command, option
from pingless.files import reading


def _signers(text: str) -> list[bytes]:
    digests = text.replace(":", "").replace(",", " ").split()
    if not digests or not all(re.fullmatch("[0-9a-fA-F]{64}", digest) for digest in digests):
        raise ValueError(f"{text!r} is not a certificate's SHA-256 fingerprint, which has 64 hexadecimal digits")
    return [bytes.fromhex(digest) for digest in digests]


def _root_pins(text: str) -> set[bytes]:
    try:
        return set(map(root_pin, x509.load_pem_x509_certificates(text.encode())))
    except ValueError:
        raise ValueError("it holds no certificate in PEM") from None


def attestation_options(command: Command) -> Command:
    """The command, which must have --apk, gets them all as `grader`."""

    @option("--app-package", default=DEFAULT_PACKAGE, metavar="NAME", help="The application id of the study's app.")
    @option(
        "--app-signer",
        type=_signers,
        multiple=True,
        metavar="SHA256",
        help="The fingerprint of the app's signing certificate, without which no phone is attested. May be repeated. "
        "Default: that of --apk.",
    )
    @option(
        "--revocations",
        default=GOOGLE_LIST,
        metavar="URL|FILE",
        help="Where the list of revoked attestation keys is refreshed from.",
    )
    @option(
        "--attestation-roots",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Trust these PEM certificates' keys for attestation, beside Google's.",
    )
    @functools.wraps(command)
    def grading(
        app_package: str,
        app_signer: tuple[list[bytes], ...],
        revocations: str,
        attestation_roots: Path | None,
        **arguments: Any,
    ) -> None:
        signers = frozenset(digest for digests in app_signer for digest in digests)
        if not signers and arguments["apk"]:
            signers = apk_signers(arguments["apk"])
        roots = GOOGLE_ROOTS | (reading.read(attestation_roots, _root_pins) if attestation_roots else set())
        command(grader=Grader(app_package, signers, roots, Revocations(revocations)), **arguments)

    return grading
