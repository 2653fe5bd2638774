"""Copies the public suffix list into the database, where the rule for parties reads it."""

from collections.abc import Iterator
from importlib import metadata, resources
from typing import Any

import psycopg

_PACKAGE = "publicsuffixlist"


def refresh(connection: psycopg.Connection[Any]) -> None:
    """Stores this release's list if it is newer than the stored one. Otherwise it only reads."""
    version = metadata.version(_PACKAGE)
    stored = connection.execute("SELECT version FROM public_suffix_version").fetchone()
    if stored and _numbers(stored[0]) >= _numbers(version):
        return
    with connection.transaction(), connection.cursor() as cursor:
        cursor.execute("LOCK public_suffix_version IN EXCLUSIVE MODE")
        cursor.execute("DELETE FROM public_suffixes; DELETE FROM public_suffix_version")
        with cursor.copy("COPY public_suffixes (rule, private) FROM STDIN") as copy:
            for row in dict(_rules()).items():
                copy.write_row(row)
        cursor.execute("INSERT INTO public_suffix_version VALUES (%s)", [version])
        cursor.execute("ANALYZE public_suffixes")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]


def _rules() -> Iterator[tuple[str, bool]]:
    """Yields each rule in Punycode, and whether it is private: run by a company rather than by a registry."""
    private = False
    for line in resources.files(_PACKAGE).joinpath("public_suffix_list.dat").read_text("utf-8").splitlines():
        private = private or "===BEGIN PRIVATE DOMAINS===" in line
        if line.strip() and not line.startswith("//"):
            # The list's labels are normalised already.
            labels = line.split()[0].split(".")
            yield ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels), private
