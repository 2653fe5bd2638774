"""The table of what was tested: each test's figures, beside the peers', and what the diagnosis made of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pingless.diagnosis import Examined, Finding
from pingless.query.filter import Filter
from pingless.reports import loads
from pingless.reports.subjects import KINDS, Subject
from pingless.reports.survey import Plan
from pingless.reports.views import ADDED, Measure, View

_REASONS = {
    "few_devices": "too few devices",
    "few_days": "too few days",
    "nothing_to_compare": "too little to compare with",
    "proxy": "a proxy answers",
    "not_recorded": "not recorded",
}
NO_DATA = "Not tested: too little data"
_NOT_MADE = "Not tested: few or none were recorded"
UNDER_LOAD = "Delay under load"
NOTHING_FOUND = "Nothing found"
_EXPLAINED = "Nothing beyond the findings"
FOUND = "Problem found"
# A figure for the whole period can look fine beside a trouble that is confined, so its result says where that is.
_FOUND_WITHIN = {"incident": "Found in an incident", "local_hours": "Found at certain hours"}
_MADE = ("found", "explained", "inconclusive", "clear")


class Test(NamedTuple):
    title: str
    examined: Sequence[Examined]
    # The attempts and the measure whose figures go with it, if one figure can.
    kind: str | None = None
    measure: Measure | None = None
    # The result if the diagnosis says nothing of it.
    excuse: str = NO_DATA
    # For a test of load, in place of a kind.
    direction: str | None = None

    @property
    def was_made(self) -> bool:
        return any(each.verdict in _MADE for each in self.examined)

    @property
    def is_doubtful(self) -> bool:
        return any(each.verdict == "inconclusive" for each in self.examined)

    @property
    def reason(self) -> str | None:
        """Why it was not made. That one symptom is not recorded is no reason for a test of several."""
        verdicts = Counter(each.verdict for each in self.examined)
        return max(verdicts, key=lambda each: (each != "not_recorded", verdicts[each]), default=None)

    @property
    def result(self) -> str:
        verdicts = Counter(each.verdict for each in self.examined)
        if verdicts["found"]:
            return FOUND
        if verdicts["inconclusive"]:
            return "Poor, but could be chance"
        if verdicts["explained"]:
            return _EXPLAINED
        if not verdicts["clear"]:
            return f"Not tested: {_REASONS[self.reason]}" if self.reason else self.excuse
        every, clear = _subjects(self.examined), _subjects(each for each in self.examined if each.verdict == "clear")
        return NOTHING_FOUND if clear == every else f"{NOTHING_FOUND} in {clear}; {every - clear} not tested"


def _subjects(examined: Iterable[Examined]) -> int:
    return len({(each.isp, each.hosting, each.domain, each.app_version) for each in examined})


def measured(kind: str, measure: Measure, examined: Iterable[Examined], excuse: str = NO_DATA) -> Test:
    """The test of one symptom in one kind of attempt, from those of `examined` that have that symptom."""
    whole = _of_whole_period(each for each in examined if each.symptom == measure.symptom)
    return Test(f"{KINDS[kind]}, {measure.name}", whole, kind, measure, excuse)


def under_load(subject: Subject, examined: Iterable[Examined]) -> list[Test]:
    """A test for each direction, and one for records that do not say which way their link was busy."""
    if not subject.has_load:
        return [Test(UNDER_LOAD, (), excuse=_NOT_MADE)]
    fitting = _of_whole_period(each for each in examined if each.symptom == "load")
    titles: dict[str | None, str] = {each: f"Delay added by {each}s" for each in ("download", "upload")}
    if any(each.measure is None for each in fitting):
        titles[None] = UNDER_LOAD
    return [
        Test(title, [each for each in fitting if each.measure == direction], measure=ADDED, direction=direction)
        for direction, title in titles.items()
    ]


def _of_whole_period(examined: Iterable[Examined]) -> list[Examined]:
    """That no incident shows says nothing of the whole period, but one that does show is a problem in it."""
    return [each for each in examined if each.extent in ("period", "quic") or each.verdict == "found"]


def searches(examined: Sequence[Examined], titles: dict[str, str]) -> list[Test]:
    """A test for each of these extents."""
    return [Test(title, [each for each in examined if each.extent == extent]) for extent, title in titles.items()]


def every_kind(plan: Plan, metric: str = "rtt") -> View:
    """One view of all kinds, so that their figures take one query. An ISP answers only for its own resolver."""
    where = Filter(None).excluding(resolver=["local", "public"]) if plan.dimension == "isp" else Filter(None)
    return View(where, metric)


def table(subject: Subject, tests: Sequence[Test]) -> pd.DataFrame:
    known: dict[tuple[str, Measure], dict[Any, Any]] = {}

    def figures(test: Test, measure: Measure) -> dict[Any, Any]:
        view, by, name = every_kind(subject.plan, subject.view(test.kind).metric), "kind", test.kind
        if measure is ADDED:
            view, by, name = loads.view_of(subject), loads.DIRECTION, test.direction
        if (key := (view.metric, measure)) not in known:
            found = subject.beside_peers(view.measuring(measure), [by]).to_dict("records")
            known[key] = {None if pd.isna(row[by]) else row[by]: row for row in found}
        return {column: value for column, value in known[key].get(name, {}).items() if column != "kind"}

    rows = []
    for test in tests:
        row: dict[Any, Any] = {"measure": test.title, "result": _result(subject, test), "symptom": None}
        if test.measure:
            row |= {"symptom": test.measure.symptom} | figures(test, test.measure)
            if "devices" not in row and not test.was_made:
                row["result"] = _NOT_MADE
        rows.append(row)
    return pd.DataFrame(rows)


def _result(subject: Subject, test: Test) -> str:
    """The test's result, put so that it agrees with the findings that this report shows."""
    if not test.examined:
        return test.result
    shown = {symptom for each in subject.findings for symptom in (each.symptom, *each.evidence.also)}
    if test.result == FOUND and shown.isdisjoint(each.symptom for each in test.examined):
        return "Found only for other devices"
    if test.result == _EXPLAINED and not shown:
        return "Put down to others' trouble"
    naming_it = [each for each in subject.findings if subject.plan.dimension in each.names]
    if test.result == FOUND and test.measure:
        if {each.kind for each in naming_it if each.symptom == test.measure.symptom} == {"stun"}:
            return _EXPLAINED
        extent, *others = {each.extent for each in test.examined if each.verdict == "found"}
        return FOUND if others else _FOUND_WITHIN.get(extent, FOUND)
    if test.result == NOTHING_FOUND and any(_reaches(each, test) for each in naming_it):
        return _EXPLAINED
    return test.result


def _reaches(finding: Finding, test: Test) -> bool:
    """Whether the attempts of this test have the finding's symptom too."""
    if not test.measure or test.measure.symptom not in (finding.symptom, *finding.evidence.also):
        return False
    if finding.symptom == "load":
        return finding.load_direction == test.direction
    if finding.kind:
        return finding.kind == test.kind
    stage = "dns" if test.kind == "dns" else "connections"
    return finding.cause == "access" or finding.evidence.measure in (stage, "all")
