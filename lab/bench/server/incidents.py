"""What it costs to compare two sides, and to keep the incidents current, on a study of MopEye's size."""

from collections.abc import Iterator

from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.server.default_study import ABOUT_D, D, default_study
from bench.server.fleet import enrolled, serving, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Run

_UPLOAD_RECORDS = 80
# The two largest carriers of one country.
_ISPS = ("Avelorn Mobile", "Brindlecom Wireless")


def incidents(run: Run) -> Iterator[Figure]:
    with (
        default_study(run) as (study, database),
        serving(run, database, "--no-maintenance") as server,
        server.channel() as channel,
    ):

        def timed(name: str, *words: str) -> Figure:
            return Figure(
                f"{name}, s", {PINGLESS: study.command(*words).seconds, D: study.duckdb_s()}, 2, None, ABOUT_D
            )

        (device,) = enrolled(server, 1)
        yield timed("compare, the last week", "compare")
        yield timed("compare, two ISPs", "compare", "isps", *_ISPS)
        yield timed("compare, an ISP with all others", "compare", "isps", _ISPS[0])
        yield timed("Incidents, the whole history", "incidents", "refresh")
        StudyServiceStub(channel).Upload(device.upload_request(unnumbered_batch(_UPLOAD_RECORDS, 0)))
        yield timed("Incidents, after an upload", "incidents", "refresh", "--in-background")
