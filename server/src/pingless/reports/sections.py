"""The sections that both sorts of report have."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import pandas as pd

from pingless.query.filter import TCP
from pingless.reports import tested
from pingless.reports.document import Plot, Section
from pingless.reports.standouts import OFTEN
from pingless.reports.subjects import Subject, what
from pingless.reports.survey import Plan
from pingless.reports.views import FAILED, FAILED_OR_DENIED, MEDIAN, View

NOUNS = {"country": "country", "isp": "ISP", "app_version": "app version", "ip_version": "IP version"}
_MOST_DAILY_POINTS = 92
_NO_FAILURES = "No destination failed for five devices."


def period_for(length: timedelta) -> str:
    return "day" if length.days <= _MOST_DAILY_POINTS else "week"


def usual_views(plan: Plan) -> list[tuple[View, Sequence[str]]]:
    every_kind = tested.every_kind(plan)
    return [(every_kind, ["kind"]), (every_kind.measuring(FAILED), ["kind"]), (View(TCP), [period_for(plan.length)])]


def first_drawn(sections: Iterable[Section]) -> Section | None:
    return next((each for each in sections if each.is_drawn), None)


def overview(subject: Subject) -> Section | None:
    """The chart that a subject has even with very little data."""
    view = tested.every_kind(subject.plan, subject.main.metric)
    figures = subject.own(view, ["kind"]) if subject.plan.isps else subject.beside_peers(view, ["kind"])
    text = "The median time of each kind of attempt, whatever its destination."
    return first_drawn([Section("overview", "At a glance", text, figures, chart=Plot("rows", MEDIAN.axis))])


def trend(subject: Subject) -> Section:
    period = period_for(subject.plan.length)
    text = f"{what(subject.main)}, each UTC {period}. The devices change, so a step need not be the network's."
    figures = subject.beside_peers(subject.main, [period])
    return Section("trend", "Over time", text, figures, chart=Plot("line", MEDIAN.axis), yardstick="line")


def tail(subject: Subject) -> Section:
    main = subject.main
    figures = subject.beside_peers(tested.every_kind(subject.plan, main.metric), ["kind", "percentile"])
    figures = figures[figures["kind"] == main.kind].drop(columns="kind").reset_index(drop=True)
    text = (
        f"{what(main)}, at each percentile of the median device. A line that climbs away on the right means that a"
        " share of attempts is very slow, whatever the median."
    )
    return Section("tail", "The slowest attempts", text, figures, chart=Plot("line", "Time (ms)"))


def failure_trend(subject: Subject) -> list[Section]:
    """Shown only if much failed on some day. An outage that the peers share is no finding, but must be said."""
    view, period = subject.main.measuring(FAILED), period_for(subject.plan.length)
    own = subject.own(view, [period])
    if not (own["failure_low"].fillna(own["failure_rate"]) >= OFTEN).any():
        return []
    text = f"{what(view)}, each UTC {period}. A rise that the others share is not counted as a finding."
    figures, plot = subject.beside_peers(view, [period]), Plot("line", FAILED.axis)
    return [Section("failure_trend", "Failures over time", text, figures, chart=plot, yardstick="peers")]


def failures(subject: Subject) -> Section:
    view, by = tested.every_kind(subject.plan).measuring(FAILED), ["domain", "hosting", "kind"]
    figures = subject.own(view, by)
    if named := [each.domain for each in subject.findings if each.domain and each.symptom == "failures"]:
        in_full = subject.own(view.narrow(domain=named).measuring(FAILED_OR_DENIED), by)
        figures = pd.concat([in_full, figures[~figures["domain"].isin(named)]], ignore_index=True)
    figures = figures.dropna(subset="failure_rate")
    text = (
        "Refused, unanswered and unreachable attempts, and failed look-ups, as the mean of devices' own rates. One that"
        " the app gave up is no failure, nor is silence across a sleep or a change of network. An answer that a name"
        " does not exist counts only if a finding is about that name. A row needs five devices with a failure. The"
        " surest rate is first."
    )
    ordered = figures.sort_values(["failure_low", "failure_rate"], ascending=False, kind="stable", ignore_index=True)
    return Section("failures", "Failures", text, ordered, 12, yardstick="peers", if_empty=_NO_FAILURES)
