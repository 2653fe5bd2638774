"""`pingless status`."""

from pathlib import Path
from typing import Any

import click

from pingless.cli.disk_options import disk_options
from pingless.cli.options import Location, common_options, format_option
from pingless.cli.output import counted, visible, write
from pingless.cli.progress import working
from pingless.cli.settings import lifetime_in_words
from pingless.files.sizes import megabytes
from pingless.service.monitoring.status import study_status
from pingless.storage.disk import Disk


@click.command()
@disk_options
@format_option
@common_options
def status(location: Location, database_disk: Path | int | None, disk_reserve: int | None, output_format: str) -> None:
    """Print the study's terms, devices, records, look-ups and disk.

    It reads the database, so no server needs to be running.
    """
    with location.open() as database, working("Counting"):
        facts = study_status(database, Disk(database_disk, disk_reserve))
    if output_format == "table":
        for label, text in _in_words(facts).items():
            click.echo(f"{label:<18}{visible(text)}")
    else:
        write(output_format, list(facts), (), [list(facts.values())])


def _in_words(facts: dict[str, Any]) -> dict[str, str]:
    def lookup(kind: str) -> str:
        if not facts[f"{kind}_database"]:
            return "none: see `pingless geoip update` and `pingless serve --geoip`"
        return f"{facts[f'{kind}_database']}, {counted(facts[f'{kind}_database_age_days'], 'day')} old"

    room = "how much is free is unknown: see --database-disk"
    if facts["room_for_uploads_bytes"] is not None:
        reserve = megabytes(facts["disk_reserve_bytes"])
        room = f"{megabytes(facts['room_for_uploads_bytes'])} free for uploads, beside a reserve of {reserve}"
    devices = (
        "{devices:,} ({devices_enrolled:,} enrolled, {devices_active:,} uploaded in the last 7 days, "
        "{devices_paused:,} paused for consent); {devices_withdrawn:,} withdrawn"
    )
    synthetic = {"Synthetic": f"{counted(facts['devices_synthetic'], 'device')}, whose records are made up"}
    archived = f"{counted(facts['records_archived'], 'record')} of those, in {megabytes(facts['archive_bytes'])}"
    return {
        "Study": facts["study"] + (" (no settings yet)" if facts["trial"] else ""),
        "Consent version": facts["consent_version"],
        **lifetime_in_words(facts["retention_days"], facts["end_date"], facts["ended"]),
        "Devices": devices.format_map(facts),
        **(synthetic if facts["devices_synthetic"] else {}),
        "Records": "{records:,}; {records_rejected:,} rejected, {records_dropped:,} lost on devices".format_map(facts),
        **({"Archive": f"{archived} at {facts['archive']}"} if facts["archive"] else {}),
        **({"Uploads": f"refused: {facts['uploads_refused']}"} if facts["uploads_refused"] else {}),
        "Last upload": facts["last_upload"] or "never",
        "ASN database": lookup("asn"),
        "Country database": lookup("country"),
        "Disk": f"{megabytes(facts['database_bytes'])} used; {room}",
    }
