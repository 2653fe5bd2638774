"""A finding: a trouble, in words and as data."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from pingless.diagnosis import wording
from pingless.diagnosis.troubles import Trouble

CAUSES = ("hosting", "domain", "isp_core", "access", "isp", "resolver", "peering", "mapping", "release")
SYMPTOMS = ("failures", "delay", "loss", "tail", "load")
# A finding's public fields, in the order of a CSV. A new one goes last.
FIELDS = (
    *("cause", "isp", "hosting", "domain", "excess_ms", "low_ms", "high_ms", "devices", "since", "until"),
    *("sentence", "check", "symptom", "rate", "rate_low", "rate_high", "expected_rate", "app", "app_version"),
    *("country", "network", "kind", "ip_version", "local_hours", "began", "ended", "share"),
    *("attested_devices", "holds_on_attested", "devices_to_overturn", "load_direction"),
)


@dataclass(frozen=True)
class Finding(Trouble):
    def to_dict(self) -> dict[str, Any]:
        """The `FIELDS` as JSON has them, with days and times in ISO 8601."""
        return {name: _plain(getattr(self, name)) for name in FIELDS}

    @property
    def sentence(self) -> str:
        """What is wrong, by how much and when, for a person to read."""
        return wording.sentence(self)

    @property
    def check(self) -> str:
        """What its owner should look at first."""
        return wording.check(self)


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    return list(value) if isinstance(value, tuple) else value
