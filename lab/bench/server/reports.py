"""`report` as a whole command, for the largest subjects of a study of MopEye's size."""

import subprocess
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pingless.errors import PinglessError
from pingless.storage.database import Database

from bench.server.default_study import ABOUT_D, DefaultStudy, default_study
from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Run, Target

_LARGEST = "SELECT {0} FROM measurements WHERE {0} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
_FURTHER, _FURTHER_QUICK = 60, 4


def reports(run: Run) -> Iterator[Figure]:
    with default_study(run) as (study, database):
        yield from report_figures(run, study, database)


def report_figures(run: Run, study: DefaultStudy, database: Database) -> Iterator[Figure]:
    further = _FURTHER_QUICK if run.quick else _FURTHER
    note = (
        f"Each report is a PDF, of the subject with the most rows. --all is stopped after {further} further reports:"
        f" the ISPs', the countries' and then the largest apps', which cost the most.\n{ABOUT_D}"
    )
    costs = []
    for name in ("isp", "app", "country"):
        with database.connect() as connection:
            ((largest,),) = connection.execute(_LARGEST.format(name))
        costs.append(study.command("report", f"--{name}", largest, "-o", run.folder / "report.pdf"))
        yield study.in_d(f"report --{name}", costs[-1].seconds, 20, note)
    yield study.in_d("report --all, each further one", _each_further_s(study, run.folder / "all", further), 4, note)
    yield Figure("The most memory of a report, MB", {PINGLESS: max(each.megabytes for each in costs)}, 0, Target(2000))


def _each_further_s(study: DefaultStudy, folder: Path, further: int) -> float:
    """The command prints a line as each report is written."""
    command: list[str | Path] = [PINGLESS_COMMAND, "report", "--all", "-o", folder, "--data", study.data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout
        times = [time.perf_counter() for _ in islice(process.stdout, 1 + further)]
        process.terminate()
        errors = process.communicate()[1]
    if len(times) <= further:
        raise PinglessError(f"report --all wrote only {len(times)} reports: {errors.strip()}")
    return (times[-1] - times[0]) / further
