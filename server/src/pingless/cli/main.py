"""The entry point, where every failure becomes one line and a status."""

import io
import signal
import sys

import click

from pingless.cli.archive import archive
from pingless.cli.backup import backup, restore
from pingless.cli.configure import configure
from pingless.cli.dashboards import dashboards
from pingless.cli.devices import delete, devices
from pingless.cli.diagnose import diagnose
from pingless.cli.expire import expire
from pingless.cli.exporting import export
from pingless.cli.geoip import geoip
from pingless.cli.importing import import_, imports
from pingless.cli.isps import isps
from pingless.cli.ledger import ledger
from pingless.cli.maintain import maintain
from pingless.cli.notebooks import notebooks
from pingless.cli.options import version_option
from pingless.cli.output import visible
from pingless.cli.parties import parties
from pingless.cli.publish import publish
from pingless.cli.report import report
from pingless.cli.rollup import rollup
from pingless.cli.serve import serve
from pingless.cli.settings import settings
from pingless.cli.setup import setup
from pingless.cli.simulate import simulate
from pingless.cli.snapshot import snapshot
from pingless.cli.status import status
from pingless.cli.summary import summary
from pingless.cli.token import token
from pingless.cli.trackers import trackers
from pingless.cli.withdraw import withdraw
from pingless.errors import PinglessError
from pingless.systems import refuse_windows

_INTERRUPTED = 130


@click.group(
    commands=[
        archive,
        backup,
        configure,
        dashboards,
        delete,
        devices,
        diagnose,
        expire,
        export,
        geoip,
        import_,
        imports,
        isps,
        ledger,
        maintain,
        notebooks,
        parties,
        publish,
        report,
        restore,
        rollup,
        serve,
        settings,
        setup,
        simulate,
        snapshot,
        status,
        summary,
        token,
        trackers,
        withdraw,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@version_option
@click.pass_context
def pingless(context: click.Context) -> None:
    """Collects and summarises the latency that real apps get on real networks."""
    # Windows has no event loop that both psycopg and their subprocesses can use.
    if context.invoked_subcommand in ("serve", "maintain"):
        refuse_windows(f"`pingless {context.invoked_subcommand}`")


def main() -> None:
    # A name may have characters that the locale lacks. Windows would write a redirected table in a code page.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    # Unwinding cancels a running query and stops a private database.
    for number in (signal.SIGTERM,) if sys.platform == "win32" else (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(pingless.main(prog_name="pingless", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", _INTERRUPTED)
    except PinglessError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(cause: str, exit_status: int) -> None:
    click.echo(f"pingless: {visible(' '.join(cause.splitlines()))}", err=True)
    sys.exit(exit_status)
