"""Writes every subject's report into one folder."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from pingless.disclosure.rules import LEAST_DEVICES
from pingless.errors import PinglessError
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.reports import making, writing
from pingless.reports.document import Report
from pingless.reports.survey import Plan
from pingless.terms import Terms

_LONGEST_NAME = 80


class Written(NamedTuple):
    path: Path
    verdict: str
    # How many reports there will be in all.
    of: int


def write_all(study: Study, where: Filter, terms: Terms, folder: Path, file_format: str) -> Generator[Written]:
    """Yields each report once it is written. One is drawn and typeset while the next one's figures are computed."""

    def write(report: Report, path: Path) -> Written:
        writing.write_report(report, terms, path)
        return Written(path, report.verdict, len(plans))

    with study.counting(), ThreadPoolExecutor(1) as writer, ExitStack() as resources:
        writer.submit(writing.prepare, file_format)
        plans, covered = making.every_plan(study, where)
        if not plans:
            raise PinglessError(
                f"no ISP, app or country has {LEAST_DEVICES} devices here, so there is no report to write"
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PinglessError(f"cannot make the folder {folder}: {error.strerror}") from error
        names = dict(zip(plans, file_names(plans), strict=True))
        writing_now: Future[Written] | None = None
        for plan, report in resources.enter_context(closing(making.reports_of(study, plans, where, covered))):
            before, writing_now = writing_now, writer.submit(write, report, folder / f"{names[plan]}.{file_format}")
            if before:
                yield before.result()
        if writing_now:
            yield writing_now.result()


def file_names(plans: Sequence[Plan]) -> list[str]:
    """Names that any file system takes and keeps apart. A hash follows where a name is lost or shared."""
    plain = [f"{plan.dimension}-{_plain(plan.name)}" for plan in plans]
    uses = Counter(plain)
    return [
        name if uses[name] == 1 and not name.endswith("-") else f"{name}~{_hash(plan.name)}"
        for plan, name in zip(plans, plain, strict=True)
    ]


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9._]+", "-", letters)[:_LONGEST_NAME].strip("-.")


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]
