"""Keeps a study's older measurements in Parquet files, where they cost less. docs/reference/archive.md is the guide."""

from pingless.archive.catalogue import (
    ARCHIVE_AFTER_DAYS,
    COUNT_ROWS,
    NEEDS_PURGING,
    File,
    default_url,
    files,
    has_files,
    note_leftovers,
    place,
    place_to_write,
    url,
)

__all__ = [
    "ARCHIVE_AFTER_DAYS",
    "COUNT_ROWS",
    "NEEDS_PURGING",
    "File",
    "default_url",
    "files",
    "has_files",
    "note_leftovers",
    "place",
    "place_to_write",
    "url",
]
