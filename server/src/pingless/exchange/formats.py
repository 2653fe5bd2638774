"""Tells a file's format from its name and its first bytes."""

import codecs
from pathlib import Path

import pyarrow as pa

_COMPRESSED = {".gz": b"\x1f\x8b", ".bz2": b"BZh91AY", ".zst": b"\x28\xb5\x2f\xfd", ".lz4": b"\x04\x22\x4d\x18"}
_FORMAT_OF = {".parquet": "parquet", ".pq": "parquet", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_HEAD_BYTES = 4096
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def format_of(path: Path, given: str | None) -> str:
    """Detects a file's format, unless it is given. For an unreadable kind, the `ValueError` says what to do."""
    suffix = (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()
    if given is None and suffix in _WORKBOOKS:
        raise ValueError("it is a workbook: save it as CSV")
    with pa.input_stream(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04"):
        raise ValueError("it is a ZIP archive or a workbook: unpack it, or save it as CSV")
    for ending, signature in _COMPRESSED.items():
        if head.startswith(signature):
            raise ValueError(f"it is compressed: unpack it, or end its name in {ending}")
    if given:
        return given
    named = _FORMAT_OF.get(suffix)
    if named == "parquet" or head.startswith(b"PAR1\x15"):
        return "parquet"
    # RIPE Atlas's downloads may be named .txt, and its daily dumps only .bz2.
    bare = b"".join(head.removeprefix(codecs.BOM_UTF8).split())
    if named == "json" or bare.startswith((b'{"', b'[{"')):
        return "agent" if b'"kind":' in bare and b'"prb_id":' not in bare else "atlas"
    return "csv"
