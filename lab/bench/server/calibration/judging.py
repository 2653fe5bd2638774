"""Compares a diagnosis with what was planted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from pingless.diagnosis import Finding

from bench.server.plain_studies import START

NAMES = ("isp", "hosting", "domain", "app", "app_version", "country", "network", "kind", "ip_version", "load_direction")
EXTENTS = ("local_hours", "began", "ended", "share")
_SHARE_WITHIN = 0.15
# Where in an ISP a trouble lies is asked only of a delay.
AN_ISP = ("isp", "access", "isp_core")


@dataclass(frozen=True)
class Truth:
    """What a finding must say. A name or an extent that is not given must be null."""

    symptom: str
    # Any of these is right.
    causes: Sequence[str]
    names: Mapping[str, object]
    # In milliseconds for a delay or a queue, and otherwise a share of the attempts.
    size: float
    # Names that are true but add nothing, so that a finding may give them or not.
    implied: Mapping[str, object] = field(default_factory=dict)
    local_hours: tuple[int, int] | None = None
    # In hours from the study's start.
    began: int | None = None
    ended: int | None = None
    within_hours: float = 0
    share: float | None = None

    def errors(self, finding: Finding) -> list[str]:
        """The fields that the finding has wrong."""
        right = {"symptom": finding.symptom == self.symptom, "cause": finding.cause in self.causes}
        for name in NAMES:
            given = getattr(finding, name)
            right[name] = given == self.names.get(name) or (name in self.implied and given == self.implied[name])
        for name in EXTENTS:
            given, true = getattr(finding, name), getattr(self, name)
            right[name] = given is true if given is None or true is None else self._is_near(name, given, true)
        return [name for name, is_right in right.items() if not is_right]

    def _is_near(self, name: str, given: Any, true: Any) -> bool:
        if name == "share":
            return bool(abs(given - true) <= _SHARE_WITHIN)
        if name == "local_hours":
            return all((one - other) % 24 in (23, 0, 1) for one, other in zip(given, true, strict=True))
        return bool(abs(hours_in(given) - true) <= self.within_hours)

    def is_in_interval(self, finding: Finding) -> bool:
        low, high, true = finding.low_ms, finding.high_ms, self.size
        if finding.expected_rate is not None:
            # The effect also strikes attempts that would have had the symptom anyway.
            low, high, true = finding.rate_low, finding.rate_high, true + (1 - true) * finding.expected_rate
        return low is not None and high is not None and low <= true <= high


class Verdict(NamedTuple):
    # Some finding has the trouble's symptom and one of its names.
    noticed: bool
    # One has every field right.
    named: bool
    # And there is no other finding.
    once: bool
    # The right finding's interval holds the planted size.
    covered: bool | None


def judge(truth: Truth, findings: Sequence[Finding]) -> Verdict:
    right = [each for each in findings if not truth.errors(each)]
    noticed = any(
        each.symptom == truth.symptom and any(getattr(each, name) == value for name, value in truth.names.items())
        for each in findings
    )
    covered = truth.is_in_interval(right[0]) if right else None
    return Verdict(noticed, bool(right), bool(right) and len(findings) == 1, covered)


def hours_in(time: Any) -> float:
    """The hours from the study's start."""
    return float((time - START) / timedelta(hours=1))


def described(finding: Finding) -> str:
    values = {name: getattr(finding, name) for name in (*NAMES, *EXTENTS, "excess_ms", "rate", "expected_rate")}
    values |= {name: round(hours_in(values[name])) for name in ("began", "ended") if values[name]}
    fields = [f"{name}={round(v, 2) if isinstance(v, float) else v}" for name, v in values.items() if v is not None]
    return " ".join([finding.symptom, finding.cause, *fields, f"devices={finding.devices}"])
