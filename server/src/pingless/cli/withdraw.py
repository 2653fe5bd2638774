"""`pingless withdraw`."""

from pathlib import Path

import click

from pingless.cli.deleting import finish, ledger_option
from pingless.cli.options import Location, common_options
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.deletion import finishing, withdrawal


@click.command()
@click.argument("code", nargs=-1, required=True, metavar="CODE")
@ledger_option
@common_options
def withdraw(location: Location, code: tuple[str, ...], ledger: Path | None) -> None:
    """Delete the device that was given this withdrawal code.

    Case, hyphens and spaces in CODE do not matter. No row of the device stays but a hash of its key. If this
    is interrupted, run it again.
    """
    code_hash = withdrawal.hash_code(" ".join(code))
    with location.open(finishing=False) as database:
        with working("Deleting"):
            deleted = finishing.delete_by_code(database, code_hash, ledger)
        finish(database, ledger)
        if deleted.devices:
            click.echo(f"Deleted the device and its {counted(deleted.measurements, 'measurement')}.")
        else:
            click.echo("Finished deleting the device, which an earlier try had begun.")
        database.run(lambda connection: withdrawal.forget_code(connection, code_hash))
