"""Recognises the folder of a private database."""

import os
from pathlib import Path

MARKER = "pingless.lock"
# Asks for PostgreSQL's data directory. Only a privileged role gets a row.
DATA_DIRECTORY = "SELECT setting FROM pg_settings WHERE name = 'data_directory'"


def folder_of(data_directory: Path) -> Path | None:
    """The folder whose private database has this data directory, if it is one."""
    return data_directory.parent.resolve() if os.access(data_directory.parent / MARKER, os.F_OK) else None
