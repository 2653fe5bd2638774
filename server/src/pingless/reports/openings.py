"""A report's first page: a verdict that claims no more than the pages show, the main figures, and what to do."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pingless.diagnosis import Finding
from pingless.reports import cards, sections, tables, tested
from pingless.reports.document import KeyFigure, Opening, Section, sides_of
from pingless.reports.subjects import Subject

_MOST_LISTED = 4
_KEY_SYMPTOMS = ("delay", "tail", "failures", "load")
_REMEDIES = {
    "proxy": "Connect times end at your proxy. Compare the times to the server's first byte, in the tables below.",
    "few_devices": "Ask the study for another report when it has more devices. Thirty are usually enough for a test.",
    "few_days": "Ask the study for another report later, since its devices have been measured on too few days.",
    "nothing_to_compare": "Ask the study for another report when more devices share these destinations.",
}
_MORE_DATA = "Ask the study for another report when it has more of the traffic that its tests need."


class Outcome(NamedTuple):
    """What a report has come to, beside its own findings."""

    others: Sequence[Finding]
    standouts: Sequence[str]
    tested: pd.DataFrame


class Brief(NamedTuple):
    """What the first page of one ISP or app is made from."""

    # What the verdict says was tested, as in "on Avelorn Mobile".
    about: str
    findings: Sequence[Finding]
    exhibits: Sequence[Section]
    tests: Sequence[tested.Test]
    # The charts that could lead if no finding's does, best first.
    leads: Sequence[Section]
    # Where most could be gained although nothing is wrong.
    gains: Sequence[str]
    key_figures: Sequence[KeyFigure] = ()


def opening(subject: Subject, brief: Brief, outcome: Outcome) -> Opening:
    figures = list(_key_figures(subject, outcome.tested))
    figures[1:1] = brief.key_figures
    lead = None
    if not sections.first_drawn(brief.exhibits[:1]):
        poor = [each for each in brief.leads if any(text.startswith(f"{each.title}:") for text in outcome.standouts)]
        lead = sections.first_drawn([*poor, *brief.leads]) or sections.overview(subject)
    return Opening(_verdict(brief, outcome), figures, "What to do", _steps(brief, outcome), lead)


def _verdict(brief: Brief, outcome: Outcome) -> str:
    others, poor = outcome.others, outcome.standouts
    if brief.findings:
        return f"The study found {problems(brief.findings)} {brief.about}."
    problem = f"{'other problem' if others else 'problem'} {brief.about}"
    if not brief.tests[0].was_made:
        verdict = f"The study cannot tell whether there is any {problem}{', but some figures are poor' * bool(poor)}."
    elif poor:
        verdict = f"The tests established no {problem}, but some figures are poor."
    elif any(each.is_doubtful for each in brief.tests):
        verdict = f"The tests established no {problem}, but cannot rule one out."
    else:
        verdict = f"The tests listed below found no {problem}."
    return f"Your users meet {problems(others)} whose cause lies elsewhere. {verdict}" if others else verdict


def problems(findings: Sequence[Finding]) -> str:
    return "one problem" if len(findings) == 1 else f"{len(findings)} problems"


def listed_findings(findings: Sequence[Finding], worded: Callable[[Finding], str]) -> list[str]:
    rest = findings[_MOST_LISTED:]
    return [*map(worded, findings[:_MOST_LISTED]), *[f"The pages below describe {len(rest)} more."] * bool(rest)]


def _steps(brief: Brief, outcome: Outcome) -> list[str]:
    if len(brief.findings) == 1:
        # Its own card follows, and says what to check.
        return []
    if brief.findings:
        return listed_findings(brief.findings, cards.step)
    steps = ["Check the poor figures listed below against your own monitoring."] * bool(outcome.standouts)
    if not (first := brief.tests[0]).was_made:
        steps.append(_REMEDIES.get(first.reason or "", _MORE_DATA))
    elif doubtful := [each.title for each in brief.tests if each.is_doubtful]:
        steps.append(f"Keep watch on what looks poor but could be chance: {'; '.join(doubtful)}.")
    steps = [*(steps or ["Nothing of yours needs fixing, on this evidence."]), *brief.gains]
    return steps + ["If users complain, rule out the problems with a cause elsewhere first."] * bool(outcome.others)


def _key_figures(subject: Subject, table: pd.DataFrame) -> Iterator[KeyFigure]:
    """The first row of each symptom in the table of tests, which is that of the subject's main kind of attempt."""
    peers = sides_of(subject.plan.dimension)[1]
    row: dict[Any, Any]
    for row in table.drop_duplicates("symptom").to_dict("records"):
        if row["symptom"] in _KEY_SYMPTOMS and pd.notna(row.get("devices")):
            own, _, theirs = tables.tested_figures(row)
            # That few devices had a failure does not mean that it is rare, and there is no room here to say so.
            if own != tables.FEW:
                yield KeyFigure(row["measure"], own, "" if theirs in ("", tables.FEW) else f"{peers}: {theirs}")
