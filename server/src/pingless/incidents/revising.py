"""Brings a study's incidents into line with the episodes that its data now shows. Their ids stay."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, get_args

from pingless.incidents.matching import Episode, one_to_one, related
from pingless.incidents.stitching import BEFORE

Status = Literal["open", "closed", "lapsed", "retracted", "merged"]
STATUSES: tuple[Status, ...] = get_args(Status)
# The statuses of what the data still shows.
STANDING: tuple[Status, ...] = ("open", "closed", "lapsed")


@dataclass(frozen=True)
class Incident(Episode):
    id: str
    status: Status
    sources: list[str]
    merged_into: str | None = None


def revise(
    known: Sequence[Incident],
    episodes: Sequence[Episode],
    sources: Sequence[str],
    newest_day: date,
    baseline_from: date = date.min,
) -> list[Incident]:
    """Every incident as it now stands, in order of time. `newest_day` is the last day that the study has data for.

    An incident that began before `baseline_from` is not retracted when it is no longer found, since retention has
    taken what it was measured against.
    """
    pairs = related(known, episodes)
    # A retracted or merged incident comes back only for an episode that no standing one claims.
    pairs.sort(key=lambda pair: known[pair[0]].status not in STANDING)
    continued = one_to_one(pairs)
    ids = {each.id for each in known}
    expiring = [each for each in known if each.status in STANDING and not each.finding]
    current = {}
    for place, episode in enumerate(episodes):
        # On what is left of its baseline, an incident can be lost one day and found the next.
        if place not in continued and episode.began.date() < baseline_from and any(map(episode.overlaps, expiring)):
            continue
        name = known[continued[place]].id if place in continued else _new_id(episode, ids)
        ids.add(name)
        times = episode.began, episode.ended, episode.data_until
        current[place] = Incident(*times, episode.finding, name, _status(episode, newest_day), list(sources))
    absorbed_by = {before: current[after].id for before, after in reversed(pairs) if after in current}
    kept = set(continued.values())
    gone = [_gone(each, absorbed_by.get(place), baseline_from) for place, each in enumerate(known) if place not in kept]
    return sorted([*current.values(), *gone], key=lambda each: (each.began, each.id))


def _status(episode: Episode, newest_day: date) -> Status:
    if episode.ended:
        return "closed"
    # The windows have moved on without seeing an end: the trouble has become the baseline, or its devices are gone.
    return "lapsed" if episode.reach.date() + BEFORE / 2 <= newest_day else "open"


def _gone(incident: Incident, absorbed_by: str | None, baseline_from: date) -> Incident:
    if incident.began.date() < baseline_from and not absorbed_by:
        return replace(incident, status="lapsed" if incident.status == "open" else incident.status, finding=None)
    if incident.status not in STANDING:
        return incident
    return replace(incident, status="merged" if absorbed_by else "retracted", merged_into=absorbed_by)


def _new_id(episode: Episode, taken: Collection[str]) -> str:
    """A hash, and not a count, so that a study restored from a backup gives no id that it has sent a second meaning."""
    finding = episode.finding or {}
    text = json.dumps([finding[name] for name in ("began", "symptom", "isp", "hosting", "domain", "app")])
    while (text := hashlib.sha256(text.encode()).hexdigest())[:8] in taken:
        pass
    return text[:8]
