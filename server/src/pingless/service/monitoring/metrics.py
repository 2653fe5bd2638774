"""One server's Prometheus metrics. No label takes its value from a caller."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Counter("pingless_calls", "gRPC calls, by their status", ["call", "status"], registry=registry)
        self.call_seconds = Histogram(
            "pingless_call_seconds",
            "From a whole request to its answer",
            ["call"],
            buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 25),
            registry=registry,
        )
        self.records = Counter("pingless_records", "Uploaded records", ["result"], registry=registry)
        self.refused_names = Counter("pingless_refused_names", "Names past a device's bound", registry=registry)
        self.grades = Counter("pingless_attestations", "Answered challenges, by grade", ["grade"], registry=registry)
        self.limited = Counter("pingless_rate_limited", "Calls refused for a rate", ["rate"], registry=registry)
        self.database_up = Gauge("pingless_database_up", "Whether the database answers", registry=registry)
        self.storing = Gauge("pingless_storing", "Whether uploads can be stored", registry=registry)
        self.held_bytes = Gauge("pingless_held_bytes", "Memory that is held for callers", registry=registry)
        self.evictions = Counter("pingless_evictions", "Calls and connections ended to free memory", registry=registry)
        for result in ("stored", "rejected"):
            self.records.labels(result)
