"""Reports for an ISP, an app's developer or a country's regulator. docs/reference/reports.md describes them."""

from pingless.reports.document import Report
from pingless.reports.making import app_report, country_report, isp_report
from pingless.reports.writing import write_report
from pingless.terms.settings import read_settings

__all__ = ["Report", "app_report", "country_report", "isp_report", "read_settings", "write_report"]
