"""Reports for an ISP or an app's developer, who are outside the study. docs/reference/reports.md describes them."""

from pingless.reports.document import Report
from pingless.reports.making import app_report, isp_report
from pingless.reports.writing import write_report
from pingless.terms.settings import read_settings

__all__ = ["Report", "app_report", "isp_report", "read_settings", "write_report"]
