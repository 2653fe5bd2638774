"""How often each kind of trouble is found in a plain study, and how often a healthy one has a finding."""

from collections import defaultdict
from collections.abc import Iterator

from bench.server.calibration.judging import judge
from bench.server.calibration.shares import COVERED, FALSE, FOUND, percent, share
from bench.server.calibration.trials import trial
from bench.server.calibration.troubles import TROUBLES
from bench.server.frame import PINGLESS, Figure

_NOTE = "For a kind of trouble, Pingless's figure counts the studies whose only finding has every field right."


def found(seeds: range) -> Iterator[Figure]:
    covered = defaultdict(list)
    for kind in TROUBLES:
        verdicts = []
        for plan, truth, findings in (trial(kind, seed) for seed in seeds):
            assert truth
            verdicts.append(verdict := judge(truth, findings))
            # Where healthy subjects differ a little, the planted size is not the true excess.
            if verdict.covered is not None and not plan.options["spread_ms"]:
                covered["a time" if truth.symptom in ("delay", "load") else "a rate"].append(verdict.covered)
        values = {
            PINGLESS: percent([each.once for each in verdicts]),
            "rightly named": percent([each.named for each in verdicts]),
            "noticed": percent([each.noticed for each in verdicts]),
        }
        yield Figure(f"Found: {kind}, of {len(seeds)} (%)", values, 0, FOUND, _NOTE)
    for size, outcomes in covered.items():
        yield share(f"Plain studies: 95% intervals of {size} that hold the truth", outcomes, COVERED)


def false_findings(seeds: range) -> Figure:
    return share("Healthy plain studies with a finding", [bool(trial("healthy", n).findings) for n in seeds], FALSE)
