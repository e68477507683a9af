"""Files for people: the HTML report, and tables for a spreadsheet."""

from tfgp.report.page import write_report
from tfgp.report.spreadsheet import write_csv

__all__ = ["write_csv", "write_report"]
