"""Follows leads from wholes to parts. Each finding closes the attempts that it explains, so a trouble is said once."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from pingless.diagnosis import budget, causes, narrowing, verdicts
from pingless.diagnosis.budget import Risk
from pingless.diagnosis.coverage import Ledger
from pingless.diagnosis.extents import Timeline
from pingless.diagnosis.findings import SYMPTOMS, Finding
from pingless.diagnosis.releases import Releases, version_over_date
from pingless.diagnosis.scopes import Daily, Scope
from pingless.diagnosis.screening import Calendar, Lead, Survey, in_order
from pingless.diagnosis.shares import Rivals
from pingless.diagnosis.symptoms import Symptom, Usual, of_rates
from pingless.diagnosis.verdicts import Verdict
from pingless.diagnosis.yardsticks import Yardsticks
from pingless.statistics import surprise
from pingless.statistics.attempts import Attempts
from pingless.statistics.estimates import Threshold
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
        self._attempts = attempts
        delay = Symptom("delay", attempts, attempts.ms, threshold, is_time=True)
        usual = Usual(delay)
        symptoms = {"delay": delay, **of_rates(attempts, usual)}
        self._yardsticks = {name: Yardsticks(symptoms[name], usual, proxied) for name in SYMPTOMS}
        self._calendar, self._namer = Calendar(attempts), causes.Namer(self._yardsticks["delay"], addresses)
        self._found: list[_Found] = []
        # The trials since the last finding. Several leads may come to the same one.
        self._tried: set[tuple[str, str, Risk]] = set()

    def run(self, progress: Callable[[str], None], ledger: Ledger | None) -> list[Finding]:
        # The screenings of releases and of the whole period do not depend on what is found, so they run ahead.
        screener = ThreadPoolExecutor(1)
        try:
            versions = screener.submit(Releases, self._attempts)
            ahead = {
                name: (screener.submit(_of_releases, each, versions, ledger), screener.submit(_of_period, each, ledger))
                for name, each in self._yardsticks.items()
            }
            for name, (of_releases, of_period) in ahead.items():
                progress(f"searching for {name}")
                yardsticks = self._yardsticks[name]
                hits = _hits(yardsticks)
                in_time = {
                    daily: in_order(self._calendar.leads(yardsticks, hits[daily], daily=daily)) for daily in hits
                }
                for stage, lead in of_releases.result():
                    self._try_release(stage, lead)
                for daily, leads in in_time.items():
                    for lead in leads:
                        self._try_in_time(yardsticks, lead, hits[daily], daily=daily)
                for lead in of_period.result():
                    self._follow(yardsticks, lead.scope, lead.risk, lead.rivals)
        finally:
            screener.shutdown(cancel_futures=True)
        return [each.finding for each in self._found]

    def _try_release(self, yardsticks: Yardsticks, lead: Lead) -> None:
        release, name = lead.scope.release, yardsticks.symptom.name
        said = [each.scope.release[:2] for each in self._found if each.scope.release and each.finding.symptom == name]
        if not release or release[:2] in said or not (trial := yardsticks.trial(lead.scope)):
            return
        verdict = verdicts.judge(yardsticks, trial, lead.risk)
        if verdict.holds and (advantage := version_over_date(trial)) > -_TIE:
            self._accept(yardsticks, verdict, is_tied=advantage < _TIE)

    def _try_in_time(self, yardsticks: Yardsticks, lead: Lead, hits: Mask, *, daily: bool) -> None:
        for _ in range(1 if daily else _MOST_INCIDENTS):
            if not len(rows := yardsticks.open_rows(lead.scope)):
                break
            timeline = Timeline(self._attempts, rows, hits[rows].astype(float))
            if daily:
                scopes = [replace(lead.scope, daily=timeline.daily())]
            else:
                scopes = [replace(lead.scope, window=each) for each in timeline.windows()]
            promising = (each for each in scopes if self._is_promising(each, rows, hits))
            if not any(self._follow(yardsticks, each, lead.risk) for each in promising):
                break

    def _is_promising(self, scope: Scope, rows: Ints, hits: Mask) -> bool:
        inside = scope.inside(self._attempts, rows)
        basis = surprise.Basis(hits[rows[~inside]].sum(), (~inside).sum() + 1)
        device, hit = self._attempts.column("device", rows[inside]), hits[rows[inside]].astype(float)
        needed = _WORTH_A_TRIAL
        return bool(surprise.of_devices(device, hit, np.full(len(hit), basis.hits / basis.attempts), basis) > needed)

    def _follow(self, yardsticks: Yardsticks, scope: Scope, risk: Risk, rivals: Rivals | None = None) -> bool:
        """Tries a scope, or the parts to which its trouble is confined. Returns whether anything was found."""
        found = False
        for _ in range(_MOST_ROUNDS):
            trial = yardsticks.trial(scope)
            if trial and scope.has_extent and (refitted := narrowing.refitted(trial)) != scope:
                trial = yardsticks.trial(refitted)
            if not trial or (attempt := (yardsticks.symptom.name, repr(trial.scope), risk)) in self._tried:
                break
            self._tried.add(attempt)
            verdict = verdicts.judge(yardsticks, trial, risk, rivals)
            if not scope.has_extent and not rivals and verdict.is_negligible:
                break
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
        self._tried.clear()
        scope = verdict.trial.scope
        rows = self._explained(scope if finding.cause == "resolver" else scope.without("channel"))
        # A time that is slow for a known reason is no tail.
        for name in (finding.symptom, "tail") if finding.symptom == "delay" else (finding.symptom,):
            self._yardsticks[name].symptom.open[rows] = False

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
        attempts = self._attempts
        rows = scope.rows(attempts)
        if scope.release:
            return rows[np.isin(attempts.app_version[rows], [scope.release.version, *scope.release.later])]
        if scope.window:
            start, end = scope.window.bounds(attempts)
            scope = replace(scope, window=scope.window.padded(min(1 + (end - start) // 8, 24)))
        if scope.daily:
            scope = replace(scope, daily=Daily(scope.daily.first - 1, scope.daily.length + 2))
        return rows[scope.inside(attempts, rows)]


def _hits(yardsticks: Yardsticks) -> dict[bool, Mask]:
    """The hits to search for incidents, and for local hours. A time is a hit if it is well above the device's usual."""
    symptom, usual = yardsticks.symptom, yardsticks.usual
    if not symptom.is_time:
        return dict.fromkeys((False, True), symptom.values == 1)
    sudden = usual.of_cells + symptom.least_excess(usual.of_cells, sudden=True)
    lasting = usual.of_cells + symptom.least_excess(usual.of_cells)
    cuts = [each.astype(np.float32).take(symptom.attempts.cell) for each in (sudden, lasting)]
    return {False: symptom.values > cuts[0] * usual.cycle, True: symptom.values > cuts[1]}


def _of_releases(
    yardsticks: Yardsticks, versions: Future[Releases], ledger: Ledger | None
) -> list[tuple[Yardsticks, Lead]]:
    releases, leads = versions.result(), []
    if not (releases.of_version and yardsticks.symptom.is_recorded):
        return []
    # A slow connect makes TLS slow too, so the stages are tried in their order.
    for stage in [yardsticks, yardsticks.tls] if yardsticks.symptom.is_time else [yardsticks]:
        estimates, tls = releases.estimates(stage), stage is not yardsticks
        leads += [(stage, lead) for lead in in_order(releases.leads(estimates, stage, tls=tls))]
        if ledger:
            ledger.enter_releases(stage.symptom, estimates, tls=tls)
    return leads


def _of_period(yardsticks: Yardsticks, ledger: Ledger | None) -> list[Lead]:
    leads: list[Lead] = []
    for survey in Survey.of_all(yardsticks):
        leads += survey.leads()
        if ledger:
            ledger.enter(survey)
    return in_order(leads)
