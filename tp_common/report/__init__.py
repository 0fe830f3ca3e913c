"""A report is plain data, shown in the terminal and written as HTML, PNG and JSON."""

from tp_common.report.model import CaptionedFigure, Report, Section, Table
from tp_common.report.writer import check_output_directory, write_report

__all__ = [
    "CaptionedFigure",
    "Report",
    "Section",
    "Table",
    "check_output_directory",
    "write_report",
]
