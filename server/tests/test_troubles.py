"""One study of each kind that the benchmark's calibration runs many of."""

from dataclasses import replace

import pytest
from bench.server.calibration.decoys import DECOYS
from bench.server.calibration.judging import Verdict, judge
from bench.server.calibration.plans import Plan
from bench.server.calibration.simulations import truth_of
from bench.server.calibration.trials import findings_in, trial
from bench.server.calibration.troubles import TROUBLES
from bench.server.calibration.watching import follow_doubling
from bench.server.plain_studies import START
from bench.server.scratch_studies import simulated

from pingless import simulation
from pingless.analysis import diagnose


# The seven steady delays have tests of their own.
@pytest.mark.parametrize("kind", [kind for kind in TROUBLES if kind not in {each.cause for each in simulation.FAULTS}])
def test_a_trouble_is_found_once_and_rightly_named(kind):
    assert trial(kind, 0).complaints() == []


@pytest.mark.parametrize("decoys", [list(DECOYS)[first::3] for first in range(3)], ids=",".join)
def test_decoys_are_no_finding(decoys):
    plan = Plan("decoys", 0)
    for name in decoys:
        DECOYS[name](plan)
    assert [each.sentence for each in findings_in(plan.rows())] == []


def test_a_doubling_is_found_within_six_hours_and_dated_within_two():
    delay, error = follow_doubling(0)
    assert delay <= 6 and error <= 2


def test_the_simulations_evening_outage_and_release_are_found_beside_its_delays():
    faults = (*simulation.FAULTS, *map(simulation.TROUBLES.get, ("evening", "outage", "release")))
    scenario = simulation.Scenario(rows=60_000, start=START.date(), faults=faults)
    with simulated(scenario) as study:
        findings = diagnose(study).findings
    assert [fault for fault in faults if not judge(truth_of(scenario, fault), findings).named] == []
    assert len(findings) == len(faults)


def test_the_judge_passes_no_finding_that_is_misnamed_misdated_or_repeated():
    _, truth, (right,) = trial("incident-days", 0)
    for wrong in ({"cause": "resolver"}, {"ip_version": 6}, {"ended": None}, {"began": START}, {"share": 0.5}):
        assert judge(truth, [replace(right, **wrong)]) == Verdict(noticed=True, named=False, once=False, covered=None)
    assert not judge(truth, [right, right]).once
    assert not judge(truth, [replace(right, low_ms=101)]).covered


def test_devices_with_one_slow_time_for_a_baseline_do_not_make_a_trouble_a_share():
    scenario = simulation.Scenario(rows=50_000, devices=500, seed=7009, start=START.date())
    with simulated(scenario) as study:
        assert [each.share for each in diagnose(study).findings if each.cause == "resolver"] == [None]
