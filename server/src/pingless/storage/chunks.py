"""The weeks into which TimescaleDB cuts the measurements. Each begins at midnight UTC."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from psycopg import sql

# A query for each one's `Chunk`, to which conditions can be added.
CHUNKS = """
    SELECT chunk_schema, chunk_name, range_start, range_end FROM timescaledb_information.chunks
    WHERE hypertable_schema = current_schema AND hypertable_name = 'measurements'
"""
# The driver can read times only in this style, and a server may be set to another.
ISO_TIMES = "SET datestyle = ISO"
DROP_CHUNK = "SELECT drop_chunks('measurements', newer_than => %s, older_than => %s)"


class Chunk(NamedTuple):
    schema: str
    name: str
    start: datetime
    end: datetime

    @property
    def table(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    @property
    def days(self) -> list[date]:
        return [self.start.astimezone(UTC).date() + timedelta(day) for day in range((self.end - self.start).days)]
