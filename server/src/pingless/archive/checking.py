"""Checks the archive's files against the database's list of them."""

from typing import NamedTuple

from pingless.archive import catalogue
from pingless.archive.writing import only_writer
from pingless.errors import PinglessError
from pingless.storage.database import Database


class Checked(NamedTuple):
    place: str
    files: int
    # A sentence for each file that is missing, damaged or unknown, or still holds deleted rows.
    problems: list[str]


def check(database: Database) -> Checked:
    """Reads every file of the archive, and reports the problems found."""
    with only_writer(database) as connection:
        place, files = catalogue.place(connection), catalogue.files(connection)
        problems = []
        for file in files:
            try:
                file.read(place)
            except PinglessError as error:
                problems.append(str(error))
        leftovers = {path for (path,) in connection.execute("SELECT path FROM archive_leftovers")}
        unlisted = set(place.names()) - {catalogue.MARKER, *(file.path for file in files)}
    unpurged = {file.path for file in files if file.deleted} | (unlisted & leftovers)
    unknown = unlisted - leftovers
    problems += [f"{name} still holds deleted rows: run `pingless archive --purge`" for name in unpurged]
    problems += [f"{name} is no part of the study, so withdrawal and retention do not reach it" for name in unknown]
    return Checked(place.url, len(files), sorted(problems))
