"""How often the network fails an attempt."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pingless.query import frames
from pingless.query.counts import ANSWERED, CONDITIONS, FAILURES, INFERRED, SENT_AGAIN
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics import across_devices, sampling
from pingless.statistics.marks import sources_of, with_sources
from pingless.statistics.reduction import device_totals

TESTS = {
    "attempts": "true",
    "aborted": CONDITIONS["aborted"],
    "interrupted": CONDITIONS["interrupted"],
    "judged": f"outcome <> 'aborted' AND NOT ({CONDITIONS['interrupted']}) AND NOT ({INFERRED})",
    "failed": f"{CONDITIONS['failures']} AND NOT ({INFERRED})",
    **{f"failed_{outcome}": f"{CONDITIONS[outcome]} AND NOT ({INFERRED})" for outcome in FAILURES},
}
_RATES = ("rate", "device_rate", "low", "high")


def failure_rates(study: Study, by: str | Sequence[str] = (), where: Filter = TCP) -> pd.DataFrame:
    """One row for each group, busiest first. Rates are fractions.

    An attempt is `judged` unless its app `aborted` it or a sleep or a network change `interrupted` it unanswered.
    Nor is an encrypted look-up judged, since its errors cannot be seen.
    `rate` is `failed` over `judged`, pooled. `device_rate` is the mean of each device's own rate, and `low` to
    `high` is its 95% interval, which needs six devices. The `failed_*` columns split `failed` by outcome, and
    `devices_failing` counts the devices that had a failure.
    """
    by = checked(by)
    with study.instant():
        cells = device_totals(study, by, where, ("outcome", "flags"), _counted(TESTS))
        source_of = study.device_sources()
    members, device_ids = frames.split(cells, by)[1], cells["device_id"].to_numpy()
    totals = cells[list(TESTS)].groupby(frames.numbered(cells, by)).sum().reset_index(drop=True)
    frame = across_devices.rates(cells, by).join(totals).assign(rate=totals["failed"] / totals["judged"])
    frame = frame.reindex(columns=[*by, *list(TESTS)[:5], "devices", *_RATES, *list(TESTS)[5:], "devices_failing"])
    frame = with_sources(frame, study, [sources_of(device_ids[group], source_of) for group in members])
    return frame.sort_values("attempts", ascending=False, kind="stable", ignore_index=True)


def device_faults(study: Study, by: Sequence[str], where: Filter) -> pd.DataFrame:
    """Each device's attempts in each group: those `failed` of the `judged`, and `resent` of the `answered`.

    As in a diagnosis, attempts under heavy load and encrypted look-ups do not count.
    """
    tests = {name: TESTS[name] for name in ("judged", "failed")}
    answered = f"{ANSWERED} AND NOT ({INFERRED})"
    tests |= {"answered": answered, "resent": f"{answered} AND {SENT_AGAIN}"}
    return device_totals(
        study, by, sampling.unloaded(by, where), ("outcome", "flags", "wait_ms", "rtt_ms"), _counted(tests)
    )


def _counted(tests: Mapping[str, str]) -> dict[str, str]:
    return {name: f"count(*) FILTER (WHERE {test})" for name, test in tests.items()}
