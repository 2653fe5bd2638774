"""False findings and power in the studies of `pingless simulate`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pingless.analysis import per_device
from pingless.diagnosis import Finding, diagnose
from pingless.simulation import FAULTS, TROUBLES, Fault, Scenario
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.world import HOSTINGS, ISPS

from bench.server.calibration.judging import AN_ISP, NAMES, Truth, judge
from bench.server.calibration.shares import FALSE, FOUND, share
from bench.server.frame import Figure
from bench.server.plain_studies import START
from bench.server.scratch_studies import simulated

_SMALL = Scenario(rows=50_000, devices=500, start=START.date())
_GROUP_SIZES = {"under 12": 12, "12-19": 20, "20-29": 30, "30-49": 50, "50 or more": np.inf}


def false_findings(seeds: range) -> Figure:
    outcomes = [bool(_findings(replace(_SMALL, seed=seed, faults=()))) for seed in seeds]
    return share("Healthy simulations with a finding", outcomes, FALSE)


def seven_delays(seeds: range) -> Iterator[Figure]:
    yield from _together("seven delays", _SMALL, seeds)


def every_trouble(seeds: range) -> Iterator[Figure]:
    scenario = Scenario(start=_SMALL.start, faults=tuple(TROUBLES.values()))
    yield from _together(f"all {len(TROUBLES)} troubles", scenario, seeds)


def _together(name: str, scenario: Scenario, seeds: range) -> Iterator[Figure]:
    truths = [truth_of(scenario, fault) for fault in scenario.faults]
    results = [_findings(replace(scenario, seed=seed)) for seed in seeds]
    named = [[judge(truth, findings).named for truth in truths] for findings in results]
    yield share(f"Simulations of {name}: found and rightly named", [each for row in named for each in row], FOUND)
    wrong = [len(findings) > sum(row) for findings, row in zip(results, named, strict=True)]
    yield share(f"Simulations of {name}: with a false or misnamed finding", wrong)


def truth_of(scenario: Scenario, fault: Fault) -> Truth:
    """The scenario must start on the same day as a plain study."""
    hours, causes, implied = scenario.hours_of(fault), [fault.cause], {}
    if fault.cause in AN_ISP and fault not in FAULTS:
        causes += ["isp"] if fault.symptom == "delay" else AN_ISP
    if fault.cause == "resolver" or fault.stage == "dns":
        implied["kind"] = "dns"
    if fault.domain:
        catalogue = Catalogue(scenario.devices)
        implied["hosting"] = HOSTINGS[catalogue.hosting[catalogue.domains.index(fault.domain)]].name
    return Truth(
        fault.symptom,
        causes,
        {name: value for name in NAMES if (value := getattr(fault, name, None))},
        fault.excess_rate or fault.excess_ms,
        implied,
        fault.local_hours,
        began=hours.start or None,
        ended=hours.stop if hours.stop < scenario.days * 24 else None,
        within_hours=24,
        share=fault.share,
    )


def power(seeds: range, excess_ms: float) -> Iterator[Figure]:
    outcomes: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for seed in seeds:
        faults = _scattered_faults(np.random.default_rng(seed), excess_ms)
        with simulated(replace(_SMALL, seed=seed, faults=faults)) as study:
            found = set(map(_subject, diagnose(study).findings))
            seen = per_device(study, ["isp", "hosting", "domain"])
        for fault in faults:
            names = {name: value for name in ("isp", "hosting", "domain") if (value := getattr(fault, name))}
            devices = seen.loc[seen[list(names)].isin(list(names.values())).all(axis=1), "device_id"].nunique()
            size = next(name for name, below in _GROUP_SIZES.items() if devices < below)
            outcomes["an ISP" if fault.cause == "access" else "a domain", size].append(_subject(fault) in found)
    for subject in ("an ISP", "a domain"):
        for size in _GROUP_SIZES:
            if tried := outcomes[subject, size]:
                yield share(f"Power: {excess_ms:g} ms at {subject}, {size} devices", tried)


def _scattered_faults(random: np.random.Generator, excess_ms: float) -> tuple[Fault, ...]:
    """One ISP in each market that has a healthy one to compare it with, and a domain at each hosting network."""
    markets = defaultdict(list)
    for isp in ISPS:
        if not isp.answers_syn:
            markets[isp.country, isp.cellular].append(isp.name)
    isps = [str(random.choice(names)) for names in markets.values() if len(names) > 1]
    faults = [Fault("access", excess_ms, isp=isp) for isp in isps]
    catalogue = Catalogue(_SMALL.devices)
    for place, hosting in enumerate(HOSTINGS):
        domain = catalogue.domains[random.choice(np.flatnonzero(catalogue.hosting == place)[:12])]
        faults.append(Fault("domain", excess_ms, hosting=hosting.name, domain=domain))
    return tuple(faults)


def _findings(scenario: Scenario) -> list[Finding]:
    with simulated(scenario) as study:
        return diagnose(study).findings


def _subject(each: Finding | Fault) -> tuple[str | None, ...]:
    return each.symptom, each.isp, each.hosting, each.domain
