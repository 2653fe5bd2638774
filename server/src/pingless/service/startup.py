"""Brings a server up: its sockets, its database, its terms and its link."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pingless.deletion.ledger import locate
from pingless.errors import PinglessError
from pingless.geoip import Lookup
from pingless.record.addresses import is_this_machine
from pingless.service import server
from pingless.service.links import join_link
from pingless.service.startup_log import log_start
from pingless.service.transport.addresses import Address
from pingless.service.web.site import Links
from pingless.storage import invitations, public_suffixes
from pingless.storage.database import Database
from pingless.storage.simulations import holds_simulation
from pingless.storage.terms import adopt, current_terms
from pingless.terms import Terms, trial_terms


class Addresses(NamedTuple):
    """Where the server listens, where devices are told that it is, and where they get the app."""

    grpc: Address
    http: Address
    metrics: Address | None
    public_url: str | None
    public_host: str | None
    install_url: str | None
    apk: Path | None


class Waivers(NamedTuple):
    """Losses that the operator has accepted, and that would otherwise keep the server from starting."""

    shorter_retention: bool
    unnamed_isps: bool


def run(
    opening: AbstractContextManager[Database],
    settings: Terms | None,
    waivers: Waivers,
    addresses: Addresses,
    options: server.Options,
    announce: Callable[[str], None],
) -> None:
    """Serves until a signal, on `settings` or else the stored terms. `announce` gets the link once it is ready."""
    # A port that is taken is reported before a private database is started.
    with (
        addresses.grpc.listen() as grpc_socket,
        addresses.http.listen() as http_socket,
        addresses.metrics.listen() if addresses.metrics else nullcontext() as metrics_socket,
        opening as database,
    ):
        sockets = server.Sockets(grpc_socket, http_socket, metrics_socket)
        ports = {name: listener.getsockname()[1] for name, listener in sockets._asdict().items() if listener}
        scheme = "https" if options.certificate else "http"
        grpc_url, web_url = (
            addresses.public_url or f"{scheme}://{Address(addresses.public_host or address.host, ports[name])}"
            for name, address in (("grpc", addresses.grpc), ("http", addresses.http))
        )
        _check_source(database, options.shows_simulation)
        if not (waivers.unnamed_isps or options.shows_simulation):
            _check_lookup(settings or database.run(current_terms), grpc_url, options.lookup)
        with database.connect() as connection:
            public_suffixes.refresh(connection)
        terms = database.run(lambda connection: adopt(connection, settings or trial_terms(), waivers.shorter_retention))
        usable = {each.code for each in database.run(invitations.every) if each.state == "open"}
        code = next((code for code in terms.invitation_codes if code.lower() in usable), None)
        links = Links(grpc_url, web_url, addresses.install_url, addresses.apk)
        options = replace(options, ledger=locate(database, options.ledger), disk=options.disk.of(database))

        def ready() -> None:
            # Otherwise each full garbage collection would stall the calls while it walks every module's objects.
            gc.freeze()
            log_start(terms, settings is not None, ports, grpc_url, options)
            announce(join_link(grpc_url, web_url, code))

        asyncio.run(server.serve(terms, database, sockets, links, options, ready))


def _check_source(database: Database, shows_simulation: bool) -> None:
    is_simulation = database.run(holds_simulation)
    if is_simulation and not shows_simulation:
        raise PinglessError(
            "this study holds a simulation, which real devices must not join: give --data another folder, "
            "delete it with `pingless simulate --remove`, or add --simulation to serve only its pages and API"
        )
    if shows_simulation and not is_simulation:
        raise PinglessError("--simulation is for a study that `pingless simulate` has made, and this one holds none")


def _check_lookup(terms: Terms, grpc_url: str, lookup: Lookup) -> None:
    """Refuses a public study without an ASN file: a device's address is never stored, so no ISP can be named later."""
    is_public = not (terms.is_trial or terms.has_ended or is_this_machine(urlsplit(grpc_url).hostname or ""))
    if is_public and not any(source.kind == "asn" for source in lookup.sources):
        raise PinglessError(
            "without an ASN file, a public study loses the ISP of every Wi-Fi record for good: "
            "run `pingless geoip update` and give its folder with --geoip, or add --no-geoip to go without"
        )
