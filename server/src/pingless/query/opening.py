"""Opens a study for reading, wherever it is kept."""

import atexit
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from pingless.errors import PinglessError
from pingless.query.study import Study, file_engine
from pingless.storage.database import open_database

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def open_study(
    data: str | Path | None = None,
    url: str | None = None,
    snapshot: str | Path | None = None,
    *,
    spark: "str | SparkSession | None" = None,
    scratch: str | None = None,
) -> Study:
    """The private database in the folder `data`, the database at `url`, or the snapshot in the folder `snapshot`.

    With no argument, PINGLESS_DATA, PINGLESS_DATABASE_URL or PINGLESS_SNAPSHOT says which, and failing those it is
    the private database in the default folder. A snapshot's checksums are verified first.

    DuckDB reads an archive or a snapshot, unless `spark` is a Spark master's URL or a session. Spark needs a `scratch`
    folder or URL that all its machines share. These two default to PINGLESS_SPARK and PINGLESS_SCRATCH, and
    `spark=""` does without.
    """
    spark = os.environ.get("PINGLESS_SPARK") if spark is None else spark
    scratch = scratch or os.environ.get("PINGLESS_SCRATCH")
    if data is None and url is None and snapshot is None:
        data, url, snapshot = (
            os.environ.get(f"PINGLESS_{name}") or None for name in ("DATA", "DATABASE_URL", "SNAPSHOT")
        )
    given = [place for place in (data, url, snapshot) if place is not None]
    if len(given) > 1 or "" in given:
        raise PinglessError("name one place for the study: a data folder, a database URL or a snapshot")
    with ExitStack() as resources:
        if snapshot:
            from pingless.query.snapshot import read_snapshot

            files = resources.enter_context(file_engine(spark, scratch))
            read_snapshot(Path(snapshot).expanduser(), files)
            study = Study(files, resources.pop_all())
        else:
            database = resources.enter_context(open_database(Path(data).expanduser() if data else None, url))
            engine = resources.enter_context(Study.of(database, spark=spark, scratch=scratch)).engine
            study = Study(engine, resources.pop_all())
    atexit.register(study.close)
    return study
