"""`pingless serve`."""

import re
from ipaddress import ip_network
from pathlib import Path

import click

from pingless.attestation.grading import Grader
from pingless.cli.attestation_options import attestation_options
from pingless.cli.deleting import ledger_option
from pingless.cli.disk_options import disk_options
from pingless.cli.lookup_options import geoip_option
from pingless.cli.maintain import maintenance_options
from pingless.cli.options import Location, common_options, log_format_option, option
from pingless.geoip import Lookup
from pingless.service import server, startup
from pingless.service.links import parse_public_url
from pingless.service.monitoring import logs
from pingless.service.transport.addresses import Address
from pingless.service.transport.callers import IpNetwork, Proxies
from pingless.service.transport.rates import DEFAULT_RATES, Rate, parse_rate
from pingless.service.transport.tls import Certificate
from pingless.service.upkeep import Maintenance
from pingless.storage.disk import Disk
from pingless.terms.settings import read_settings


def _proxies(text: str) -> list[IpNetwork]:
    """Reads proxies' addresses. A variable may hold several, with commas or spaces between them."""
    networks = [ip_network(part, strict=False) for part in text.replace(",", " ").split()]
    if any(network.prefixlen == 0 for network in networks):
        raise ValueError(f"{text!r} would let every caller choose its own address: name the proxy's")
    return networks


def _host(text: str) -> str:
    try:
        return Address.parse(f"{text}:1").host
    except ValueError:
        raise ValueError(f"{text!r} is not a host's name without a scheme or port, such as study.example.org") from None


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text):
        raise ValueError(f"{text!r} is not an address that begins with https://")
    return text


def _rates(text: str) -> dict[str, Rate | None]:
    return dict(map(parse_rate, text.replace(",", " ").split()))


@click.command()
@option(
    "--settings",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The study's settings (see `pingless settings`). Without it: the ones in the database, or a trial.",
)
@click.option("--shorten-retention", is_flag=True, help="Accept settings whose shorter retention deletes records.")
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
    help="Where devices reach a proxy in front of both, to put in the link.",
)
@option("--public-host", type=_host, metavar="NAME", help="Without a proxy: this machine's name, to put in the link.")
@option("--tls-cert", type=click.Path(path_type=Path), metavar="FILE", help="Serve both over TLS with this PEM chain.")
@option("--tls-key", type=click.Path(path_type=Path), metavar="FILE", help="Its key. Both are read again when renewed.")
@option(
    "--trusted-proxy",
    type=_proxies,
    multiple=True,
    metavar="ADDRESS[/BITS]",
    help="Believe X-Forwarded-For from this proxy. May be repeated.",
)
@option(
    "--install-url", type=_web_address, metavar="URL", help="Where the page's Install button leads, such as to Play."
)
@option(
    "--apk",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Or else hand out this file, from `make apk`.",
)
@attestation_options
@geoip_option
@option("--no-geoip", is_flag=True, help="Run a public study without an ASN file. Its Wi-Fi records never get an ISP.")
@click.option("--simulation", is_flag=True, help="Serve the pages and API of a simulation. Nobody can join.")
@disk_options
@ledger_option
@option(
    "--rate",
    type=_rates,
    multiple=True,
    metavar="NAME=COUNT/PERIOD",
    help="Change a limit, as in enrol=100/hour, device-bytes=50MB/day or enrol=off. May be repeated. "
    f"Names: {', '.join(DEFAULT_RATES)}.",
)
@option("--metrics", type=Address.parse, metavar="HOST:PORT", help="Serve Prometheus metrics here, at /metrics.")
@maintenance_options
@option(
    "--no-maintenance",
    is_flag=True,
    help="Leave retention, rollups, incidents and all other upkeep to `pingless maintain`.",
)
@log_format_option
@common_options
def serve(
    location: Location,
    grpc: Address,
    http: Address,
    public_url: str | None,
    *,
    settings: Path | None,
    shorten_retention: bool,
    public_host: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    trusted_proxy: tuple[list[IpNetwork], ...],
    install_url: str | None,
    apk: Path | None,
    grader: Grader,
    geoip: tuple[Path, ...],
    no_geoip: bool,
    simulation: bool,
    database_disk: Path | int | None,
    disk_reserve: int | None,
    ledger: Path | None,
    rate: tuple[dict[str, Rate | None], ...],
    metrics: Address | None,
    maintenance: Maintenance,
    no_maintenance: bool,
    log_format: str,
) -> None:
    """Run the study's server.

    Once it is ready, it prints the link with which devices join. Ctrl-C or SIGTERM stops it.
    """
    if bool(tls_cert) != bool(tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together")
    if public_url and public_host:
        raise click.UsageError("give --public-url for a proxy or --public-host without one, not both")

    logs.configure(log_format)
    terms = read_settings(settings) if settings else None
    # An https link without a certificate here means that a proxy ends the TLS.
    is_behind_proxy = bool(public_url and public_url.startswith("https:") and not tls_cert)
    options = server.Options(
        certificate=Certificate(tls_cert, tls_key) if tls_cert and tls_key else None,
        lookup=Lookup(geoip),
        grader=grader,
        proxies=Proxies([network for networks in trusted_proxy for network in networks], is_behind_proxy),
        disk=Disk(database_disk, disk_reserve),
        shows_simulation=simulation,
        rates={name: limit for rates in rate for name, limit in rates.items()},
        ledger=ledger,
        maintenance=None if no_maintenance else maintenance,
    )
    addresses = startup.Addresses(grpc, http, metrics, public_url, public_host, install_url, apk)
    waivers = startup.Waivers(shorten_retention, no_geoip)
    # An interrupted deletion could take long to finish, so the server's upkeep does it in the background.
    opening = location.open(finishing=False)
    startup.run(opening, terms, waivers, addresses, options, lambda link: click.echo(f"Join: {link}"))
