"""`pingless publish`."""

import textwrap
from datetime import datetime
from typing import Any

import click

from pingless.cli.options import Location, common_options, option
from pingless.cli.output import counted, visible
from pingless.cli.progress import working
from pingless.cli.study_options import period_options
from pingless.disclosure import notices, publications
from pingless.disclosure.licences import LICENCES, USUAL_LICENCE
from pingless.errors import PinglessError
from pingless.incidents import messages
from pingless.query import provenance
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.record.names import quote
from pingless.service.links import parse_public_url
from pingless.storage.database import Database


@click.command()
@click.argument("months", nargs=-1, type=click.DateTime(["%Y-%m"]), metavar="[YYYY-MM]...")
@option(
    "--licence", type=click.Choice(list(LICENCES)), default=USUAL_LICENCE, help="The licence of a month's data package."
)
@option("--public-url", type=parse_public_url, metavar="URL", help="The study's address, for a month's citation.")
@click.option("--findings", is_flag=True, help="Print the findings as the public would read them, with their ids.")
@click.option("--finding", metavar="ID", help="Publish this one of them.")
@click.option(
    "--incident", metavar="ID", help="Publish this one of `pingless incidents`. Repeat that once it has ended."
)
@period_options
@click.option("--dry-run", is_flag=True, help="Only print the finding or incident, as the public would read it.")
@click.option("--retract", is_flag=True, help="Take it down. Publishing a month again brings the same figures back.")
@common_options
def publish(
    location: Location,
    months: tuple[datetime, ...],
    licence: str,
    public_url: str | None,
    findings: bool,
    finding: str | None,
    incident: str | None,
    since: datetime | None,
    until: datetime | None,
    dry_run: bool,
    retract: bool,
) -> None:
    """Release UTC months, a finding or an incident on the study's results site. With none, list what is published.

    A month's tables also go to the API and the apps. `pingless export --public` shows them beforehand. A month is
    computed only once, so it is refused until 35 days after its end, when late uploads are in.

    --since and --until choose the days that are diagnosed for --findings and --finding.
    """
    reference = f"finding {finding}" if finding else f"incident {incident}" if incident else None
    if sum(map(bool, (months, findings, finding, incident))) > 1:
        raise click.UsageError("give only one of: months, --findings, --finding and --incident")
    if retract and not (months or reference):
        raise click.UsageError("name the months, the --finding or the --incident to retract")
    if (since or until) and not (findings or finding):
        raise click.UsageError("--since and --until go with --findings or --finding")
    if dry_run and (retract or not reference):
        raise click.UsageError("--dry-run goes with publishing a --finding or an --incident")
    period = Filter(None, since.date() if since else None, until.date() if until else None)

    with location.open() as database:
        if months:
            for month in months:
                _retract_month(database, month) if retract else _publish_month(database, month, licence, public_url)
        elif findings:
            _write_findings(_findings(database, period))
        elif not reference:
            _write_published(database)
        elif retract:
            _retract_notice(database, reference)
        else:
            public = _finding(database, period, finding) if finding else _incident(database, str(incident))
            _write_findings({reference: public}) if dry_run else _publish_notice(
                database, reference, public, public_url
            )


def _publish_month(database: Database, month: datetime, licence: str, public_url: str | None) -> None:
    # This and the later imports bring pandas, which listing and retracting a notice can do without.
    from pingless.disclosure import publishing

    with working(f"Computing {month:%Y-%m}"):
        rows, is_new = publishing.publish(database, month.date(), licence, public_url)
    click.echo(f"Published {month:%Y-%m}: {counted(rows, 'row')}{'' if is_new else ', as the first time'}.")
    for edition in database.run(publications.editions):
        if edition.month == month.isoformat()[:7]:
            click.echo(visible(f"Its citation: {edition.citation}"))


def _retract_month(database: Database, month: datetime) -> None:
    from pingless.disclosure import publishing

    publishing.retract(database, month.date())
    click.echo(f"Retracted {month:%Y-%m}. Copies that were fetched remain.")


def _findings(database: Database, period: Filter) -> dict[str, dict[str, Any]]:
    from pingless.disclosure.public_findings import public_findings

    with Study.of(database) as study, working("Diagnosing"):
        return {f"finding {name}": public for name, public in public_findings(study, period).items()}


def _finding(database: Database, period: Filter, name: str) -> dict[str, Any]:
    if public := _findings(database, period).get(f"finding {name}"):
        return public
    raise PinglessError(f"no finding of this period has the id {quote(name)}: `pingless publish --findings` lists them")


def _incident(database: Database, name: str) -> dict[str, Any]:
    from pingless.incidents.publishing import public_incident

    with working("Checking the incident"):
        return public_incident(database, name)


def _publish_notice(database: Database, reference: str, public: dict[str, Any], public_url: str | None) -> None:
    with database.connect() as connection:
        notice, is_changed = notices.publish(connection, reference, public)
    click.echo(f"Published{'' if is_changed else ', as before,'} at {public_url or ''}/results/findings/{notice.id}\n")
    _write_findings({reference: notice.finding or public})


def _retract_notice(database: Database, reference: str) -> None:
    with database.connect() as connection:
        if not notices.retract(connection, [reference]):
            raise PinglessError(f"{quote(reference)} is not published: `pingless publish` lists what is")
    click.echo(f"Retracted the {reference}. The feed says so, but copies that were fetched remain.")


def _write_findings(findings: dict[str, dict[str, Any]]) -> None:
    for reference, public in findings.items():
        click.echo(visible(f"--{reference}: {messages.subject(public)}"))
        words = visible(f"{public['sentence']} {public['check']}")
        click.echo(textwrap.indent(textwrap.fill(words, 108, break_long_words=False, break_on_hyphens=False), "  "))
    if not findings:
        click.echo("There is no finding to publish. `pingless diagnose` says what was tested.")
    for note in provenance.notes({source for public in findings.values() for source in public["sources"]}, []):
        click.echo(note, err=True)


def _write_published(database: Database) -> None:
    months, standing = [each.month for each in database.run(publications.editions)], database.run(notices.standing)
    if months:
        click.echo(f"Published: {', '.join(months)}")
    for notice in standing:
        click.echo(visible(f"--{notice.reference}: {messages.subject(notice.finding)}"))
    if not months and not standing:
        click.echo("Nothing is published. Name a month.")
