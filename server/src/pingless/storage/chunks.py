"""The chunks into which TimescaleDB cuts the measurements. Unless an operator changes that, each is a UTC week."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from psycopg import sql

# A query for each one's `Chunk`, to which conditions can be added.
CHUNKS = """
    SELECT chunk_schema, chunk_name, range_start, range_end FROM timescaledb_information.chunks
    WHERE hypertable_name = 'measurements'
      AND hypertable_schema = (
          SELECT nspname FROM pg_namespace JOIN pg_class ON relnamespace = pg_namespace.oid
          WHERE pg_class.oid = 'measurements'::regclass
      )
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
    def first_day(self) -> date:
        return self.start.astimezone(UTC).date()

    @property
    def last_day(self) -> date:
        return (self.end.astimezone(UTC) - timedelta.resolution).date()
