"""Keeps the findings so far. Each closes the attempts that it explains, so that a trouble is said once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pingless.diagnosis.findings import Finding
from pingless.diagnosis.scopes import Daily, Scope, Window
from pingless.diagnosis.symptoms import Symptom
from pingless.diagnosis.yardsticks import WITHIN_DEVICE, Trial
from pingless.statistics.attempts import Attempts
from pingless.statistics.groups import Ints

# Two symptoms are of one trouble if this share of the later one's attempts is in the earlier one's scope.
_SAME_TROUBLE = 0.7


@dataclass
class _Found:
    finding: Finding
    scope: Scope
    # The attempts that it explains, whatever they show.
    rows: Ints


class Explanations:
    def __init__(self, attempts: Attempts, symptoms: Mapping[str, Symptom]) -> None:
        self._attempts, self._symptoms = attempts, symptoms
        self._found: list[_Found] = []

    @property
    def findings(self) -> list[Finding]:
        return [each.finding for each in self._found]

    def phases(self) -> Ints:
        """For each attempt, the number from 1 of a trouble that comes and goes and that it met, or else 0."""
        phases = np.zeros(len(self._attempts), np.int16)
        for number, each in enumerate(self._found, 1):
            if each.scope.has_extent:
                phases[each.rows] = number
        return phases

    def has_release(self, symptom: str, scope: Scope) -> bool:
        said = [each.scope.release for each in self._found if each.finding.symptom == symptom]
        return any(each and scope.release and each[:2] == scope.release[:2] for each in said)

    def add(self, finding: Finding, trial: Trial) -> None:
        scope = trial.scope
        rows = self._explained(scope if finding.cause == "resolver" else scope.without("channel"))
        is_even = not (scope.has_extent or WITHIN_DEVICE & scope.codes.keys())
        # A time that is slow for a known reason is no tail.
        for name in (finding.symptom, "tail") if finding.symptom == "delay" else (finding.symptom,):
            self._symptoms[name].close(rows, is_even=is_even)

        new = _Found(finding, scope, rows)
        for earlier in self._found:
            if self._is_other_symptom(earlier, new, trial.rows[trial.inside]):
                also = tuple(dict.fromkeys([*earlier.finding.evidence.also, finding.symptom]))
                earlier.finding = replace(earlier.finding, evidence=replace(earlier.finding.evidence, also=also))
                return
        for earlier in [each for each in self._found if self._is_other_phase(each, new)]:
            self._found = [each for each in self._found if each is not earlier]
            new = _joined(earlier, new)
        self._found.append(new)

    def _is_other_symptom(self, earlier: _Found, new: _Found, inside: Ints) -> bool:
        """Symptoms that come and go together are one trouble, and so are failures and loss."""
        pair = earlier.finding.symptom, new.finding.symptom
        is_related = pair[0] != pair[1] and (earlier.scope.has_extent or pair == ("failures", "loss"))
        return is_related and bool(np.isin(inside, earlier.rows, kind="table").mean() > _SAME_TROUBLE)

    def _is_other_phase(self, earlier: _Found, new: _Found) -> bool:
        """An incident that grows or fades is found in pieces that touch."""
        one, other = earlier.scope, new.scope
        is_alike = (earlier.finding.symptom, one.codes, one.daily) == (new.finding.symptom, other.codes, other.daily)
        if not (is_alike and one.window and other.window):
            return False
        first, second = (self._padded(each).bounds(self._attempts) for each in (one.window, other.window))
        return first[0] <= second[1] and second[0] <= first[1]

    def _explained(self, scope: Scope) -> Ints:
        """A scope's attempts, and those just beyond its edges, which are not known exactly."""
        attempts = self._attempts
        rows = scope.rows(attempts)
        if scope.release:
            return rows[np.isin(attempts.app_version[rows], [scope.release.version, *scope.release.later])]
        daily = scope.daily and Daily(scope.daily.first - 1, scope.daily.length + 2)
        return rows[
            replace(scope, window=scope.window and self._padded(scope.window), daily=daily).inside(attempts, rows)
        ]

    def _padded(self, window: Window) -> Window:
        start, end = window.bounds(self._attempts)
        hours = min(1 + (end - start) // 8, 24)
        return Window(window.start and window.start - hours, window.end and window.end + hours)


def _joined(*phases: _Found) -> _Found:
    """One incident from the first start to the last end, with the figures of its longest phase."""
    longest = max(phases, key=lambda each: len(each.rows))
    first = min(phases, key=lambda each: (each.scope.window and each.scope.window.start) or 0)
    last = max(phases, key=lambda each: (each.scope.window and each.scope.window.end) or np.inf)
    assert first.scope.window and last.scope.window
    return _Found(
        replace(longest.finding, began=first.finding.began, ended=last.finding.ended),
        replace(longest.scope, window=Window(first.scope.window.start, last.scope.window.end)),
        np.concatenate([each.rows for each in phases]),
    )
