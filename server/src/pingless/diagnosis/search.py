"""Follows each lead from the whole to the part that has the trouble."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from pingless.diagnosis import budget, causes, narrowing, verdicts
from pingless.diagnosis.budget import Risk
from pingless.diagnosis.coverage import Ledger
from pingless.diagnosis.explaining import Explanations
from pingless.diagnosis.extents import Timeline
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.releases import Releases, version_over_date
from pingless.diagnosis.robustness import Robustness
from pingless.diagnosis.scopes import Scope, Shape
from pingless.diagnosis.screening import Calendar, Lead, Survey, in_order
from pingless.diagnosis.shares import Rivals
from pingless.diagnosis.verdicts import Verdict
from pingless.diagnosis.yardsticks import Yardsticks
from pingless.statistics import surprise
from pingless.statistics.groups import Ints, Mask

# How often a scope is tried again after findings in its parts, and how many incidents one subject may have.
_MOST_ROUNDS = 3
_MOST_INCIDENTS = 50
# An extent is tried only if its devices give this many nats by a rough test.
_WORTH_A_TRIAL = 3
# A release and a date explain a trouble equally well within this many nats.
_TIE = 6


class Search:
    """Searches each symptom: first its releases, then its incidents, its local hours and the whole period.

    A trouble with an extent comes first, because it would also show, diluted, over the whole period.
    """

    def __init__(
        self, yardsticks: Mapping[str, Yardsticks], addresses: causes.Addresses, robustness: Robustness
    ) -> None:
        """The symptoms are all of the same attempts, and one of them is a time."""
        of_times = next(each for each in yardsticks.values() if each.symptom.is_time)
        self._attempts, self._yardsticks, self._robustness = of_times.attempts, yardsticks, robustness
        self._calendar, self._namer = Calendar(self._attempts), causes.Namer(of_times, addresses)
        self._explanations = Explanations(self._attempts, {name: each.symptom for name, each in yardsticks.items()})
        # The trials since the last finding. Several leads may come to the same one.
        self._tried: set[tuple[str, str, Risk]] = set()

    @property
    def not_recorded(self) -> list[str]:
        return [name for name, each in self._yardsticks.items() if not each.symptom.is_recorded]

    def phases(self) -> Ints:
        return self._explanations.phases()

    def run(self, progress: Callable[[str], None], ledger: Ledger) -> list[Finding]:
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
        return self._explanations.findings

    def _try_release(self, yardsticks: Yardsticks, lead: Lead) -> None:
        if self._explanations.has_release(yardsticks.symptom.name, lead.scope):
            return
        if not (trial := yardsticks.trial(lead.scope)):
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
        return surprise.of_devices(device, hit, np.full(len(hit), basis.hits / basis.attempts), basis) > _WORTH_A_TRIAL

    def _follow(
        self,
        yardsticks: Yardsticks,
        scope: Scope,
        risk: Risk,
        rivals: Rivals | None = None,
        path: tuple[Shape, ...] = (),
    ) -> bool:
        """Tries a scope, or the parts to which its trouble is confined. Returns whether anything was found.

        A part may give up a key or an extent for another. `path` has the shapes above it, to which it must not return.
        """
        found = False
        for _ in range(_MOST_ROUNDS):
            trial = yardsticks.trial(scope, is_settled=risk.is_settled)
            if trial and scope.has_extent and (refitted := narrowing.refitted(trial)) != scope:
                trial = yardsticks.trial(refitted, is_settled=risk.is_settled)
            if not trial or trial.scope.shape in path:
                break
            if (attempt := (yardsticks.symptom.name, repr(trial.scope), risk)) in self._tried:
                break
            self._tried.add(attempt)
            verdict = verdicts.judge(yardsticks, trial, risk, rivals)
            if not scope.has_extent and not rivals and verdict.is_negligible:
                break
            by_name = narrowing.by_name(trial)
            if parts := by_name or narrowing.in_time(trial):
                chance, comparisons = risk.chance * budget.NARROWING / parts.choices, risk.comparisons * parts.choices
                of_part, below = Risk(chance, comparisons, verdict.is_significant), (*path, trial.scope.shape)
                if sum(self._follow(yardsticks, part, of_part, None, below) for part in parts.scopes):
                    # What the parts leave of the scope must stand on its own.
                    found, risk = True, risk._replace(is_settled=False)
                    continue
            # Where the volunteers changed, the data cannot date a trouble, and it is said without dates.
            if verdict.holds and not by_name:
                found |= self._accept(yardsticks, verdict)
            break
        return found

    def _accept(self, yardsticks: Yardsticks, verdict: Verdict, *, is_tied: bool = False) -> bool:
        verdict = verdicts.on_most_devices(yardsticks, verdict)
        if not (finding := self._namer.finding(yardsticks, verdict, is_tied=is_tied)):
            return False
        self._tried.clear()
        self._explanations.add(self._robustness.added_to(finding, yardsticks, verdict), verdict.trial)
        return True


def _hits(yardsticks: Yardsticks) -> dict[bool, Mask]:
    """The hits to search for incidents, and for local hours. A time is a hit if it is well above the device's usual."""
    symptom, usual = yardsticks.symptom, yardsticks.usual
    if not symptom.is_time:
        return dict.fromkeys((False, True), symptom.values == 1)
    sudden = usual.of_cells + symptom.least_excess(usual.of_cells, sudden=True)
    lasting = usual.of_cells + symptom.least_excess(usual.of_cells)
    cuts = [each.astype(np.float32).take(symptom.attempts.cell) for each in (sudden, lasting)]
    return {False: symptom.values > cuts[0] * usual.cycle, True: symptom.values > cuts[1]}


def _of_releases(yardsticks: Yardsticks, versions: Future[Releases], ledger: Ledger) -> list[tuple[Yardsticks, Lead]]:
    releases, leads = versions.result(), []
    if not (releases.of_version and yardsticks.symptom.is_recorded):
        return []
    # A slow connect makes TLS slow too, so the stages are tried in their order.
    for stage in [yardsticks, yardsticks.tls] if yardsticks.symptom.is_time else [yardsticks]:
        estimates, tls = releases.estimates(stage), stage is not yardsticks
        leads += [(stage, lead) for lead in in_order(releases.leads(estimates, stage, tls=tls))]
        ledger.enter_releases(stage.symptom, estimates, tls=tls)
    return leads


def _of_period(yardsticks: Yardsticks, ledger: Ledger) -> list[Lead]:
    leads: list[Lead] = []
    for survey in Survey.of_all(yardsticks):
        leads += survey.leads()
        ledger.enter(survey)
    return in_order(leads)
