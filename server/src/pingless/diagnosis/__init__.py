"""Finds what is slow in a study, and whose fault it is. docs/reference/diagnosis.md gives the method."""

from pingless.diagnosis.findings import Evidence, Finding
from pingless.diagnosis.periods import diagnose
from pingless.diagnosis.results import Cleared, Diagnosis, Untested
from pingless.statistics.estimates import Excess
from pingless.statistics.proxy_search import Proxy, syn_proxies

__all__ = ["Cleared", "Diagnosis", "Evidence", "Excess", "Finding", "Proxy", "Untested", "diagnose", "syn_proxies"]
