import itertools
import os
from pathlib import Path

import psycopg
import pytest
from commands import serving
from playwright.sync_api import sync_playwright
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from services import object_store

from pingless.exchange import import_file
from pingless.simulation import Scenario, simulate
from pingless.storage import advisory
from pingless.storage.database import Database, open_database

_numbers = itertools.count()
# Or the S3 client would ask a cloud's metadata service for its region.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Or gRPC restarts its threads in a child that is about to become another program, such as Spark's, and may abort it.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """A real PostgreSQL with the tables, as --database-url takes it."""
    with open_database(tmp_path_factory.mktemp("data")) as database:
        yield database.shared_conninfo


@pytest.fixture
def db(url):
    """A connection to that database, emptied."""
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as connection:
        # In one step, or a running server would refill the tombstones from the old study's ledger.
        connection.execute(
            "TRUNCATE devices, withdrawals, measurements, party_corrections, network_corrections, tracker_domains "
            "CASCADE; UPDATE study_identity SET id = gen_random_uuid()"
        )
        connection.execute("TRUNCATE archive_files, archive_place, archive_leftovers, import_files CASCADE")
        connection.execute("TRUNCATE copied_weeks, changed_days, invitations CASCADE")
        connection.execute("TRUNCATE rollup_state, rollup_ranks, rollup_periods, rollup_choices, rollup_medians")
        connection.execute("TRUNCATE incidents, incident_weeks, incident_state; DELETE FROM lookup_sources")
        yield connection
        # A server would refuse to start on what is left of a simulation.
        connection.execute("DELETE FROM devices WHERE source = 'synthetic'")


@pytest.fixture
def database(db, url):
    return Database(url)


@pytest.fixture
def load(database, tmp_path):
    """Imports a file with that text into the emptied database."""

    def loaded(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return import_file(database, tmp_path / name, **options)

    return loaded


@pytest.fixture(scope="session")
def _template(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE migrated")
        with open_database(url=make_conninfo(url, dbname="migrated")):
            pass


@pytest.fixture
def new_study(new_database, _template):
    """The URL of a database of the test's own, with empty tables."""
    return new_database("TEMPLATE migrated")


@pytest.fixture
def new_database(db, url):
    """Makes a database without tables, and returns its URL."""

    def create(options=""):
        name = f"study_{next(_numbers)}"
        db.execute(f"CREATE DATABASE {name} {options}")
        return make_conninfo(url, dbname=name)

    return create


@pytest.fixture(scope="module")
def simulated(url, _template):
    """The URL of a module's own synthetic study, with one fault of each cause."""
    name = f"simulated é {next(_numbers)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f'CREATE DATABASE "{name}" TEMPLATE migrated')
    with open_database(url=make_conninfo(url, dbname=name)) as database:
        simulate(database, Scenario(devices=500, rows=50_000, days=35))
        return database.conninfo


@pytest.fixture(scope="module")
def browser():
    """A real Chromium that can reach nothing but loopback. While it is open, this thread cannot run asyncio."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=Path(__file__).parents[2] / "build/tools/chromium",
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        )


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The variables with which a client reaches a real S3 server on loopback, which has the bucket `study`."""
    with object_store(tmp_path_factory.mktemp("store")) as variables:
        yield variables


@pytest.fixture(scope="session")
def running_server(url):
    with psycopg.connect(url, autocommit=True) as connection:
        # Or the server would look for incidents in each test's rows, while the next test empties the tables.
        advisory.lock(connection, advisory.INCIDENTS, wait=True)
        with serving("--database-url", url) as server:
            yield server


@pytest.fixture
def server(running_server, db):
    return running_server
