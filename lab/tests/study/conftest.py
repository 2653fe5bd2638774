"""A real server and database for each module of tests."""

import json
import subprocess
from contextlib import contextmanager

import pytest
from pingless.storage.database import open_database
from psycopg.rows import dict_row
from wiretap import wiretap

from labnet.namespaces import DEVICE, background


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "data"


@pytest.fixture(scope="module")
def query(data):
    with open_database(data) as database, database.connect() as connection:
        connection.row_factory = dict_row
        yield lambda sql, *values: connection.execute(sql, values).fetchall()


@pytest.fixture(scope="module")
def log(data):
    """All that the module's servers have written to standard error."""
    return data.with_name("serve.log")


@pytest.fixture(scope="module")
def serve(pingless, data, query, log):
    """Starts a server on the database that `query` keeps running, and gives its link. Keywords are its settings."""

    @contextmanager
    def serving(*options, host="127.0.0.1", port=0, namespace=DEVICE, **settings):
        file = data.with_name("study.toml")
        settings = {"name": "Lab study", "consent_text": "The first text.", **settings}
        file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        addresses = ["--grpc", f"{host}:{port}", "--http", f"{host}:0"]
        command = namespace.command(pingless, "serve", "--data", data, "--settings", file, *addresses, *options)
        with log.open("a") as errors, background(command, stderr=errors) as server:
            link = next((line.split()[1] for line in server.stdout if line.startswith("Join: ")), None)
            assert link, log.read_text()
            yield link
            server.terminate()
            server.wait()

    return serving


def toml(value):
    return value.isoformat() if hasattr(value, "isoformat") else json.dumps(value)


@pytest.fixture(scope="module")
def link(serve):
    with serve() as link:
        yield link


@pytest.fixture
def tap(link):
    with wiretap(link) as tap:
        yield tap


@pytest.fixture(scope="module")
def operator(pingless, data):
    """Runs a `pingless` command on the module's database."""
    return lambda *arguments: subprocess.run([pingless, *arguments, "--data", data], check=True)
