"""Finds what is wrong in a study, and whose fault it is. docs/reference/diagnosis.md gives the method."""

from pingless.diagnosis.diagnosing import diagnose, find_incidents
from pingless.diagnosis.findings import CAUSES, FIELDS, SYMPTOMS, Finding
from pingless.diagnosis.results import Diagnosis, Examined, Untested
from pingless.diagnosis.troubles import Alternative, Evidence
from pingless.statistics.estimates import Excess
from pingless.statistics.proxy_search import Proxy, syn_proxies

__all__ = [
    "CAUSES",
    "FIELDS",
    "SYMPTOMS",
    "Alternative",
    "Diagnosis",
    "Evidence",
    "Examined",
    "Excess",
    "Finding",
    "Proxy",
    "Untested",
    "diagnose",
    "find_incidents",
    "syn_proxies",
]
