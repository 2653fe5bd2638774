"""Decides when two findings, made from different data, are about one trouble."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

# A finding's fields, as `Finding.to_dict` gives them.
Described = Mapping[str, Any]

# How far more data may move a start or an end.
SLACK = timedelta(hours=3)

_SUBJECT = ("isp", "hosting", "domain", "app")
_NAMES = (*_SUBJECT, "app_version", "country", "network", "kind", "ip_version", "load_direction")


@dataclass(frozen=True)
class Episode:
    """A finding in time."""

    began: datetime
    ended: datetime | None
    # Where no end was seen: the last UTC day of the data that it was found in.
    data_until: date | None
    finding: Described | None

    @property
    def reach(self) -> datetime:
        """Its end, or else the time up to which none was seen."""
        return self.ended or midnight(self.data_until or self.began.date()) + timedelta(1)

    def overlaps(self, other: "Episode") -> bool:
        return self.began < other.reach + SLACK and other.began < self.reach + SLACK


def midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def related(earlier: Sequence[Episode], later: Sequence[Episode]) -> list[tuple[int, int]]:
    """The places of every two episodes that may be one trouble, the likeliest first.

    They overlap in time, and share an ISP, hosting network, domain or app. A name that only one has may be a
    refinement, and so may another symptom or cause, but two different names are two troubles.
    """
    by_name = defaultdict(list)
    for place, episode in enumerate(earlier):
        for name in _subject(episode):
            by_name[name].append(place)
    ranked = []
    for after, new in enumerate(later):
        for before in {place for name in _subject(new) for place in by_name[name]}:
            old = earlier[before]
            if old.finding and new.finding and old.overlaps(new):
                differing = [(old.finding.get(name), new.finding.get(name)) for name in _NAMES]
                differing = [values for values in differing if values[0] != values[1]]
                if all(None in values for values in differing):
                    is_other_symptom = old.finding["symptom"] != new.finding["symptom"]
                    ranked.append((is_other_symptom, len(differing), abs(old.began - new.began), before, after))
    return [(before, after) for *_, before, after in sorted(ranked)]


def one_to_one(pairs: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Gives each later episode the first earlier one that is still free."""
    chosen: dict[int, int] = {}
    taken = set()
    for before, after in pairs:
        if after not in chosen and before not in taken:
            chosen[after] = before
            taken.add(before)
    return chosen


def _subject(episode: Episode) -> Iterator[tuple[str, str]]:
    finding = episode.finding or {}
    return ((name, finding[name]) for name in _SUBJECT if finding.get(name) is not None)
