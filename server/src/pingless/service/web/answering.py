"""Answers one researcher's question, in a process of its own: the question comes in and the answer goes out as JSON."""

import gzip
import os
import sys
from collections.abc import Callable, Sequence
from datetime import date
from itertools import islice
from typing import Any

from pingless.errors import PinglessError
from pingless.query import provenance
from pingless.query.counts import COUNTS
from pingless.query.filter import Filter
from pingless.query.opening import open_study
from pingless.query.study import Study
from pingless.query.values import Value, checked
from pingless.service.web import questions
from pingless.service.web.questions import (
    Answer,
    DirectedQuestion,
    Findings,
    Goodput,
    Load,
    Problem,
    Question,
    Summary,
    SummaryQuestion,
)
from pingless.statistics import goodput, load
from pingless.statistics.directions import Directed, keys_of
from pingless.statistics.summary import FIGURES, Group, summarise

_BY_DIRECTION: dict[str, tuple[Callable[..., list[Directed]], Sequence[str], type[Answer]]] = {
    "load": (load.under_load, load.FIGURES, Load),
    "goodput": (goodput.goodput_steps, goodput.FIGURES, Goodput),
}


def summary(study: Study, question: SummaryQuestion) -> Summary | Problem:
    by = checked(map(str, question.by))
    where = question.where(question.kind)
    found = summarise(study, by, where, question.metric, include_all=False)
    groups = list(islice(found.groups, questions.MOST_GROUPS))
    if more := sum(1 for _ in found.groups):
        return _too_many(len(groups) + more)
    return Summary(
        **_provenance(study, by, where, groups),
        groups=[
            questions.Group(
                key=_key(by, group.key),
                counts=dict(zip(COUNTS, group.counts, strict=True)),
                **dict(zip(FIGURES, group.figures, strict=True)),
            )
            for group in groups
        ],
    )


def by_direction(study: Study, subject: str, question: DirectedQuestion) -> Answer | Problem:
    compute, figures, model = _BY_DIRECTION[subject]
    by, where = keys_of([str(name) for name in question.by]), question.where()
    if len(groups := compute(study, by, where)) > questions.MOST_GROUPS:
        return _too_many(len(groups))
    described = [{"key": _key(by, each.key), **dict(zip(figures, each.figures, strict=True))} for each in groups]
    return model.model_validate(_provenance(study, by, where, groups) | {"groups": described})


def findings(study: Study, question: Question) -> Findings:
    from pingless.diagnosis import diagnose

    result = diagnose(study, question.where(), examine=["delay"])
    return Findings(
        sources=result.sources,
        notes=provenance.notes(result.sources, [*_left_out(study, question.where()), *result.credits]),
        findings=[questions.Finding.model_validate(each.to_dict()) for each in result.findings],
        untested=[questions.Untested(**each._asdict()) for each in result.untested],
        proxied_isps=result.proxied_isps,
    )


def _too_many(groups: int) -> Problem:
    return Problem(detail=f"that makes {groups:,} groups, and the most is {questions.MOST_GROUPS:,}")


def _key(by: Sequence[str], values: Sequence[Value]) -> dict[str, bool | int | str | None]:
    return {name: str(value) if isinstance(value, date) else value for name, value in zip(by, values, strict=True)}


def _provenance(study: Study, by: Sequence[str], where: Filter, groups: Sequence[Group | Directed]) -> dict[str, Any]:
    sources = sorted({source for group in groups for source in group.sources})
    pooling = provenance.pooling_note(group.sources for group in groups)
    left_out = [] if "source" in by else _left_out(study, where)
    notes = provenance.notes(sources, [*filter(None, [pooling]), *left_out, *study.credits()])
    return {"sources": sources, "notes": notes}


def _left_out(study: Study, where: Filter) -> list[str]:
    return [provenance.SIMULATION_LEFT_OUT] if provenance.hides_simulation(study.sources(), where) else []


def main() -> None:
    asked = sys.stdin.buffer.read()
    try:
        with open_study(url=os.environ["PINGLESS_DATABASE_URL"]) as study, study.instant():
            if sys.argv[1] == "summary":
                answer: Answer | Problem = summary(study, SummaryQuestion.model_validate_json(asked))
            elif sys.argv[1] in _BY_DIRECTION:
                answer = by_direction(study, sys.argv[1], DirectedQuestion.model_validate_json(asked))
            else:
                answer = findings(study, Question.model_validate_json(asked))
    except PinglessError as error:
        sys.exit(f"pingless: {error}")
    sys.stdout.buffer.write(b"422 " if isinstance(answer, Problem) else b"200 ")
    # Compress the answer, since the server holds it for as long as the researcher takes to read it.
    sys.stdout.buffer.write(gzip.compress(answer.model_dump_json().encode(), compresslevel=1))


if __name__ == "__main__":
    main()
