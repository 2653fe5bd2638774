"""The flags of the commands that read a study: where it is, and which of its measurements to cover."""

import functools
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pingless.cli.options import Command, Location, common_options, option
from pingless.cli.output import visible
from pingless.errors import PinglessError
from pingless.query import counting, provenance
from pingless.query.dimensions import METRICS
from pingless.query.filter import Filter, parse_conditions
from pingless.query.opening import open_study
from pingless.query.study import Study
from pingless.record.columns import KINDS

_DAY = click.DateTime(["%Y-%m-%d"])
_NAMED = ("source", "app", "domain", "hosting", "isp", "country", "network", "radio")
_MEANINGS = {"domain": "domain, or with '*.example.com' its subdomains too"}


@dataclass(frozen=True)
class Origin:
    """A snapshot, or else a database."""

    location: Location
    snapshot: Path | None
    spark: str | None = None
    scratch: str | None = None

    def open(self) -> Study:
        if self.snapshot:
            return open_study(snapshot=self.snapshot, spark=self.spark, scratch=self.scratch)
        with ExitStack() as resources:
            database = resources.enter_context(self.location.open())
            study = resources.enter_context(Study.of(database, spark=self.spark, scratch=self.scratch))
            return Study(study.engine, resources.pop_all())

    def variables(self) -> dict[str, str]:
        """With these, `open_study()` opens the same study in another process, in any folder."""
        location = Location(None, None) if self.snapshot else self.location
        places = {
            "SNAPSHOT": self.snapshot and self.snapshot.expanduser().resolve(),
            "DATA": location.data and location.data.resolve(),
            "DATABASE_URL": location.url,
            "SPARK": self.spark,
            "SCRATCH": self.scratch,
        }
        return {f"PINGLESS_{name}": str(place or "") for name, place in places.items()}


def spark_options(command: Command) -> Command:
    spark = option("--spark", metavar="MASTER", help="Compute on this Spark cluster, such as spark://HOST:7077.")
    scratch = option("--scratch", metavar="PLACE", help="A folder or a store's URL that all its machines share.")
    return spark(scratch(command))


def study_options(command: Command) -> Command:
    """Adds --snapshot and Spark's flags to the common options. The command gets them all as `origin`."""

    @option("--snapshot", metavar="DIR", help="Read this folder from `pingless snapshot` instead of a database.")
    @spark_options
    @common_options
    @functools.wraps(command)
    def placed(
        location: Location, snapshot: str | None, spark: str | None, scratch: str | None, **arguments: Any
    ) -> None:
        if snapshot == "":
            raise click.UsageError("--snapshot cannot be empty")
        if snapshot and (location.data or location.url):
            source_of = click.get_current_context().get_parameter_source
            if source_of("snapshot") == source_of("data" if location.data else "database_url"):
                raise click.UsageError("give --snapshot or a database, not both")
            snapshot = snapshot if source_of("snapshot") == ParameterSource.COMMANDLINE else None
        command(origin=Origin(location, Path(snapshot) if snapshot else None, spark, scratch), **arguments)

    return placed


def period_options(command: Command) -> Command:
    since = click.option("--since", type=_DAY, metavar="DATE", help="The first UTC day to cover, as YYYY-MM-DD.")
    until = click.option("--until", type=_DAY, metavar="DATE", help="The last UTC day to cover.")
    return since(until(command))


def filter_options(command: Command, *, but: Collection[str] = ()) -> Command:
    """Adds the filter's flags, `but` the command's own. It gets them as `where`, which covers every kind."""
    named = [name for name in _NAMED if name not in but]

    @functools.wraps(command)
    def filtered(since: datetime | None, until: datetime | None, **arguments: Any) -> None:
        if since and until and since > until:
            raise click.UsageError("--since is after --until")
        try:
            only, without = parse_conditions(arguments.pop("only")), parse_conditions(arguments.pop("without"))
            for name in named:
                if values := arguments.pop(name):
                    only.setdefault(name, []).extend(values)
            where = Filter(None, since, until, only, without)
        except PinglessError as error:
            raise click.UsageError(str(error)) from None
        command(where=where, **arguments)

    repeated = functools.partial(click.option, multiple=True)
    flags: list[Callable[[Command], Command]] = [
        period_options,
        *(
            repeated(f"--{name}", metavar="NAME", help=f"Cover only this {_MEANINGS.get(name, name)}. Repeatable.")
            for name in named
        ),
        repeated(
            "--only",
            metavar="DIMENSION=VALUE",
            help="The same for any dimension. No value means unknown. Hours can be a range, as in local_hour=22-2.",
        ),
        repeated("--without", metavar="DIMENSION=VALUE", help="Leave these attempts out. Repeatable."),
    ]
    decorated: Command = filtered
    for flag in reversed(flags):
        decorated = flag(decorated)
    return decorated


def sample_options(command: Command, *, kinds: Sequence[str] = KINDS) -> Command:
    """Adds --kind and --metric, which choose the times that a figure is of."""

    @click.option("--kind", type=click.Choice(kinds), default="tcp", help="Which records to cover.")
    @click.option(
        "--metric",
        type=click.Choice(list(METRICS)),
        default="rtt",
        help="Which time: the round trip; from the ClientHello until the client has its keys, or a first byte; the "
        "connect and the handshake together; the app's wait for the outcome; or the first byte less the connect.",
    )
    @functools.wraps(command)
    def sampled(kind: str, metric: str, **arguments: Any) -> None:
        if metric != "rtt" and kind not in METRICS[metric]:
            raise click.UsageError(f"--metric {metric} needs --kind {' or '.join(METRICS[metric])}")
        command(kind=kind, metric=metric, **arguments)

    return sampled


def write_provenance(study: Study, where: Filter | None = None, *, names: bool = True) -> None:
    """Marks synthetic data on standard error, and gives the credits if looked-up `names` were shown.

    `where` is the filter of figures that pool their sources, and so leave out a simulation beside real devices.
    """
    sources = study.sources()
    lines = [provenance.SIMULATION_LEFT_OUT] if where and provenance.hides_simulation(sources, where) else []
    shown = provenance.covered(sources, where) if where else sources
    for line in provenance.notes(shown, [*lines, *(study.credits() if names else [])]):
        click.echo(visible(line), err=True)


def write_uncounted(study: Study) -> None:
    if note := counting.note(study.engine):
        click.echo(note, err=True)
