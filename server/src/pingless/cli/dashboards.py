"""`pingless dashboards`."""

import asyncio
from pathlib import Path

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.progress import working
from pingless.dashboards import superset
from pingless.dashboards.supervise import supervise
from pingless.installer.superset import install
from pingless.installer.systems import require_linux
from pingless.rollups.refresh import refresh
from pingless.service.links import parse_public_url
from pingless.service.monitoring import logs
from pingless.service.transport.addresses import Address


@click.command()
@click.option(
    "--http",
    type=Address.parse,
    default="127.0.0.1:8088",
    metavar="HOST:PORT",
    # PINGLESS_HTTP is `serve`'s address, and both often run from one environment.
    envvar="PINGLESS_DASHBOARDS_HTTP",
    show_envvar=True,
    help="Where to listen, without TLS. Port 0 picks a free one.",
)
@click.option(
    "--public-url",
    type=parse_public_url,
    metavar="URL",
    envvar="PINGLESS_DASHBOARDS_PUBLIC_URL",
    show_envvar=True,
    help="Where browsers reach a proxy in front of it. With https, the login's cookie is sent over nothing else.",
)
@option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where Superset keeps its users and their charts. By default, beside the private database.",
)
@click.option(
    "--install", "only_install", is_flag=True, help="Only install Superset, so that later runs need no network."
)
@common_options
def dashboards(
    location: Location, http: Address, state: Path | None, public_url: str | None, only_install: bool
) -> None:
    """Run Apache Superset on the study, with Pingless's dashboards.

    The first run installs it. Each run replaces the shipped dashboards and keeps your own. Ctrl-C or SIGTERM stops it.
    """
    require_linux("`pingless dashboards`", "run it on a Linux machine, and reach it through SSH")
    if only_install:
        install()
        return

    logs.configure("text")
    with (
        http.listen() as listener,
        location.open() as database,
        superset.running(database, listener, state or superset.default_folder(database), public_url) as running,
    ):
        with working("Rolling up the measurements") as progress:
            refresh(database, progress=progress)
        with working("Starting Superset (about a minute the first time)"):
            running.wait_until_ready()
        try:
            click.echo(f"Dashboards: {public_url or running.origin}/superset/dashboard/pingless-health/")
            click.echo(f"Log in as admin with the password {running.password or 'that you set'}")
            asyncio.run(supervise(database, running))
        except KeyboardInterrupt:
            pass
