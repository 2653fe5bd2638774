"""`pingless simulate`."""

from datetime import datetime

import click

from pingless import simulation
from pingless.cli.deleting import purge
from pingless.cli.options import Location, common_options, format_option, option
from pingless.cli.output import counted, write
from pingless.cli.preparing import prepare_queries
from pingless.cli.progress import counting_rows, working
from pingless.simulation import store, truth

_USUAL = (*(fault.cause for fault in simulation.FAULTS), "evening", "outage", "release", "bufferbloat")


@click.command()
@option("--rows", type=int, help="How many measurements. By default 500 for each device. MopEye had 5,250,000.")
@option("--devices", type=int, default=600, help="How many devices. MopEye had 2,351.")
@option("--days", type=int, default=28, help="How long the study lasts.")
@option(
    "--start",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="The first UTC day, as YYYY-MM-DD. By default the study ends yesterday.",
)
@option("--seed", type=int, default=1, help="The same seed and flags give the same study.")
@click.option(
    "--trouble",
    "troubles",
    type=click.Choice([*simulation.TROUBLES, "all"]),
    multiple=True,
    metavar="NAME",
    help=f"Plant only this trouble, and repeat for more: {', '.join(simulation.TROUBLES)} or all. "
    "By default, the first seven with evening, outage, release and bufferbloat.",
)
@option("--healthy", is_flag=True, help="Plant no faults.")
@click.option("--remove", is_flag=True, help="Only delete the simulated devices that the study holds.")
@format_option
@common_options
def simulate(
    location: Location,
    rows: int | None,
    devices: int,
    days: int,
    start: datetime | None,
    seed: int,
    troubles: tuple[str, ...],
    healthy: bool,
    remove: bool,
    output_format: str,
) -> None:
    """Store a synthetic study, and print the faults planted in it.

    Every name is invented. It replaces an earlier simulation, and refuses a database that holds anything real,
    or a study's settings.
    """
    if remove:
        with location.open() as database:
            with working("Deleting"):
                removed = store.remove(database)
            purge(database)
        click.echo(f"Deleted {counted(removed, 'simulated device')}.")
        return
    if healthy and troubles:
        raise click.UsageError("--healthy plants nothing, so it cannot go with --trouble")
    chosen = () if healthy else troubles or _USUAL
    faults = tuple(fault for name, fault in simulation.TROUBLES.items() if name in chosen or "all" in chosen)
    rows = 500 * devices if rows is None else rows
    scenario = simulation.Scenario(rows, devices, days, seed, start.date() if start else None, faults)
    with location.open() as database:
        with counting_rows("Simulating") as progress:
            simulation.simulate(database, scenario, progress)
        purge(database)
        prepare_queries(database)

    size = f"{counted(rows, 'measurement')} from {counted(devices, 'device')} over {counted(days, 'day')}"
    click.echo(f"Stored a synthetic study: {size}, with {counted(len(faults), 'planted fault')}.", err=True)
    names, describe = (truth.WORDS, truth.words) if output_format == "table" else (truth.FIELDS, truth.fields)
    write(output_format, names, [], [describe(scenario, fault) for fault in faults])
