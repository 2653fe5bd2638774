"""Writes a month's public tables as a Frictionless data package, which a paper can cite."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa

from pingless.disclosure.dictionary import COLUMNS, TABLES, columns_of
from pingless.disclosure.licences import LICENCES
from pingless.disclosure.public_tables import arrow_schema
from pingless.disclosure.publications import Row
from pingless.files.tables import write_as
from pingless.query import provenance
from pingless.terms import Terms

_FORMATS = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_README = Path(__file__).with_name("package-readme.md.jinja")


@dataclass(frozen=True)
class Release:
    month: str
    published_at: datetime
    terms: Terms
    # One of `LICENCES`.
    licence: str
    # The study's public address, if it is known.
    origin: str | None
    credit: str | None
    rows: Sequence[Row]
    # False for a month that an earlier release computed, with medians alone.
    has_further: bool

    @property
    def sources(self) -> list[str]:
        return sorted({row["source"] for row in self.rows})

    @property
    def title(self) -> str:
        return f"{self.terms.name}: latency in {self.month}{' (synthetic data)' * ('synthetic' in self.sources)}"

    @property
    def author(self) -> str:
        return self.terms.institution or self.terms.name

    @property
    def day(self) -> str:
        return f"{self.published_at.astimezone(UTC):%Y-%m-%d}"

    @property
    def address(self) -> str | None:
        return self.origin and f"{self.origin}/results/{self.month}"

    @property
    def notes(self) -> list[str]:
        return provenance.notes(self.sources, filter(None, [self.credit]))

    @property
    def citation(self) -> str:
        words = f"{self.author} ({self.day[:4]}). {self.title} [Data set]. Measured with Pingless. {self.licence}."
        return " ".join(filter(None, [words, self.address]))


def files_of(release: Release) -> dict[str, bytes]:
    """Each file by its name, and last a ZIP file of them all."""
    files, resources = {}, []
    for table in TABLES:
        if rows := [row | {"month": release.month} for row in release.rows if row["table"] == table]:
            columns = columns_of(table, has_further=release.has_further)
            data = pa.Table.from_pylist(rows, arrow_schema(columns))
            for ending in _FORMATS:
                write_as(path := Path(f"{table}.{ending}"), written := io.BytesIO(), data.schema, data.to_batches())
                files[path.name] = written.getvalue()
                resources.append(_resource(table, ending, files[path.name], columns))
    files["datapackage.json"] = _json(_descriptor(release, resources))
    # JSON is YAML too, and needs no care with the study's name.
    files["CITATION.cff"] = _json(_citation_file(release))
    files["README.md"] = _readme(release, resources)
    files["SHA256SUMS"] = "".join(f"{sha256(content)}  {name}\n" for name, content in files.items()).encode()
    return files | {f"{_name(release)}.zip": _zipped(files)}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _name(release: Release) -> str:
    return f"pingless-{release.month}"


def _resource(table: str, ending: str, content: bytes, columns: Sequence[str]) -> dict[str, Any]:
    file = {
        "name": f"{table}-{ending}",
        "title": TABLES[table].title,
        "path": f"{table}.{ending}",
        "format": ending,
        "mediatype": _FORMATS[ending],
        "bytes": len(content),
        "hash": f"sha256:{sha256(content)}",
    }
    if ending == "parquet":
        # Frictionless checks a Parquet file's size and checksum only if it does not take it for a table.
        return file | {"type": "file", "description": f"The rows and columns of {table}.csv."}
    fields = [{"name": name, "type": COLUMNS[name].type, "description": COLUMNS[name].meaning} for name in columns]
    # Without the dialect, a reader would guess one from the names in the first rows.
    dialect = {"delimiter": ",", "doubleQuote": True}
    return file | {"type": "table", "encoding": "utf-8", "dialect": dialect, "schema": {"fields": fields}}


def _descriptor(release: Release, resources: list[dict[str, Any]]) -> dict[str, Any]:
    about = "How long apps waited for the network, over groups of at least five devices."
    return {
        "name": _name(release),
        "title": release.title,
        "description": " ".join([about, *release.notes]),
        "version": release.month,
        "created": f"{release.published_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "homepage": release.address,
        "licenses": [{"name": release.licence, **LICENCES[release.licence]._asdict()}],
        "contributors": [{"title": release.author, "role": "author"}],
        "sources": [{"title": release.credit}] if release.credit else None,
        "citation": release.citation,
        "resources": resources,
    }


def _citation_file(release: Release) -> dict[str, Any]:
    return {
        "cff-version": "1.2.0",
        "message": "If you use these figures, please cite them.",
        "type": "dataset",
        "title": release.title,
        "authors": [{"name": release.author}],
        "version": release.month,
        "date-released": release.day,
        "license": release.licence,
        "url": release.address,
    }


def _readme(release: Release, resources: list[dict[str, Any]]) -> bytes:
    used = {name for table in TABLES for name in columns_of(table, has_further=release.has_further)}
    template = jinja2.Template(_README.read_text("utf-8"), trim_blocks=True, undefined=jinja2.StrictUndefined)
    columns = {name: column for name, column in COLUMNS.items() if name in used}
    text: str = template.render(
        release=release, licence=LICENCES[release.licence], resources=resources, columns=columns
    )
    return text.encode()


def _json(fields: Mapping[str, object]) -> bytes:
    known = {name: value for name, value in fields.items() if value is not None}
    return f"{json.dumps(known, ensure_ascii=False, indent=2)}\n".encode()


def _zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(written := io.BytesIO(), "w") as zipped:
        for name, content in files.items():
            # Its time is a fixed one, so the same files always give the same bytes.
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            zipped.writestr(member, content, zipfile.ZIP_DEFLATED)
    return written.getvalue()
