"""Puts a report together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.rules import rounded_devices
from pingless.query.filter import Filter, listed
from pingless.reports import carrier_codes, method, tested
from pingless.reports.document import Opening, Report, Section
from pingless.reports.openings import Outcome
from pingless.reports.standouts import standouts, with_higher_marked
from pingless.reports.subjects import Subject
from pingless.reports.survey import Plan
from pingless.reports.views import View

_THINNED = "The study is large, so the tests took a sample of its devices and attempts. The tables have them all."
# What every report reads of an attempt.
COLUMNS = (
    *("device_id", "time", "day", "local_hour", "kind", "isp", "country", "network", "radio", "app", "app_version"),
    *(
        "domain",
        "hosting",
        "ip_version",
        "outcome",
        "flags",
        "rtt_ms",
        "wait_ms",
        "ip",
        "load_direction",
        "goodput_kbps",
        "isp_grade",
    ),
)


class Contents(NamedTuple):
    facts: list[tuple[str, str]]
    # Those of the subject's findings that its reader can act on.
    findings: list[Finding]
    exhibits: list[Section]
    tests: list[tested.Test]
    caveats: list[str]
    sections: list[Section]


class Reader(NamedTuple):
    """What sets one sort of report apart."""

    # What it reads of each attempt.
    columns: tuple[str, ...]
    # The peers' figures that it nearly always needs, each with its groups. They can be read before the diagnosis ends.
    usual_views: Callable[[Plan], list[tuple[View, Sequence[str]]]]
    contents: Callable[[Subject], Contents]
    opening: Callable[[Subject, Contents, Outcome], Opening]
    title: str = "Latency report for {}"


def assembled(subject: Subject, reader: Reader, asked: Filter) -> Report:
    contents, plan = reader.contents(subject), subject.plan
    others = [each for each in subject.findings if each not in contents.findings]
    table = tested.table(subject, contents.tests)
    overview = Section("tested", "What was tested", "", table, yardstick="peers")
    poor = standouts(subject, [overview, *contents.sections], contents.findings, others)
    sources = sorted({*subject.sources, *subject.diagnosis.sources})
    return Report(
        title=reader.title.format(subject.title),
        reader=plan.dimension,
        opening=reader.opening(subject, contents, Outcome(others, poor, table)),
        findings=contents.findings,
        others_findings=others,
        exhibits=contents.exhibits,
        standouts=poor,
        tested=with_higher_marked(overview, table),
        caveats=[*carrier_codes.caveats(subject), *contents.caveats, *[_THINNED] * bool(subject.diagnosis.thinned_to)],
        facts=[
            *contents.facts,
            ("Devices", f"{rounded_devices(subject.devices):,} or more"),
            ("Data", method.data(subject.sources, sources)),
            ("Filter", _words(asked)),
        ],
        sections=contents.sections,
        first_day=plan.first_day,
        last_day=plan.last_day,
        sources=sources,
        kinds=[*subject.kinds, *["heavy"] * subject.has_load],
        credits=subject.rows.credits(),
    )


def _words(where: Filter) -> str:
    parts = [
        f"{dimension} {verb} {joiner.join(label(dimension, value) for value in values)}"
        for verb, joiner, conditions in (("is", " or ", where.only), ("is not", " nor ", where.without))
        for dimension, values in listed(conditions).items()
    ]
    return f"Only where {', and '.join(parts)}" if parts else "None"
