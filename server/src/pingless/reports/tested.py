"""The table of what was tested: each test's figures, beside the peers', and what the diagnosis made of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from pingless.diagnosis import Examined, Finding
from pingless.query.filter import Filter
from pingless.reports.subjects import KINDS, Subject
from pingless.reports.survey import Plan
from pingless.reports.views import Measure, View

_REASONS = {
    "few_devices": "too few devices",
    "few_days": "too few days",
    "nothing_to_compare": "too little to compare with",
    "proxy": "a proxy answers",
    "not_recorded": "not recorded",
}
NO_DATA = "Not tested: too little data"
_NOT_MADE = "Not tested: few or none were recorded"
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
    fitting = [each for each in examined if each.symptom == measure.symptom]
    # That no incident shows says nothing of the whole period, but one that does show is a problem in it.
    whole = [each for each in fitting if each.extent in ("period", "quic") or each.verdict == "found"]
    return Test(f"{KINDS[kind]}, {measure.name}", whole, kind, measure, excuse)


def searches(examined: Sequence[Examined], titles: dict[str, str]) -> list[Test]:
    """A test for each of these extents."""
    return [Test(title, [each for each in examined if each.extent == extent]) for extent, title in titles.items()]


def every_kind(plan: Plan, metric: str = "rtt") -> View:
    """One view of all kinds, so that their figures take one query. An ISP answers only for its own resolver."""
    where = Filter(None).excluding(resolver=["local", "public"]) if plan.dimension == "isp" else Filter(None)
    return View(where, metric)


def table(subject: Subject, tests: Sequence[Test]) -> pd.DataFrame:
    rows, by_kind = [], {}
    for test in tests:
        row: dict[Any, Any] = {"measure": test.title, "result": _result(subject, test)}
        if test.kind and test.measure:
            view = replace(every_kind(subject.plan, subject.view(test.kind).metric), measure=test.measure)
            if (key := (view.metric, test.measure)) not in by_kind:
                by_kind[key] = subject.beside_peers(view, ["kind"]).set_index("kind").to_dict("index")
            if test.kind not in by_kind[key] and not test.was_made:
                row["result"] = _NOT_MADE
            row |= {"symptom": test.measure.symptom} | by_kind[key].get(test.kind, {})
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
    if test.result == FOUND and test.measure:
        extent, *others = {each.extent for each in test.examined if each.verdict == "found"}
        return FOUND if others else _FOUND_WITHIN.get(extent, FOUND)
    naming_it = (each for each in subject.findings if subject.plan.dimension in each.names)
    if test.result == NOTHING_FOUND and any(_reaches(each, test) for each in naming_it):
        return _EXPLAINED
    return test.result


def _reaches(finding: Finding, test: Test) -> bool:
    """Whether the attempts of this test have the finding's symptom too."""
    if not test.measure or test.measure.symptom not in (finding.symptom, *finding.evidence.also):
        return False
    if finding.kind:
        return finding.kind == test.kind
    stage = "dns" if test.kind == "dns" else "connections"
    return finding.cause == "access" or finding.evidence.measure in (stage, "all")
