"""`pingless geoip`."""

import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import click
from platformdirs import user_data_path

from pingless.cli.lookup_options import geoip_option, maxmind_options
from pingless.cli.options import Location, common_options, format_option, option
from pingless.cli.output import visible, write
from pingless.cli.progress import working
from pingless.geoip import Lookup, Network, download
from pingless.geoip.files import KINDS
from pingless.geoip.providers import Copy, DbIp, MaxMind, Provider
from pingless.service.links import parse_public_url
from pingless.service.monitoring import logs


def _folder_url(text: str) -> str:
    parse_public_url(urlsplit(text)._replace(path="").geturl())
    return text


@click.group()
def geoip() -> None:
    """Fetch and try the files that name ISPs and hosting networks."""


@geoip.command()
@maxmind_options
@option(
    "--folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Where the files go (by default ~/.local/share/pingless-geoip).",
)
@option("--download-url", type=parse_public_url, metavar="URL", help="Your mirror of DB-IP's or MaxMind's server.")
@click.option(
    "--copy-from", type=_folder_url, metavar="URL", help="Copy a folder that this command keeps on another machine."
)
@click.option("--repeat", is_flag=True, help="Go on daily, and sooner after a failure, until Ctrl-C or SIGTERM.")
@common_options
def update(
    location: Location,
    account_id: str | None,
    licence_key: str | None,
    folder: Path | None,
    download_url: str | None,
    copy_from: str | None,
    repeat: bool,
) -> None:
    """Download an ASN and a country file, if there are newer ones.

    They are DB-IP's Lite files, which need no account. With a free account from
    https://www.maxmind.com/en/geolite2/signup they are GeoLite2. A server that was given the folder with --geoip loads
    new files by itself.
    """
    provider = _provider(account_id, licence_key, download_url, copy_from)
    folder = folder or user_data_path("pingless-geoip")
    if repeat:
        logs.configure("text")
        with suppress(KeyboardInterrupt):
            download.keep_updating(provider, folder, time.sleep)
        return
    for kind in KINDS:
        with working(f"Fetching {provider.name(kind)}"):
            done = download.update(provider, kind, folder)
        click.echo(visible(str(done)))
    click.echo(done.source.attribution, err=True)


def _provider(account_id: str | None, licence_key: str | None, origin: str | None, copy_from: str | None) -> Provider:
    if copy_from:
        return Copy(copy_from)
    if not account_id and not licence_key:
        return DbIp(origin or DbIp.origin)
    if not account_id or not licence_key:
        raise click.UsageError("give both --account-id and --licence-key for GeoLite2, or neither for DB-IP")
    url = urlsplit(origin or MaxMind.origin)
    if url.scheme != "https" and url.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise click.UsageError("the licence key is sent only over https")
    return MaxMind((account_id, licence_key), url.geturl())


@geoip.command("lookup")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True)
@geoip_option
@format_option
@common_options
def look_up(location: Location, addresses: tuple[str, ...], geoip: tuple[Path, ...], output_format: str) -> None:
    """Print what the files say about each address."""
    if not geoip:
        raise click.UsageError("give the files with --geoip")
    try:
        parsed = list(map(ip_address, addresses))
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    lookup = Lookup(geoip)
    rows = [(str(address), *lookup.network(address)) for address in parsed]
    write(output_format, ("address", *Network._fields), (), rows)
    if lookup.attribution:
        click.echo(lookup.attribution, err=True)
