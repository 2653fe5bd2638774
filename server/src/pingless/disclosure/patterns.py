"""Whether a report on `*.example.com`, less the reports on its parts, would leave a few devices."""

from collections import defaultdict

from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import patterns, selection
from pingless.query.filter import Filter, listed
from pingless.query.study import Study


def revealing_pattern(study: Study, where: Filter, scope: Filter) -> str | None:
    """Names a pattern whose rare names have one to four devices between them, if the filter has one."""
    only, without = listed(where.only), listed(where.without)
    named = [*only.pop("domain", ()), *without.pop("domain", ())]
    scope = scope.narrow(**only).excluding(**without)
    for pattern in named:
        if parent := patterns.parent("domain", pattern):
            rows = selection.rows(study.engine, ["domain", "device_id"], scope.narrow(domain=pattern))
            users = study.engine.fetch(
                f"SELECT domain, array_agg(DISTINCT device_id) FROM ({rows}) AS uses GROUP BY domain"
            )
            if 0 < len(_remainder(parent, {domain: set(devices) for domain, devices in users})) < LEAST_DEVICES:
                return f"domain={pattern}"
    return None


def _remainder(parent: str, users: dict[str, set[int]]) -> set[int]:
    """The devices that are left once each name or narrower pattern that may have a report of its own is taken away."""
    left: defaultdict[str, set[int]] = defaultdict(set)
    left.update({domain: devices for domain, devices in users.items() if len(devices) < LEAST_DEVICES})
    for depth in range(max((name.count(".") for name in left), default=0), parent.count("."), -1):
        for name in [each for each in left if each.count(".") == depth]:
            if len(left[name]) < LEAST_DEVICES:
                left[name.partition(".")[2]] |= left[name]
    return left[parent]
