"""Reports for an ISP or an app's developer, who are outside the study. docs/reports.md says what they hold."""

from pingless.reports.developer import app_report
from pingless.reports.document import Report
from pingless.reports.isp import isp_report
from pingless.reports.writing import write_report

__all__ = ["Report", "app_report", "isp_report", "write_report"]
