"""Defines `Terms`: the consent text, its version, and the periods for which data is kept."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path

from pingless.terms.facts import FACTS

INVITATION_CODE = re.compile("[A-Za-z0-9._-]{1,64}")
BACKUP_DAYS = 30
# How long uploads of a day's records are waited for. A phone that was offline for a month has caught up by then.
LATE_UPLOAD_DAYS = 35

_AGAINST_FALSE_DEVICES = (
    "To tell real devices from made-up ones, the server also keeps, at most until you leave, on how many days you "
    "uploaded, and for each provider a short code for the block of neighbouring addresses in which it first saw you. "
    "That code does not give your address back, but whoever runs the study could often work out the block."
)
_AFTER_DELETION = (
    "A deleted record is left out of every new result at once, and is erased from the database's files within a day "
    "while the study's server runs. Traces of it can stay on a disk until they are overwritten, and in the logs of a "
    "database that somebody else runs for the study. Copies that the team has made by hand are theirs to delete."
)


@dataclass(frozen=True)
class Terms:
    name: str
    consent_text: str
    institution: str = ""
    contact: str = ""
    # The operator's own name for this version of the consent text.
    consent_label: str = ""
    # None keeps a record until its device leaves.
    retention_days: int | None = None
    # The last day, in UTC.
    end_date: date | None = None
    invitation_codes: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    # For how long a daily backup is kept.
    backup_days: int = BACKUP_DAYS
    is_trial: bool = False
    # The keys of `FACTS` that the study collects, in their order.
    facts: tuple[str, ...] = ()

    @cached_property
    def shown_text(self) -> str:
        """The consent text as volunteers read it. Its facts and periods come from the settings that enforce them."""
        also_sent = "".join(f"\n- {words}" for words in self.facts_in_words)
        parts = [self.consent_text.rstrip(), also_sent and f"What is also sent{also_sent}"]
        return "\n\n".join([*filter(None, parts), f"How long it is kept\n{self.periods}"])

    @property
    def facts_in_words(self) -> list[str]:
        return [FACTS[fact] for fact in self.facts]

    @property
    def periods(self) -> str:
        records = (
            f"A record is deleted after {_days(self.retention_days)}, or when you leave."
            if self.retention_days
            else "Your records stay until you leave, or the team deletes the study."
        )
        backups = f"A deleted record can stay in the study's automatic backups for up to {_days(self.backup_days)}."
        return f"{records} {_AGAINST_FALSE_DEVICES} {backups} {_AFTER_DELETION}"

    @cached_property
    def consent_version(self) -> str:
        """A hash of the consent text, the domains and the facts, so that any edit asks volunteers to consent again.

        The periods are left out: shorter ones need no new consent, and longer ones are refused under the same version.
        """
        # No domain has a space, so none can pass for a fact.
        parts = [self.consent_text, *sorted(self.domains), *(f"fact {fact}" for fact in sorted(self.facts))]
        digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
        return f"{self.consent_label}-{digest}" if self.consent_label else digest

    @cached_property
    def domain_set(self) -> frozenset[str]:
        return frozenset(self.domains)

    @property
    def ends_at(self) -> datetime | None:
        return datetime.combine(self.end_date + timedelta(days=1), time(), UTC) if self.end_date else None

    @property
    def has_ended(self) -> bool:
        return self.ends_at is not None and datetime.now(UTC) >= self.ends_at


def _days(count: int) -> str:
    return "1 day" if count == 1 else f"{count:,} days"


def trial_terms(facts: tuple[str, ...] = tuple(FACTS)) -> Terms:
    text = Path(__file__).with_name("trial-consent.txt").read_text(encoding="utf-8")
    return Terms("Pingless trial", text, is_trial=True, facts=facts)
