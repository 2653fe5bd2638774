"""`pingless maintain`."""

import asyncio
import functools
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pingless.archive import ARCHIVE_AFTER_DAYS
from pingless.cli.deleting import ledger_option
from pingless.cli.notify_options import notify_option
from pingless.cli.options import DAYS, Command, Location, common_options, log_format_option, option
from pingless.deletion.ledger import locate
from pingless.service import upkeep
from pingless.service.monitoring import logs
from pingless.service.upkeep import Maintenance


def maintenance_options(command: Command) -> Command:
    """Adds the flags of the upkeep. The command gets them as `maintenance`."""

    @option(
        "--backups",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Take a backup here every day, and delete each within the settings' backup_days. Best on another disk.",
    )
    @option("--archive", metavar="PLACE", help="Run `pingless archive --to PLACE` every hour.")
    @option(
        "--archive-older-than", type=DAYS, default=ARCHIVE_AFTER_DAYS, metavar="DAYS", help="With this --older-than."
    )
    @notify_option
    @functools.wraps(command)
    def maintained(
        backups: Path | None, archive: str | None, archive_older_than: int, notify: tuple[str, ...], **arguments: Any
    ) -> None:
        # A variable may be there for `maintain`, in an environment that it shares with the servers.
        source_of = click.get_current_context().get_parameter_source
        for flag in ("archive", "backups", "notify-file"):
            if arguments.get("no_maintenance") and source_of(flag.replace("-", "_")) == ParameterSource.COMMANDLINE:
                raise click.UsageError(f"with --no-maintenance, give --{flag} to `pingless maintain`")

        command(
            maintenance=Maintenance(archive, archive_older_than, backups and backups.expanduser(), notify), **arguments
        )

    return maintained


@click.command()
@ledger_option
@maintenance_options
@log_format_option
@common_options
def maintain(location: Location, ledger: Path | None, maintenance: Maintenance, log_format: str) -> None:
    """Do the upkeep for servers that run with --no-maintenance.

    That is the ledger, retention, rollups, incidents, backups and the archive. Ctrl-C or SIGTERM stops it.
    """
    logs.configure(log_format)
    with location.open(finishing=False) as database, suppress(KeyboardInterrupt):
        asyncio.run(upkeep.maintain(database, locate(database, ledger), maintenance))
