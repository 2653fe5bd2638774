"""`pingless publish`."""

from datetime import datetime

import click

from pingless.cli.options import Location, common_options
from pingless.cli.output import counted
from pingless.cli.progress import working
from pingless.disclosure import publications, publishing


@click.command()
@click.argument("months", nargs=-1, type=click.DateTime(["%Y-%m"]), metavar="[YYYY-MM]...")
@click.option(
    "--retract", is_flag=True, help="Take these months down. Publishing one again brings the same figures back."
)
@common_options
def publish(location: Location, months: tuple[datetime, ...], retract: bool) -> None:
    """Release UTC months' public tables, to the API and apps.

    They are those of `pingless export --public`, which shows them beforehand. A month is computed only once, so it
    is refused until 35 days after its end, when late uploads are in. Without a month, this lists what is published.
    """
    if retract and not months:
        raise click.UsageError("name the months to retract")

    with location.open() as database:
        for month in months:
            if retract:
                publishing.retract(database, month.date())
                click.echo(f"Retracted {month:%Y-%m}. Copies that were fetched remain.")
                continue
            with working(f"Computing {month:%Y-%m}"):
                rows, is_new = publishing.publish(database, month.date())
            click.echo(f"Published {month:%Y-%m}: {counted(rows, 'row')}{'' if is_new else ', as the first time'}.")
        if not months:
            published = [edition.month for edition in database.run(publications.editions)]
            click.echo(f"Published: {', '.join(published)}" if published else "Nothing is published. Name a month.")
