"""Chooses the chart that shows a finding: by hour of the day, over time, by percentile, by device or by version."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

import pandas as pd

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import largest_first
from pingless.query.filter import Values
from pingless.reports import loads, sections
from pingless.reports.document import Plot, Section
from pingless.reports.subjects import Subject, what
from pingless.reports.views import MEASURES, View

# An incident is shown with this many days on each side: by the hour if it is this short, or else by the day.
_SHORT = timedelta(2)
_AROUND = timedelta(14)
_MOST_ROWS = 12
MOST_EXHIBITS = 6
# A lasting trouble is shown by the week unless this share of days has a figure.
_LEAST_FILLED = 0.75
# Without weak Wi-Fi and roaming, a chart could be subtracted from the report's trend to leave the few who had them.
_UNMATCHED = " Unlike the finding's, these figures are not like for like."
_PLACES = {"hosting": "to", "domain": "to", "isp": "on", "country": "in", "network": "on", "ip_version": "over"}


def exhibits(subject: Subject, findings: Sequence[Finding]) -> list[Section]:
    return [exhibit(subject, each, number) for number, each in enumerate(findings[:MOST_EXHIBITS], 1)]


def exhibit(subject: Subject, finding: Finding, number: int) -> Section:
    names = {key: value for key, value in finding.names.items() if key not in (subject.plan.dimension, "kind")}
    if finding.symptom == "load":
        return replace(_of_load(subject, finding, names), name=f"finding_{number}")
    whole = _view(subject, finding)
    if finding.app_version:
        section = _rows(subject, whole, "app_version", finding)
    elif subject.plan.dimension == "app" and not finding.began and (part := _part(finding)):
        del names[part]
        section = _rows(subject, whole.narrow(**names), part, finding)
    else:
        # Other apps need not use this one's servers, so they are shown with all of theirs.
        shared = {key: value for key, value in names.items() if key not in ("hosting", "domain")}
        theirs = whole.narrow(**(names if subject.plan.dimension == "isp" else shared))
        section = _line(subject, whole.narrow(**names), theirs, finding)
    words = _PLACES | ({"domain": "of"} if whole.kind == "dns" else {})
    places = [f"{word} {label(key, names[key])}" for key, word in words.items() if key in names]
    places = places[1:] if "domain" in names and "hosting" in names else places
    text = f"{' '.join([what(whole), *places])}, {section.text}{_UNMATCHED * (finding.evidence.yardstick == 'peers')}"
    return replace(section, name=f"finding_{number}", text=text)


def _of_load(subject: Subject, finding: Finding, names: Mapping[str, Values]) -> Section:
    """A queue that comes and goes is shown along the hours or days, where enough of those have a figure."""
    # The idle attempts are needed too.
    view = loads.view_of(subject).narrow(**{name: value for name, value in names.items() if name != "load"})
    view = view.narrow(load_direction=finding.load_direction)
    if finding.local_hours or finding.share or finding.began or finding.ended:
        section = _line(subject, view, view, finding)
        if section.is_drawn:
            return replace(section, text=f"{what(view)}, {section.text}")
    section = loads.delay(subject, view)
    has_both_sides = section.figures is not None and len(section.figures) > 1
    return section if has_both_sides else loads.as_found(finding)


def _view(subject: Subject, finding: Finding) -> View:
    view = subject.view(finding.kind) if finding.kind else subject.main
    if finding.evidence.measure == "dns":
        view = subject.view("dns").narrow(resolver="isp") if finding.isp else subject.view("dns")
    elif finding.evidence.measure == "tls":
        view = replace(view, metric="handshake")
    return view.measuring(MEASURES[finding.symptom])


def _part(finding: Finding) -> str | None:
    """The dimension in which a finding marks some of an app's users out from the rest."""
    return next((name for name in ("isp", "country", "ip_version") if name in finding.names), None)


def _rows(subject: Subject, view: View, dimension: str, finding: Finding) -> Section:
    figures = largest_first(subject.own(view.known(dimension), [dimension]))
    is_named = figures[dimension].isin([finding.names[dimension], finding.evidence.last_version])
    figures = pd.concat([figures[is_named], figures[~is_named]], ignore_index=True).head(_MOST_ROWS)
    if dimension == "app_version":
        figures = figures.iloc[sorted(figures.index, key=lambda row: _in_order(figures[dimension][row]))]
    return Section("", "", f"by {sections.NOUNS[dimension]}.", figures, chart=Plot("rows", view.measure.axis))


def _in_order(version: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), version)


def _line(subject: Subject, view: View, theirs: View, finding: Finding) -> Section:
    plan, axis = subject.plan, view.measure.axis
    first = finding.began or datetime.combine(plan.first_day, time.min, UTC)
    last = finding.ended or datetime.combine(plan.last_day + timedelta(1), time.min, UTC)

    def along(by: list[str], words: str, plot: Plot, around: timedelta | None = None) -> Section:
        days = {} if around is None else {"day": list(pd.date_range(first - around, last + around).date)}
        # By the day, the peers' whole period gives the same figures, and the trend has often read it already.
        peers = theirs if by == ["day"] else theirs.narrow(**days)
        figures = subject.beside_peers(view.narrow(**days).known(*{"local_hour"} & {*by}), by, peers)
        return Section("", "", words, figures, chart=plot)

    during = timedelta(0) if finding.began or finding.ended else None
    if finding.local_hours:
        return along(["local_hour"], "by each device's clock.", Plot("line", axis, finding.local_hours), during)
    if finding.share:
        return along(["band"], "with the devices ranked by their own figure.", Plot("line", axis), during)
    if during is not None:
        plot = Plot("line", axis, (first, last))
        if last - first < _SHORT:
            hourly = along(["day", "hour"], "each UTC hour that has five devices.", plot, _SHORT)
            if hourly.figures is not None and len(hourly.figures) >= _SHORT // timedelta(hours=1):
                return hourly
        period = sections.period_for(last - first)
        return along([period], f"each UTC {period}.", plot, _AROUND if period == "day" else None)
    if finding.symptom == "tail":
        return along(["percentile"], "at each percentile of the median device.", Plot("line", "Time (ms)"))
    period = sections.period_for(plan.length)
    section = along([period], f"each UTC {period}.", Plot("line", axis))
    return along(["week"], "each UTC week.", Plot("line", axis)) if _has_gaps(section, plan.length) else section


def _has_gaps(section: Section, length: timedelta) -> bool:
    """Days with too few devices for a figure would make a steady trouble look as if it came and went."""
    assert section.figures is not None
    known = section.figures.filter(["failure_rate", "device_median_ms"]).count().sum()
    return "day" in section.figures and known < _LEAST_FILLED * length.days
