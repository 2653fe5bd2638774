"""Which devices count towards a finding or a public figure, since anybody can make up devices.

The database's view `uncounted` holds the rule, and docs/reference/provenance.md explains it.
"""

from pingless.query.engines import Engine

# Why a device does not count on its own, as the view says it and as people read it.
REASONS = {
    "set_aside": "set aside",
    "hidden_address": "unattested behind a proxy that hides their address",
    "crowd": "unattested in a crowded network block",
    "new": "too new",
    "shared_block": "unattested in another's network block",
}
# For rows with a `device_id`: what to join, the test of a row that counts, and the device that it counts as.
JOIN = "LEFT JOIN uncounted USING (device_id)"
COUNTS = "(reason IS NULL OR counts_as IS NOT NULL)"
DEVICE = "coalesce(counts_as, device_id)"


def uncounted(engine: Engine) -> dict[str, int]:
    """How many devices do not count on their own, for each reason that any has."""

    def read() -> dict[str, int]:
        found = dict((engine.live() or engine).fetch("SELECT reason, count(*) FROM uncounted GROUP BY reason"))
        return {reason: found[reason] for reason in REASONS if reason in found}

    return engine.remembered("uncounted", read, of_every_device=True)


def freeze_all_as_counted(engine: Engine) -> None:
    """For a snapshot that does not say which of its devices count."""
    engine.remembered("uncounted", dict[str, int], of_every_device=True)


def changes_rows(engine: Engine) -> bool:
    return engine.is_counting and bool(uncounted(engine))


def attested(engine: Engine) -> dict[int, bool]:
    """Whether each volunteer's device is attested. The operator's own devices are not listed."""
    query = "SELECT id, grade = 'attested' FROM devices WHERE grade IS NOT NULL"
    return engine.remembered("attested", lambda: dict((engine.live() or engine).fetch(query)), of_every_device=True)


def note(engine: Engine) -> str:
    """A sentence on the devices that `uncounted` gives, or nothing if there are none."""
    counts = uncounted(engine)
    reasons = ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in counts.items())
    return f"Devices that do not count on their own: {reasons}. See `pingless devices`." if counts else ""
