"""`pingless serve`."""

import logging
import os
import socket

import click

from pingless.addresses import Address, join_link, parse_public_url
from pingless.cli.options import Location, common_options, option


@click.command()
@option(
    "--grpc",
    type=Address.parse,
    default="127.0.0.1:50051",
    metavar="HOST:PORT",
    help="Where agents upload. Port 0 picks a free one.",
)
@option("--http", type=Address.parse, default="127.0.0.1:8000", metavar="HOST:PORT", help="Where HTTP is served.")
@option(
    "--public-url",
    type=parse_public_url,
    metavar="URL",
    help="The address of a proxy in front of both, to put in the link.",
)
@common_options
def serve(location: Location, grpc: Address, http: Address, public_url: str | None) -> None:
    """Run the study's server.

    Once it is ready, it prints the link with which devices join. Ctrl-C or SIGTERM stops it.
    """
    # gRPC reads these when it is imported. Its own log lines name callers' addresses.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    # The server reports an outage itself, more briefly.
    logging.getLogger("psycopg").setLevel(logging.ERROR)

    with grpc.listen() as grpc_socket, http.listen() as http_socket, location.open() as database:
        import asyncio

        from pingless import server
        from pingless.ingest.study import trial_study
        from pingless.storage import public_suffixes

        with database.connect() as connection:
            public_suffixes.refresh(connection)
        link = join_link(public_url or _url(grpc, grpc_socket), public_url or _url(http, http_socket))
        if not public_url and grpc.host in ("0.0.0.0", "::"):
            click.echo(f"Other devices need this machine's address in place of {grpc.host} in the link.", err=True)
        asyncio.run(
            server.serve(trial_study(), database, grpc_socket, http_socket, lambda: click.echo(f"Join: {link}"))
        )


def _url(address: Address, listener: socket.socket) -> str:
    return f"http://{Address(address.host, listener.getsockname()[1])}"
