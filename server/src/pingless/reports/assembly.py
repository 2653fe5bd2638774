"""Puts a report together, and words its verdict so that it claims no more than its pages show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.rules import rounded_devices
from pingless.query.filter import Filter, listed
from pingless.reports import tested
from pingless.reports.document import Report, Section
from pingless.reports.exhibits import exhibit
from pingless.reports.standouts import standouts, with_higher_marked
from pingless.reports.subjects import Subject
from pingless.reports.survey import Plan
from pingless.reports.views import View

_MOST_EXHIBITS = 6
_THINNED = "The study is large, so the tests took a sample of its devices and attempts. The tables have them all."
# What every report reads of an attempt.
COLUMNS = (
    *("device_id", "time", "day", "local_hour", "kind", "isp", "country", "network", "radio", "app", "app_version"),
    *("domain", "hosting", "ip_version", "outcome", "flags", "rtt_ms", "wait_ms"),
)


class Contents(NamedTuple):
    facts: list[tuple[str, str]]
    # Those of the subject's findings that its reader can act on.
    findings: list[Finding]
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
    # What the verdict says was tested, with a place for the name.
    about: str


def assembled(subject: Subject, reader: Reader, asked: Filter) -> Report:
    contents, plan = reader.contents(subject), subject.plan
    others = [each for each in subject.findings if each not in contents.findings]
    table = tested.table(subject, contents.tests)
    overview = Section("tested", "What was tested", "", table, yardstick="peers")
    poor = standouts(subject, [overview, *contents.sections], contents.findings, others)
    return Report(
        title=f"Latency report for {subject.name}",
        reader=plan.dimension,
        verdict=_verdict(reader.about.format(subject.name), contents, others, poor),
        findings=contents.findings,
        others_findings=others,
        exhibits=[exhibit(subject, each, number) for number, each in enumerate(contents.findings[:_MOST_EXHIBITS], 1)],
        standouts=poor,
        tested=with_higher_marked(overview, table),
        caveats=[*contents.caveats, *[_THINNED] * bool(subject.diagnosis.thinned_to)],
        facts=[
            *contents.facts,
            ("Devices", f"{rounded_devices(subject.devices):,} or more"),
            ("Filter", _words(asked)),
        ],
        sections=contents.sections,
        first_day=plan.first_day,
        last_day=plan.last_day,
        sources=subject.diagnosis.sources,
        credits=subject.rows.credits(),
    )


def _verdict(about: str, contents: Contents, others: Sequence[Finding], poor: Sequence[str]) -> str:
    if contents.findings:
        return f"The study found {_problems(contents.findings)} {about}."
    problem = f"{'other problem' if others else 'problem'} {about}"
    if not contents.tests[0].was_made:
        verdict = f"The study cannot tell whether there is any {problem}{', but some figures are poor' * bool(poor)}."
    elif poor:
        verdict = f"The tests established no {problem}, but some figures are poor."
    elif any(each.is_doubtful for each in contents.tests):
        verdict = f"The tests established no {problem}, but cannot rule one out."
    else:
        verdict = f"The tests listed below found no {problem}."
    return f"Your users meet {_problems(others)} whose cause lies elsewhere. {verdict}" if others else verdict


def _problems(findings: Sequence[Finding]) -> str:
    return "one problem" if len(findings) == 1 else f"{len(findings)} problems"


def _words(where: Filter) -> str:
    parts = [
        f"{dimension} {verb} {joiner.join(label(dimension, value) for value in values)}"
        for verb, joiner, conditions in (("is", " or ", where.only), ("is not", " nor ", where.without))
        for dimension, values in listed(conditions).items()
    ]
    return f"Only where {', and '.join(parts)}" if parts else "None"
