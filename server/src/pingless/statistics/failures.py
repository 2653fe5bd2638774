"""How often the network fails an attempt."""

from collections.abc import Sequence

import pandas as pd

from pingless.query import frames
from pingless.query.counts import CONDITIONS, FAILURES
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics.inference import rate_interval
from pingless.statistics.marks import sources_of, with_sources
from pingless.statistics.reduction import device_totals

TESTS = {
    "attempts": "true",
    "aborted": CONDITIONS["aborted"],
    "interrupted": CONDITIONS["interrupted"],
    "judged": f"outcome <> 'aborted' AND NOT ({CONDITIONS['interrupted']})",
    "failed": CONDITIONS["failures"],
    **{f"failed_{outcome}": CONDITIONS[outcome] for outcome in FAILURES},
}
_RATES = ("rate", "device_rate", "low", "high")


def failure_rates(study: Study, by: str | Sequence[str] = (), where: Filter = TCP) -> pd.DataFrame:
    """One row for each group, busiest first. Rates are fractions.

    An attempt is `judged` unless its app `aborted` it or a sleep or a network change `interrupted` it unanswered.
    `rate` is `failed` over `judged`, pooled. `device_rate` is the mean of each device's own rate, and `low` to
    `high` is its 95% interval, which needs six devices. The `failed_*` columns split `failed` by outcome, and
    `devices_failing` counts the devices that had a failure.
    """
    by = checked(by)
    aggregates = {name: f"count(*) FILTER (WHERE {test})" for name, test in TESTS.items()}
    with study.instant():
        cells = device_totals(study, by, where, ("outcome", "flags"), aggregates)
        source_of = study.device_sources()
    counts = {name: cells[name].to_numpy() for name in TESTS}
    device_ids = cells["device_id"].to_numpy()
    keys, members = frames.split(cells, by)
    rows = []
    for group in members:
        judged = group[counts["judged"][group] > 0]
        failed, tried = counts["failed"][judged], counts["judged"][judged]
        row: dict[str, float | None] = {name: column[group].sum() for name, column in counts.items()}
        row["devices"], row["devices_failing"] = len(judged), (failed > 0).sum()
        if len(judged):
            row["rate"], row["device_rate"] = failed.sum() / tried.sum(), (failed / tried).mean()
            row["low"], row["high"] = rate_interval(failed, tried) or (None, None)
        rows.append(row)
    names = [*list(TESTS)[:5], "devices", *_RATES, *list(TESTS)[5:], "devices_failing"]
    columns = {name: "double" if name in _RATES else "int64" for name in names}
    frame = keys.join(frames.from_rows([[row.get(name) for name in names] for row in rows], columns))
    frame = with_sources(frame, study, [sources_of(device_ids[group], source_of) for group in members])
    return frame.sort_values("attempts", ascending=False, kind="stable", ignore_index=True)
