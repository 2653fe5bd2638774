"""How much data there is, and where apps' waiting goes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames, selection
from pingless.query.filter import EVERYTHING, TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics import sampling
from pingless.statistics.marks import sources_of, with_sources
from pingless.statistics.reduction import Aggregated, aggregated, device_totals

_DISTINCT = {"apps": "app", "domains": "domain", "addresses": "ip", "isps": "isp", "countries": "country"}
_SIZES = {"1-99": 1, "100-999": 100, "1,000-4,999": 1000, "5,000-9,999": 5000, "10,000 or more": 10_000}


def census(study: Study, by: str | Sequence[str] = (), where: Filter = EVERYTHING) -> pd.DataFrame:
    """Each group's attempts, its distinct devices, apps, domains, addresses, ISPs and countries, and its days.

    Every attempt counts, timed or not. The group with the most devices comes first.
    """
    by = checked(by)
    attempts = selection.rows(study.engine, [*by, *_DISTINCT.values(), "day", "device_id"], where)
    distinct = [f"count(DISTINCT {column})" for column in _DISTINCT.values()]
    groups = aggregated(study, by, attempts, ["count(*)", *distinct, 'min("day")', 'max("day")'])
    groups.sort(key=lambda group: -group.devices)
    counts = dict.fromkeys(["attempts", *_DISTINCT], "int64")
    return _frame(study, by, groups, counts | {"first_day": "date32", "last_day": "date32"})


def activity(study: Study, of: str = "devices", where: Filter = EVERYTHING) -> pd.DataFrame:
    """How many `devices` or `apps` made each number of `attempts`, in five bands, and the `share` that they made."""
    if of not in ("devices", "apps"):
        raise PinglessError(f"activity is of devices or apps, not {of!r}")
    by, selected = (["app"], where.excluding(app=None)) if of == "apps" else ([], where)
    with study.instant():
        cells = device_totals(study, by, selected, (), {"attempts": "count(*)"})
        sources = sources_of(cells["device_id"].to_numpy(), study.device_sources())
    sizes = cells.groupby(by or "device_id", observed=True)["attempts"].sum().to_numpy()
    band = np.searchsorted(list(_SIZES.values()), sizes, "right") - 1
    frame = pd.DataFrame(
        {
            "attempts": list(_SIZES),
            of: np.bincount(band, minlength=len(_SIZES)),
            "share": np.bincount(band, sizes, len(_SIZES)) / max(sizes.sum(), 1),
        }
    )
    return with_sources(frame, study, [sources] * len(frame))


def time_spent(
    study: Study, by: str | Sequence[str] = (), where: Filter = TCP, *, metric: str = "setup", within: str | None = None
) -> pd.DataFrame:
    """The sum of each group's samples as `total_s`, largest first, and its `share`.

    The share is of all groups' sum, or of the groups that have the same value of the dimension `within`. Apps open
    connections side by side, so this is what the connections waited, and more than their user did.
    """
    by = checked([*checked(by), *([within] if within else [])])
    groups = aggregated(
        study, by, sampling.timed(study.engine, by, where, metric), ["count(*)", "sum(sample_ms) / 1e3"]
    )
    groups.sort(key=lambda group: -round(group.figures[1], 6))
    frame = _frame(study, by, groups, {"samples": "int64", "total_s": "double"})
    wholes = frame["total_s"].groupby(frames.numbered(frame, [within] if within else [])).transform("sum")
    frame.insert(len(by) + 3, "share", frame["total_s"] / wholes)
    return frame


def _frame(study: Study, by: Sequence[str], groups: Sequence[Aggregated], figures: dict[str, str]) -> pd.DataFrame:
    rows = [(*group.key, group.devices, *group.figures) for group in groups]
    frame = frames.from_rows(rows, frames.typed(by) | {"devices": "int64"} | figures)
    return with_sources(frame, study, [group.sources for group in groups])
