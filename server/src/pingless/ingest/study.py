"""What a volunteer is told about a study."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Study:
    name: str
    consent_text: str
    institution: str = ""
    contact: str = ""

    @property
    def consent_version(self) -> str:
        """Derived from the text, so that no edit can go unnoticed."""
        return hashlib.sha256(self.consent_text.encode()).hexdigest()[:12]


def trial_study() -> Study:
    return Study("Pingless trial", Path(__file__).with_name("trial-consent.txt").read_text(encoding="utf-8"))
