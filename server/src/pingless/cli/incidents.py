"""`pingless incidents`."""

from datetime import datetime
from typing import Any

import click

from pingless.cli.notify_options import VARIABLE, notify_option
from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, visible, write
from pingless.cli.progress import working
from pingless.cli.study_options import period_options
from pingless.incidents import messages, store
from pingless.incidents.revising import STANDING, STATUSES
from pingless.query import provenance
from pingless.storage import lookup_sources

_BEHIND = "The newest data is not in this list. A running server adds it, and so does `pingless incidents refresh`."


class _ListingByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_listing = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if is_listing else args)


@click.group(cls=_ListingByDefault)
def incidents() -> None:
    """List the troubles that began at some hour, refresh them, and tell the team. By default, list them.

    A running server keeps them up to date and sends the notifications by itself.
    """


@incidents.command("list")
@click.option(
    "--status",
    type=click.Choice(STATUSES),
    multiple=True,
    default=STANDING,
    help="List only these. Repeatable.",
)
@period_options
@format_option
@common_options
def list_(
    location: Location, status: tuple[str, ...], since: datetime | None, until: datetime | None, output_format: str
) -> None:
    """Print the incidents, newest first.

    \b
    open       no end has been seen yet
    closed     later data shows that it has ended
    lapsed     no end was seen, and it can no longer be told from the usual
    retracted  late uploads or a deletion took the evidence away
    merged     it turned out to be part of another incident
    """
    if since and until and since > until:
        raise click.UsageError("--since is after --until")
    first, last = (day.date() if day else None for day in (since, until))
    with location.open() as database:
        rows = database.run(lambda connection: store.listed(connection, status, first, last))
        is_behind = database.run(store.is_behind)
        with database.connect() as connection:
            attributions = lookup_sources.attributions(connection) if rows else []
    if output_format == "table":
        _write_table(rows, is_behind)
    else:
        _write_data(rows, output_format)
    behind = [_BEHIND] * is_behind
    for note in provenance.notes({source for row in rows for source in row["sources"]}, [*attributions, *behind]):
        click.echo(visible(note), err=True)


@incidents.command()
@click.option(
    "--in-background", is_flag=True, help="As a server does: give way to another process, and check only recent weeks."
)
@common_options
def refresh(location: Location, in_background: bool) -> None:
    """Look for incidents in the weeks whose data has changed, and revise those that are known."""
    # It brings pandas and SciPy, which the other two can do without.
    from pingless.incidents.refresh import refresh

    with location.open() as database, working("Looking for incidents"):
        weeks = refresh(database, in_background=in_background)
    click.echo(f"Examined {counted(weeks, 'week')}.")


@incidents.command()
@click.option("--test", "is_test", is_flag=True, help="Send a test message to every destination instead.")
@notify_option
@common_options
def notify(location: Location, notify: tuple[str, ...], is_test: bool) -> None:
    """Send the notifications that are due."""
    from pingless.incidents import notifying

    if not notify:
        raise click.UsageError(f"name the destinations in {VARIABLE}, or in a file with --notify-file")
    with location.open() as database, working("Sending"):
        sent = (notifying.send_trial if is_test else notifying.notify)(database, notify)
    click.echo(f"Sent {counted(sent, 'message')}.")


def _write_table(rows: list[dict[str, Any]], is_behind: bool) -> None:
    lines = []
    for row in rows:
        finding = row["finding"] or {}
        status = f"merged into {row['merged_into']}" if row["merged_into"] else row["status"]
        times = [f"{row[name]:%Y-%m-%d %H:%M}" if row[name] else "-" for name in ("began", "ended")]
        size = finding and (f"+{finding['excess_ms']:,.0f} ms" if finding["rate"] is None else f"{finding['rate']:.1%}")
        what = [messages.subject(finding), finding.get("cause", "-")]
        lines.append([row["id"], status, *times, *what, size or None, finding.get("devices")])
    write("table", ["id", "status", "began_utc", "ended_utc", "what", "cause"], ["size", "devices"], lines)
    if not rows and not is_behind:
        click.echo("There are no incidents.")


def _write_data(rows: list[dict[str, Any]], output_format: str) -> None:
    from pingless.diagnosis import FIELDS

    others = [name for name in FIELDS if name not in store.SHOWN]
    lines = []
    for row in rows:
        own = {name: f"{v:%Y-%m-%dT%H:%M:%SZ}" if isinstance(v, datetime) else v for name, v in row.items()}
        fields = (row["finding"] or {}) | own | {"sources": provenance.named(row["sources"])}
        lines.append([fields.get(name) for name in (*store.SHOWN, *others)])
    write(output_format, store.SHOWN, others, lines)
