"""The entry point, where every failure becomes one line and a status."""

import atexit
import gc
import io
import os
import signal
import sys
from pkgutil import resolve_name

import click

from pingless.cli import version_option
from pingless.cli.output import visible
from pingless.errors import PinglessError
from pingless.installer.systems import refuse_windows

_INTERRUPTED = 130
# Each command's module and function in this package, and its line in `pingless --help`.
_SECTIONS = {
    "Run a study": {
        "serve": ("serve:serve", "Run the study's server."),
        "configure": ("configure:configure", "Write the settings of a public study that Compose runs."),
        "settings": ("settings:settings", "Write, check and apply a study's settings file."),
        "invitations": ("invitations:invitations", "List, add, limit and withdraw invitation codes."),
        "status": ("status:status", "Print the study's terms, devices, records and disk."),
        "geoip": ("geoip:geoip", "Fetch and try the files that name networks."),
        "setup": ("setup:setup", "Install the private database's programs now."),
        "maintain": ("maintain:maintain", "Do the upkeep for several servers."),
        "archive": ("archive:archive", "Move closed weeks into Parquet files."),
        "backup": ("backup:backup", "Copy the study into a file."),
        "restore": ("backup:restore", "Load a backup."),
    },
    "Delete records": {
        "devices": ("devices:devices", "List the devices."),
        "delete": ("devices:delete", "Delete devices for good, by name."),
        "withdraw": ("withdraw:withdraw", "Delete the device that has this withdrawal code."),
        "expire": ("expire:expire", "Delete what is past the study's retention."),
        "ledger": ("ledger:ledger", "Bring a ledger of withdrawals and the database into step."),
    },
    "Read the results": {
        "summary": ("summary:summary", "Print latency by app, ISP or any other group."),
        "diagnose": ("diagnose:diagnose", "Print what is slow, and whose fault it is."),
        "compare": ("compare:compare", "Compare two periods, ISPs or app versions."),
        "incidents": ("incidents:incidents", "List the troubles that began at some hour, and tell the team."),
        "dashboards": ("dashboards:dashboards", "Run Superset with Pingless's dashboards."),
        "rollup": ("rollup:rollup", "Bring the dashboards up to date now."),
        "notebooks": ("notebooks:notebooks", "Open the analysis notebooks."),
    },
    "Share the results": {
        "report": ("report:report", "Write a report for an ISP or an app's developer."),
        "publish": ("publish:publish", "Release a month, finding or incident to the public."),
        "export": ("exporting:export", "Write the measurements as CSV or Parquet."),
        "snapshot": ("snapshot:snapshot", "Freeze the data behind a paper."),
        "token": ("token:token", "Issue and revoke tokens for the API."),
    },
    "Add and correct data": {
        "import": ("importing:import_", "Load measurements from files."),
        "imports": ("importing:imports", "List the imported files, or undo one."),
        "simulate": ("simulate:simulate", "Store a synthetic study with planted faults."),
        "isps": ("isps:isps", "List, name, merge and split networks."),
        "cohorts": ("cohorts:cohorts", "List groups of devices that may be made up."),
        "set-aside": ("cohorts:set_aside", "Keep devices out of the results, without deleting them."),
        "parties": ("parties:parties", "Correct which domains are an app's own."),
        "trackers": ("trackers:trackers", "Give domains a category from tracker lists."),
    },
}
COMMANDS = {name: place for section in _SECTIONS.values() for name, (place, _) in section.items()}


class _LazyGroup(click.Group):
    """Imports only the command that is run, since all of them together take seconds."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Windows has no event loop that both psycopg and their subprocesses can use.
        if cmd_name in ("serve", "maintain"):
            refuse_windows(f"`pingless {cmd_name}`")
        if cmd_name in ("diagnose", "report", "rollup", "incidents"):
            _tune_for_arrays()
        return resolve_name(f"pingless.cli.{COMMANDS[cmd_name]}") if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), line) for name, (_, line) in section.items()])


def _tune_for_arrays() -> None:
    """Saves a tenth of the time of a command that computes on large arrays. Call it before NumPy is imported."""
    # The matrices are small, and idle BLAS threads spin on a core that other work needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would walk the libraries' objects again and again while they are imported, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@version_option
def pingless() -> None:
    """Collects and summarises the latency that real apps get on real networks."""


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
