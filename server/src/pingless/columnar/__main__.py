"""Brings the copies up to date. A server runs this in a process of its own."""

import os
import sys

from pingless.columnar.copying import refresh
from pingless.errors import PinglessError
from pingless.storage.database import Database

try:
    refresh(Database(os.environ["PINGLESS_DATABASE_URL"]))
except PinglessError as error:
    sys.exit(f"pingless: {error}")
