"""Follows leads from wholes to parts. Each finding closes the attempts that it explains, so a trouble is said once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pingless.diagnosis import budget, causes, narrowing, releases, screening, verdicts
from pingless.diagnosis.extents import Timeline
from pingless.diagnosis.findings import SYMPTOMS, Finding
from pingless.diagnosis.scopes import Daily, Scope
from pingless.diagnosis.screening import Calendar, Lead, Period
from pingless.diagnosis.symptoms import Symptom, Usual, of_rates
from pingless.diagnosis.verdicts import Risk, Verdict
from pingless.diagnosis.yardsticks import Yardsticks
from pingless.statistics import surprise
from pingless.statistics.attempts import Attempts
from pingless.statistics.estimates import Estimates, Threshold
from pingless.statistics.groups import Ints, Mask

# How often a scope is tried again after findings in its parts, and how many incidents one subject may have.
_MOST_ROUNDS = 3
_MOST_INCIDENTS = 50
# An extent is tried only if its devices give this many nats by a rough test.
_WORTH_A_TRIAL = 3
# A release and a date explain a trouble equally well within this many nats.
_TIE = 6


@dataclass
class _Found:
    finding: Finding
    scope: Scope
    # The attempts that it explains, whatever they show.
    rows: Ints


class Search:
    """Searches each symptom: first its releases, then its incidents, its local hours and the whole period.

    A trouble with an extent comes first, because it would also show, diluted, over the whole period.
    """

    def __init__(self, attempts: Attempts, proxied: Mask, threshold: Threshold, addresses: causes.Addresses) -> None:
        self.attempts, self.proxied = attempts, proxied
        delay = Symptom("delay", attempts, attempts.ms, threshold, is_time=True)
        usual = Usual(delay)
        symptoms = {"delay": delay, **of_rates(attempts, usual)}
        self.yardsticks = {name: Yardsticks(symptoms[name], usual, proxied) for name in SYMPTOMS}
        self.periods = {name: Period(each) for name, each in self.yardsticks.items()}
        # By symptom, and whether they are of TLS times.
        self.of_releases: dict[tuple[str, bool], Estimates] = {}
        self._calendar, self._releases = Calendar(attempts), releases.Releases(attempts)
        self._namer = causes.Namer(self.yardsticks["delay"], addresses)
        self._found: list[_Found] = []

    def run(self, progress: Callable[[str], None]) -> list[Finding]:
        for name, yardsticks in self.yardsticks.items():
            if not self.is_recorded(name):
                continue
            progress(f"searching for {name}")
            self._search_releases(yardsticks)
            self._search_in_time(yardsticks, daily=False)
            self._search_in_time(yardsticks, daily=True)
            for lead in screening.in_order(self.periods[name].leads()):
                self._follow(yardsticks, lead.scope, lead.risk)
        return [each.finding for each in self._found]

    def is_recorded(self, name: str) -> bool:
        """A study without a single failure or loss has most likely not recorded them."""
        symptom = self.yardsticks[name].symptom
        return name in ("delay", "tail") or bool(symptom.of_cells.any(where=symptom.counts > 0))

    def _search_releases(self, yardsticks: Yardsticks) -> None:
        if not self._releases.of_version:
            return
        # A slow connect makes TLS slow too, so the stages are tried in their order.
        for tls, stage in enumerate([yardsticks, yardsticks.tls] if yardsticks.symptom.is_time else [yardsticks]):
            estimates = self.of_releases[stage.symptom.name, bool(tls)] = self._releases.estimates(stage)
            for lead in screening.in_order(self._releases.leads(estimates, stage, tls=bool(tls))):
                self._try_release(stage, lead)

    def _try_release(self, yardsticks: Yardsticks, lead: Lead) -> None:
        release, name = lead.scope.release, yardsticks.symptom.name
        said = [each.scope.release[:2] for each in self._found if each.scope.release and each.finding.symptom == name]
        if not release or release[:2] in said or not (trial := yardsticks.trial(lead.scope)):
            return
        verdict = verdicts.judge(yardsticks, trial, lead.risk)
        if verdict.holds and (advantage := releases.version_over_date(trial)) > -_TIE:
            self._accept(yardsticks, verdict, is_tied=advantage < _TIE)

    def _search_in_time(self, yardsticks: Yardsticks, *, daily: bool) -> None:
        symptom, attempts = yardsticks.symptom, self.attempts
        if symptom.is_time:
            usual = yardsticks.usual.ms if daily else yardsticks.usual.ms * yardsticks.usual.cycle
            hits = symptom.values > usual + symptom.least_excess(usual, sudden=not daily)
        else:
            hits = symptom.values == 1
        for lead in screening.in_order(self._calendar.leads(yardsticks, hits, daily=daily)):
            for _ in range(1 if daily else _MOST_INCIDENTS):
                rows = yardsticks.open_rows(lead.scope)
                if not len(rows):
                    break
                timeline = Timeline(attempts, rows, hits[rows].astype(float))
                extents = [replace(lead.scope, daily=timeline.daily())] if daily else []
                extents += [] if daily else [replace(lead.scope, window=each) for each in timeline.windows()]
                promising = (each for each in extents if self._is_promising(each, rows, hits))
                if not any(self._follow(yardsticks, each, lead.risk) for each in promising):
                    break

    def _is_promising(self, scope: Scope, rows: Ints, hits: Mask) -> bool:
        inside = scope.inside(self.attempts, rows)
        basis = surprise.Basis(hits[rows[~inside]].sum(), (~inside).sum() + 1)
        device, hit = self.attempts.column("device", rows[inside]), hits[rows[inside]].astype(float)
        needed = _WORTH_A_TRIAL + np.log(budget.on_grid(scope, self.attempts)[1]) / 2
        return bool(surprise.of_devices(device, hit, np.full(len(hit), basis.hits / basis.attempts), basis) > needed)

    def _follow(self, yardsticks: Yardsticks, scope: Scope, risk: Risk) -> bool:
        """Tries a scope, or the parts to which its trouble is confined. Returns whether anything was found."""
        found = False
        for _ in range(_MOST_ROUNDS):
            trial = yardsticks.trial(scope)
            if trial and scope.has_extent and (refitted := narrowing.refitted(trial)) != scope:
                trial = yardsticks.trial(refitted)
            if not trial:
                break
            verdict = verdicts.judge(yardsticks, trial, risk)
            by_name = narrowing.by_name(trial)
            if parts := by_name or narrowing.in_time(trial):
                chance, comparisons = risk.chance * budget.NARROWING / parts.choices, risk.comparisons * parts.choices
                of_part = Risk(chance, comparisons, verdict.is_significant)
                if sum(self._follow(yardsticks, part, of_part) for part in parts.scopes):
                    # What the parts leave of the scope must stand on its own.
                    found, risk = True, risk._replace(is_settled=False)
                    continue
            # Where the volunteers changed, the data cannot date a trouble, and it is said without dates.
            if verdict.holds and not by_name:
                found |= self._accept(yardsticks, verdict)
            break
        return found

    def _accept(self, yardsticks: Yardsticks, verdict: Verdict, *, is_tied: bool = False) -> bool:
        if not (finding := self._namer.finding(yardsticks, verdict, is_tied=is_tied)):
            return False
        scope = verdict.trial.scope
        rows = self._explained(scope if finding.cause == "resolver" else scope.without("channel"))
        # A time that is slow for a known reason is no tail.
        for name in (finding.symptom, "tail") if finding.symptom == "delay" else (finding.symptom,):
            self.yardsticks[name].symptom.open[rows] = False

        inside = verdict.trial.rows[verdict.trial.inside]
        for earlier in self._found:
            pair = earlier.finding.symptom, finding.symptom
            is_related = pair[0] != pair[1] and (earlier.scope.has_extent or pair == ("failures", "loss"))
            if is_related and np.isin(inside, earlier.rows, kind="table").mean() > 0.7:
                also = tuple(dict.fromkeys([*earlier.finding.evidence.also, finding.symptom]))
                earlier.finding = replace(earlier.finding, evidence=replace(earlier.finding.evidence, also=also))
                return True
        self._found.append(_Found(finding, scope, rows))
        return True

    def _explained(self, scope: Scope) -> Ints:
        """A scope's attempts, and those just beyond its edges, which are not known exactly."""
        attempts = self.attempts
        rows = scope.rows(attempts)
        if scope.release:
            return rows[np.isin(attempts.app_version[rows], [scope.release.version, *scope.release.later])]
        if scope.window:
            start, end = scope.window.bounds(attempts)
            scope = replace(scope, window=scope.window.padded(min(1 + (end - start) // 8, 24)))
        if scope.daily:
            scope = replace(scope, daily=Daily(scope.daily.first - 1, scope.daily.length + 2))
        return rows[scope.inside(attempts, rows)]
