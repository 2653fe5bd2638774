"""What the API takes and gives. These classes are its schema."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from pingless.disclosure import dictionary
from pingless.errors import PinglessError
from pingless.incidents.revising import STANDING, Status
from pingless.query.dimensions import DIMENSIONS, METRICS, check_metric
from pingless.query.filter import Filter, parse_conditions

MOST_GROUPS = 100_000

Dimension = StrEnum("Dimension", list(DIMENSIONS))  # type: ignore[misc]
Metric = StrEnum("Metric", {name: name for name in METRICS})  # type: ignore[misc]
# Pydantic alone would read a number as a Unix time.
Day = Annotated[date, BeforeValidator(lambda text: date.fromisoformat(text) if isinstance(text, str) else text)]
# Only the schema has this pattern: the filter's own check says in words what is wrong.
Condition = Annotated[str, Field(json_schema_extra={"pattern": f"^({'|'.join(DIMENSIONS)})="})]
Conditions = Annotated[list[Condition], Field(max_length=100)]
Dimensions = Annotated[
    list[Dimension], BeforeValidator(lambda given: [name for names in given for name in names.split(",")])
]


class PeriodQuestion(BaseModel):
    # A misspelt filter must not be ignored in silence.
    model_config = ConfigDict(extra="forbid")

    since: Day = Field(
        date.min, description="The first UTC day to cover, as YYYY-MM-DD. By default, the study's first."
    )
    until: Day = Field(date.max, description="The last UTC day to cover, as YYYY-MM-DD. By default, the study's last.")

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        if self.since > self.until:
            raise ValueError(f"the period begins on {self.since}, after its end on {self.until}")
        return self


class IncidentQuestion(PeriodQuestion):
    status: list[Status] = Field(list(STANDING), description="Which incidents. Repeatable.")


class Question(PeriodQuestion):
    only: Conditions = Field(
        [],
        description="DIMENSION=VALUE, such as country=IN, domain=*.example.com or local_hour=22-2. Repeatable. "
        "No value means unknown.",
    )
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


class GroupedQuestion(Question):
    by: Dimensions = Field([], max_length=8, description="What to group by. Repeat it, or use commas.")


class DirectedQuestion(GroupedQuestion):
    @model_validator(mode="after")
    def _can_be_grouped(self) -> Self:
        if "load" in self.by:
            raise ValueError("these figures cannot be grouped by load")
        return self


class SummaryQuestion(GroupedQuestion):
    kind: Literal["tcp", "dns", "quic", "ping", "stun"] = Field("tcp", description="Which attempts.")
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


class Keyed(BaseModel):
    key: dict[str, bool | int | str | None] = Field(description="The value of each dimension; null if unknown.")


class Group(Keyed):
    attempts: int
    samples: int = Field(description="Attempts with a usable time.")
    devices: int = Field(description="Devices with a sample.")
    median_ms: float | None = Field(description="Of all samples pooled.")
    p95_ms: float | None = Field(description="Of all samples pooled.")
    device_median_ms: float | None = Field(description="The median of each device's own median.")
    low_ms: float | None = Field(description="Its 95% interval, which needs six devices.")
    high_ms: float | None
    counts: dict[str, int] = Field(description="Outcomes, and what each flag, a proxy or load excluded or marked.")


class Summary(Answer):
    groups: list[Group]


class LoadGroup(Keyed):
    devices: int = Field(description="Devices with idle and loaded times to the same destinations.")
    samples: int = Field(description="Their loaded times.")
    idle_ms: float = Field(description="The median device's round trip when idle.")
    loaded_ms: float = Field(description="The same, while its own traffic may have filled the link.")
    loaded_low_ms: float | None = Field(description="Its 95% interval, which needs six devices.")
    loaded_high_ms: float | None
    added_ms: float = Field(description="The median device's difference between the two.")
    added_low_ms: float | None = Field(description="Its 95% interval.")
    added_high_ms: float | None
    rpm: int = Field(description="`loaded_ms` as round trips a minute.")
    responsiveness: Literal["excellent", "good", "fair", "poor"] = Field(description="Its grade, on the IETF's steps.")


class Load(Answer):
    groups: list[LoadGroup]


class GoodputGroup(Keyed):
    devices: int
    transfers: int
    device_median_kbps: int = Field(description="The lower end of the median device's median step.")
    low_kbps: int | None = Field(description="Its 95% interval, which needs six devices.")
    high_kbps: int | None
    transfer_rtt_ms: float | None = Field(description="The kernel's round trip during them, where it can be trusted.")


class Goodput(Answer):
    groups: list[GoodputGroup]


class Finding(BaseModel):
    """A field that does not apply is null."""

    cause: Literal["hosting", "domain", "isp_core", "access", "isp", "resolver", "peering", "mapping", "release"]
    symptom: Literal["failures", "loss", "delay", "tail", "load"]
    isp: str | None
    hosting: str | None
    domain: str | None
    app: str | None = Field(description="For the cause `release`.")
    app_version: str | None
    country: str | None = Field(description="Set where the trouble is confined to it, as are the next four.")
    network: str | None
    kind: str | None
    ip_version: int | None
    local_hours: tuple[int, int] | None = Field(description="The first and last local hour of each day.")
    load_direction: Literal["download", "upload"] | None = Field(None, description="For `load`, which way it was busy.")
    share: float | None = Field(description="Where only a part of an ISP's devices has it, that part, from 0 to 1.")
    excess_ms: float | None = Field(
        description="For a delay or `load`, the median device's time above what was expected."
    )
    low_ms: float | None = Field(description="Its 95% interval.")
    high_ms: float | None
    rate: float | None = Field(description="For the other symptoms, the share of attempts that have it, from 0 to 1.")
    rate_low: float | None = Field(description="Its 95% interval.")
    rate_high: float | None
    expected_rate: float | None
    devices: int
    attested_devices: int | None = Field(None, description="How many of them are attested phones.")
    holds_on_attested: bool | None = Field(None, description="Whether it holds without unattested volunteers' devices.")
    devices_to_overturn: int | None = Field(None, description="The fewest false devices that could account for it.")
    since: date | None = Field(description="The fault's first day, if the data shows one.")
    until: date | None = Field(description="Its last day, if it has ended.")
    began: datetime | None = Field(description="The start of its first hour.")
    ended: datetime | None = Field(description="The end of its last hour.")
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


class Incident(BaseModel):
    id: str = Field(description="It stays the same while the rest is revised.")
    status: Status
    began: datetime
    ended: datetime | None = Field(description="Null until later data shows an end. Silence is none.")
    data_until: date | None = Field(description="If no end was seen: the last day of the data that it was found in.")
    merged_into: str | None = Field(description="The id of the incident that it is part of.")
    found_at: datetime
    revised_at: datetime
    sources: list[str]
    finding: Finding | None = Field(description="Null if it is no longer found, and records have been deleted since.")


class Incidents(Answer):
    incidents: list[Incident]
    refreshed_at: datetime | None = Field(description="They cover what was stored by then. Null if they never have.")


class Month(BaseModel):
    month: str = Field(description="In UTC, as YYYY-MM.")
    published_at: datetime
    is_fair: bool = Field(
        description="False if an earlier method held weak Wi-Fi, hotspots, roaming and others' resolvers against ISPs."
    )


def _public_field(name: str, column: dictionary.Column) -> Any:
    kind: Any = {"string": str, "integer": int, "number": float}[column.type]
    if name in ("source", "kind", "devices", "samples", "device_median_ms"):
        return kind, Field(description=column.meaning)
    return kind | None, Field(None if name in dictionary.FURTHER else ..., description=column.meaning)


PublicRow = create_model(
    "PublicRow",
    __doc__="A figure after `high_ms` is absent if too few devices have it, or if the month is older than it.",
    table=(Literal[tuple(dictionary.TABLES)], ...),  # type: ignore[arg-type]
    **{name: _public_field(name, column) for name, column in dictionary.COLUMNS.items() if name != "month"},
)


class PublicTables(Answer, Month):
    rows: list[PublicRow]  # type: ignore[valid-type]
