"""How far `diagnose` can be trusted: its intervals' coverage, its false findings and its power.

Every study is seeded, so the figures are the same on any machine.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from statistics import mean

import numpy as np
from pingless.analysis import per_device
from pingless.diagnosis import Finding, diagnose
from pingless.simulation import FAULTS, Fault, Scenario
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.world import HOSTINGS, ISPS

from bench.server.frame import PINGLESS, Figure, Run, Target
from bench.server.plain_studies import Delay, plain_study
from bench.server.scratch_studies import imported, simulated

_SMALL = Scenario(rows=50_000, devices=500, start=date(2026, 1, 5))
_TIMES_LARGER = 20
_GROUP_SIZES = {"under 12": 12, "12-19": 20, "20-29": 30, "30-49": 50, "50 or more": np.inf}
_COVERED = Target(93, at_least=True)
_FALSE = Target(5)


def calibration(run: Run) -> Iterator[Figure]:
    studies = 5 if run.quick else 100
    yield from _false_findings(studies)
    yield from _coverage_in_simulations(studies * 2 // 5)
    yield from _coverage_in_plain_studies(studies * 3 // 5)
    for excess_ms in (50, 100):
        yield from _power(studies * 3 // 10, excess_ms)


def _false_findings(studies: int) -> Iterator[Figure]:
    in_simulations = [bool(_findings(replace(_SMALL, seed=seed, faults=()))) for seed in range(studies)]
    yield _share(f"Healthy simulations with a finding, of {studies} (%)", in_simulations, _FALSE)

    in_plain = []
    for seed in range(studies):
        isps = np.random.default_rng(seed).integers(15, 80, 3 + seed % 4).tolist()
        with imported(plain_study(seed, isps, spread_ms=15, mostly_3g="I0", fans={"I1": 0})) as study:
            in_plain.append(bool(diagnose(study).findings))
    yield _share(f"Healthy plain studies with a finding, of {studies} (%)", in_plain, _FALSE)


def _coverage_in_simulations(studies: int) -> Iterator[Figure]:
    """Healthy subjects differ a little too, so the truth is not the planted delay but a far larger study's excess."""
    large = replace(_SMALL, seed=10**6, rows=_SMALL.rows * _TIMES_LARGER, devices=_SMALL.devices * _TIMES_LARGER)
    truth = {_label(finding): finding.excess_ms for finding in _findings(large)}
    planted = {_label(fault): fault.excess_ms for fault in FAULTS}
    furthest = max(abs(truth[label] - excess_ms) for label, excess_ms in planted.items())
    yield Figure(f"Furthest that {large.devices:,} devices put a planted delay (ms)", {PINGLESS: furthest}, 1)
    yield from _judged("Simulations", [_findings(replace(_SMALL, seed=1000 + n)) for n in range(studies)], truth)


def _coverage_in_plain_studies(studies: int) -> Iterator[Figure]:
    delays: dict[tuple[str | None, ...], Delay] = {
        ("isp_core", "I0", None, None): Delay({"isp": "I0", "kind": "tcp"}, 100),
        ("access", "I1", None, None): Delay({"isp": "I1"}, 100),
        ("resolver", "I2", None, None): Delay({"isp": "I2", "kind": "dns"}, 100),
        ("peering", "I3", "H0", None): Delay({"isp": "I3", "hosting": "H0"}, 100),
        ("hosting", None, "H1", None): Delay({"hosting": "H1"}, 100),
        ("domain", None, "H2", "d0.h2.test"): Delay({"domain": "d0.h2.test", "kind": "tcp"}, 100),
    }
    results = []
    for seed in range(studies):
        with imported(plain_study(1000 + seed, (60, 40, 30, 30, 30, 20), list(delays.values()), hostings=5)) as study:
            results.append(diagnose(study).findings)
    yield from _judged("Plain studies", results, {label: delay.ms for label, delay in delays.items()})


def _judged(sort: str, results: list[list[Finding]], truth: dict[tuple[str | None, ...], float]) -> Iterator[Figure]:
    right = [finding for findings in results for finding in findings if _label(finding) in truth]
    covered = [finding.low_ms <= truth[_label(finding)] <= finding.high_ms for finding in right]
    yield _share(f"{sort}: 95% intervals that hold the truth, of {len(right)} (%)", covered, _COVERED)
    faults = len(truth) * len(results)
    yield Figure(f"{sort}: faults found and rightly named, of {faults} (%)", {PINGLESS: 100 * len(right) / faults}, 1)
    wrong = [any(_label(finding) not in truth for finding in findings) for findings in results]
    yield _share(f"{sort}: with a false or misnamed finding, of {len(results)} (%)", wrong, _FALSE)


def _power(studies: int, excess_ms: float) -> Iterator[Figure]:
    outcomes: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for seed in range(studies):
        faults = _scattered_faults(np.random.default_rng(seed), excess_ms)
        with simulated(replace(_SMALL, seed=2000 + seed, faults=faults)) as study:
            found = {_label(finding)[1:] for finding in diagnose(study).findings}
            seen = per_device(study, ["isp", "hosting", "domain"])
        for fault in faults:
            names = {name: value for name in ("isp", "hosting", "domain") if (value := getattr(fault, name))}
            devices = seen.loc[seen[list(names)].isin(list(names.values())).all(axis=1), "device_id"].nunique()
            size = next(name for name, below in _GROUP_SIZES.items() if devices < below)
            outcomes["an ISP" if fault.cause == "access" else "a domain", size].append(_label(fault)[1:] in found)
    for subject in ("an ISP", "a domain"):
        for size in _GROUP_SIZES:
            if tried := outcomes[subject, size]:
                yield _share(f"Power: {excess_ms:g} ms at {subject}, {size} devices, of {len(tried)} (%)", tried)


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


def _label(each: Finding | Fault) -> tuple[str | None, ...]:
    return each.cause, each.isp, each.hosting, each.domain


def _share(name: str, outcomes: list[bool], target: Target | None = None) -> Figure:
    return Figure(name, {PINGLESS: 100 * mean(outcomes)}, 1, target)
