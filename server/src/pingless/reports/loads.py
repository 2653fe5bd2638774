"""The sections on what happens while a link is busy: idle against loaded delay, and the speed of large transfers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import largest_first
from pingless.query.filter import EVERYTHING, fair_to_isps
from pingless.reports.document import Plot, Section, sides_of
from pingless.reports.subjects import Subject
from pingless.reports.views import ADDED, GOODPUT, IDLE_AND_LOADED, View
from pingless.statistics.load import STEPS, responsiveness

DIRECTION = "load_direction"
FAIR = View(fair_to_isps(EVERYTHING), measure=ADDED)
GRADES = (
    f"The grade is that of the busy round trip: excellent under {STEPS['excellent']} ms, good under {STEPS['good']},"
    f" fair under {STEPS['fair']}, and else poor. A far server lowers it too, so judge a queue by the delay added."
    " Each time is a median of its own, so they need not add up."
)
STEPPED = (
    "The median speed of large transfers. Devices send only coarse steps, so each figure is the lower end of one. The"
    " user's plan and Wi-Fi and the server limit it too, so it is no test of a line's capacity."
)


def view_of(subject: Subject) -> View:
    """A developer's users are all its own, but an ISP does not answer for weak Wi-Fi, hotspots or roaming."""
    return View(EVERYTHING, measure=ADDED) if subject.plan.dimension == "app" else FAIR


def graded(figures: pd.DataFrame) -> pd.DataFrame:
    """Grades the rounded time, so that the grade fits the figure beside it and says no more."""
    return figures.assign(responsiveness=[responsiveness(each) for each in figures["loaded_ms"]])


def delay(subject: Subject, view: View) -> Section:
    figures = _with_other_isps(subject, view.measuring(IDLE_AND_LOADED)) if subject.has_load else pd.DataFrame()
    text = (
        "Handshakes while the device's own traffic filled its link, against the same device's to the same destination"
        f" when idle. {GRADES}"
    )
    plot = Plot("loaded", "Round trip (ms)", grouped_by=[DIRECTION] * ("basis" in figures))
    return Section("load", "Idle and under load", text, graded(figures) if len(figures) else figures, chart=plot)


def as_found(finding: Finding) -> Section:
    """A finding's own figures. It can rest on devices that have too few loaded attempts for the table of delays."""
    usual = round(finding.evidence.expected_ms or 0)
    added = usual + np.array([finding.excess_ms, finding.low_ms, finding.high_ms], float)
    own = dict(zip(("added_ms", "added_low_ms", "added_high_ms"), added, strict=True))
    if finding.evidence.yardstick == "peers":
        own["peer_ms"] = usual
    figures = pd.DataFrame([{DIRECTION: finding.load_direction, "devices": finding.devices} | own])
    return Section("", "", "What a busy link adds to a round trip.", figures, chart=Plot("added", ADDED.axis))


def goodput(subject: Subject) -> Section:
    view = view_of(subject).measuring(GOODPUT)
    if subject.plan.dimension == "app":
        figures = largest_first(subject.own(view.known("domain"), ["domain", DIRECTION]))
    else:
        figures = _with_other_isps(subject, view)
    return Section("goodput", "Large transfers", STEPPED, figures)


def _with_other_isps(subject: Subject, view: View) -> pd.DataFrame:
    """Each direction's row, and below it the peers' if the subject is an ISP."""
    own = subject.own(view, [DIRECTION])
    if own.empty or subject.plan.dimension != "isp":
        return own
    peers = subject.peers.figures(view, [DIRECTION])
    sides = own, peers[peers[DIRECTION].isin(own[DIRECTION])]
    both = pd.concat(side.assign(basis=name) for side, name in zip(sides, sides_of("isp"), strict=True))
    return both.sort_values(DIRECTION, key=lambda each: each.astype(str), kind="stable", ignore_index=True)


def gains(section: Section) -> Sequence[str]:
    """A deep queue is worth mending even where the peers have one too, and it is no finding."""
    assert section.figures is not None
    if section.figures.empty:
        return []
    own = section.figures[section.figures["basis"] == sides_of("isp")[0]]
    deep = own[own[DIRECTION].isin(["download", "upload"]) & (own["added_low_ms"] >= STEPS["good"])]
    return [
        f"{label(DIRECTION, row[DIRECTION])} add {row['added_ms']:,.0f} ms to your users' round trips. Active queue"
        " management, such as fq_codel, CAKE or PIE, keeps such a queue short."
        for row in deep.nlargest(1, "added_low_ms").to_dict("records")
    ]
