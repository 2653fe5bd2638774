"""What the API takes and gives. These classes are its schema."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pingless.errors import PinglessError
from pingless.query.dimensions import DIMENSIONS, METRICS, check_metric
from pingless.query.filter import Filter, parse_conditions

MOST_GROUPS = 100_000

Dimension = StrEnum("Dimension", list(DIMENSIONS))  # type: ignore[misc]
Metric = StrEnum("Metric", {name: name for name in METRICS})  # type: ignore[misc]
# Pydantic alone would read a number as a Unix time.
Day = Annotated[date, BeforeValidator(lambda text: date.fromisoformat(text) if isinstance(text, str) else text)]
Conditions = Annotated[list[Annotated[str, Field(pattern=f"^({'|'.join(DIMENSIONS)})=")]], Field(max_length=100)]


class Question(BaseModel):
    # A misspelt filter must not be ignored in silence.
    model_config = ConfigDict(extra="forbid")

    since: Day = Field(date.min, description="The first UTC day to cover.")
    until: Day = Field(date.max, description="The last UTC day to cover.")
    only: Conditions = Field([], description="DIMENSION=VALUE, such as country=IN. Repeatable. No value means unknown.")
    without: Conditions = Field([], description="The same, for attempts to leave out.")

    def where(self, kind: str | None = None) -> Filter:
        since, until = None if self.since == date.min else self.since, None if self.until == date.max else self.until
        return Filter(kind, since, until, parse_conditions(self.only), parse_conditions(self.without))

    @model_validator(mode="after")
    def _is_a_filter(self) -> Self:
        try:
            self.where()
        except PinglessError as error:
            raise ValueError(str(error)) from None
        return self


class SummaryQuestion(Question):
    by: list[Dimension] = Field([], max_length=8, description="What to group by. Repeatable.")
    kind: Literal["tcp", "dns", "quic", "ping"] = Field("tcp", description="Which attempts.")
    metric: Metric = Field(Metric("rtt"), description="Which of their times.")

    @model_validator(mode="after")
    def _has_that_time(self) -> Self:
        check_metric(self.metric, self.kind)
        return self


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, in words.")


class Answer(BaseModel):
    sources: list[str] = Field(description="Where the data is from. `synthetic` is simulated, and `atlas` is probes.")
    notes: list[str] = Field(description="What to say wherever the figures are shown, credits included.")


class Group(BaseModel):
    key: dict[str, bool | int | str | None] = Field(description="The value of each dimension; null if unknown.")
    attempts: int
    samples: int = Field(description="Attempts with a usable time.")
    devices: int = Field(description="Devices with a sample.")
    median_ms: float | None = Field(description="Of all samples pooled.")
    p95_ms: float | None = Field(description="Of all samples pooled.")
    device_median_ms: float | None = Field(description="The median of each device's own median.")
    low_ms: float | None = Field(description="Its 95% interval, which needs six devices.")
    high_ms: float | None
    counts: dict[str, int] = Field(description="Outcomes, and what each flag or a proxy excluded or marked.")


class Summary(Answer):
    groups: list[Group]


class Finding(BaseModel):
    cause: Literal["hosting", "domain", "isp_core", "access", "isp", "resolver", "peering", "mapping", "release"]
    isp: str | None
    hosting: str | None
    domain: str | None
    excess_ms: float | None = Field(description="The median device's time above what was expected.")
    low_ms: float | None = Field(description="Its 95% interval.")
    high_ms: float | None
    devices: int
    since: date | None = Field(description="The fault's first day, if the data shows one.")
    until: date | None = Field(description="Its last day, if it has ended.")
    sentence: str
    check: str = Field(description="What its owner should look at first.")


class Untested(BaseModel):
    test: str
    isp: str | None
    hosting: str | None
    domain: str | None
    devices: int
    reason: Literal["few_devices", "few_days", "nothing_to_compare", "inconclusive"]


class Findings(Answer):
    findings: list[Finding]
    untested: list[Untested] = Field(description="Subjects about which the absence of a finding says nothing.")
    proxied_isps: list[str] = Field(description="Where a proxy answers the SYN, so connect times were not tested.")


class Month(BaseModel):
    month: str = Field(description="In UTC, as YYYY-MM.")
    published_at: datetime


class PublicRow(BaseModel):
    table: Literal["apps", "hosting", "isps", "radios", "apps_by_isp"]
    source: str
    kind: str
    app: str | None
    hosting: str | None
    country: str | None
    isp: str | None
    network: str | None
    radio: str | None
    devices: int = Field(description="At least five, and rounded down to a multiple of five.")
    samples: int = Field(description="Rounded down.")
    device_median_ms: float = Field(description="The median of each device's own median, in whole milliseconds.")
    low_ms: float | None = Field(description="Its 95% interval.")
    high_ms: float | None


class PublicTables(Answer, Month):
    rows: list[PublicRow]
