"""Answers one researcher's question, in a process of its own: the question comes in and the answer goes out as JSON."""

import gzip
import os
import sys
from datetime import date
from itertools import islice

from pingless.errors import PinglessError
from pingless.query import provenance
from pingless.query.counts import COUNTS
from pingless.query.filter import Filter
from pingless.query.opening import open_study
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.service.web import questions
from pingless.service.web.questions import Findings, Problem, Question, Summary, SummaryQuestion
from pingless.statistics.summary import FIGURES, summarise


def summary(study: Study, question: SummaryQuestion) -> Summary | Problem:
    by = checked(map(str, question.by))
    where = question.where(question.kind)
    found = summarise(study, by, where, question.metric, include_all=False)
    groups, sources = list(islice(found.groups, questions.MOST_GROUPS)), list(found.sources)
    if more := sum(1 for _ in found.groups):
        return Problem(detail=f"that makes {len(groups) + more:,} groups, and the most is {len(groups):,}")
    pooling = provenance.pooling_note(group.sources for group in groups)
    left_out = [] if "source" in by else _left_out(study, where)
    return Summary(
        sources=sources,
        notes=provenance.notes(sources, [*filter(None, [pooling]), *left_out, *study.credits()]),
        groups=[
            questions.Group(
                key={name: str(v) if isinstance(v, date) else v for name, v in zip(by, group.key, strict=True)},
                counts=dict(zip(COUNTS, group.counts, strict=True)),
                **dict(zip(FIGURES, group.figures, strict=True)),
            )
            for group in groups
        ],
    )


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


def _left_out(study: Study, where: Filter) -> list[str]:
    return [provenance.SIMULATION_LEFT_OUT] if provenance.hides_simulation(study.sources(), where) else []


def main() -> None:
    asked = sys.stdin.buffer.read()
    try:
        with open_study(url=os.environ["PINGLESS_DATABASE_URL"]) as study, study.instant():
            if sys.argv[1] == "summary":
                answer: Summary | Findings | Problem = summary(study, SummaryQuestion.model_validate_json(asked))
            else:
                answer = findings(study, Question.model_validate_json(asked))
    except PinglessError as error:
        sys.exit(f"pingless: {error}")
    sys.stdout.buffer.write(b"422 " if isinstance(answer, Problem) else b"200 ")
    # Compress the answer, since the server holds it for as long as the researcher takes to read it.
    sys.stdout.buffer.write(gzip.compress(answer.model_dump_json().encode(), compresslevel=1))


if __name__ == "__main__":
    main()
