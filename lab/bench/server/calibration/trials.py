"""Draws one plain study of a kind, and diagnoses it."""

from typing import NamedTuple

import pandas as pd
from pingless.diagnosis import Finding, diagnose

from bench.server.calibration.decoys import DECOYS, add_some
from bench.server.calibration.judging import Truth, described
from bench.server.calibration.plans import Plan
from bench.server.calibration.troubles import TROUBLES
from bench.server.scratch_studies import imported

KINDS = {**TROUBLES, **DECOYS, "healthy": add_some}


class Trial(NamedTuple):
    plan: Plan
    # None in a healthy study.
    truth: Truth | None
    findings: list[Finding]

    def complaints(self) -> list[str]:
        """What is wrong with the diagnosis, in words."""
        if self.truth is None:
            return [f"false: {described(each)}" for each in self.findings]
        errors = [(each, self.truth.errors(each)) for each in self.findings]
        if [wrong for _, wrong in errors] == [[]]:
            return []
        came = [f"came: {described(each)} (wrong: {', '.join(wrong) or 'nothing'})" for each, wrong in errors]
        return [f"planted: {self.truth}", *(came or ["came: nothing"])]


def planted(kind: str, seed: int) -> tuple[Plan, Truth | None, pd.DataFrame]:
    plan = Plan(kind, seed)
    truth = KINDS[kind](plan)
    return plan, truth, plan.rows()


def trial(kind: str, seed: int) -> Trial:
    plan, truth, rows = planted(kind, seed)
    return Trial(plan, truth, findings_in(rows))


def findings_in(rows: pd.DataFrame) -> list[Finding]:
    with imported(rows) as study:
        return diagnose(study).findings
