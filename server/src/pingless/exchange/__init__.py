"""Measurements in and out of a study, as files."""

from pingless.disclosure.public_tables import export_public
from pingless.exchange.exporting import export_file
from pingless.exchange.importing import Imported, import_file
from pingless.exchange.layout import Layout
from pingless.exchange.undoing import list_imports, undo_import
from pingless.storage.database import open_database

__all__ = [
    "Imported",
    "Layout",
    "export_file",
    "export_public",
    "import_file",
    "list_imports",
    "open_database",
    "undo_import",
]
