"""The library for researchers. docs/reference/analysis.md lists its names."""

from pingless.diagnosis import diagnose
from pingless.errors import PinglessError
from pingless.query.filter import Filter
from pingless.query.opening import open_study
from pingless.query.snapshot import write_snapshot
from pingless.query.study import Study
from pingless.statistics.census import activity, census, time_spent
from pingless.statistics.comparison import compare, compare_isps, compare_periods, compare_protocols, compare_versions
from pingless.statistics.distribution import distribution
from pingless.statistics.failures import failure_rates
from pingless.statistics.latency import goodput, latency, loaded_delay, trend
from pingless.statistics.marks import PooledSourcesWarning
from pingless.statistics.proxy_search import syn_proxies
from pingless.statistics.ranking import ranking
from pingless.statistics.reduction import per_device

__all__ = [
    "Filter",
    "PinglessError",
    "PooledSourcesWarning",
    "Study",
    "activity",
    "census",
    "compare",
    "compare_isps",
    "compare_periods",
    "compare_protocols",
    "compare_versions",
    "diagnose",
    "distribution",
    "failure_rates",
    "goodput",
    "latency",
    "loaded_delay",
    "open_study",
    "per_device",
    "ranking",
    "syn_proxies",
    "time_spent",
    "trend",
    "write_snapshot",
]
