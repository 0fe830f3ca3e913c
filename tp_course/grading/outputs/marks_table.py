"""The marks of a class as a table: a CSV for programs, and a spreadsheet for people."""

import csv
import io
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Font

from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.spec import Lab, Status
from tp_common.i18n import N_, _
from tp_course.grading.csv_files import escape_cell
from tp_course.grading.marks import Grade

_FIRST_COLUMNS = N_("name"), N_("mark"), N_("review")
_NAME_WIDTH = 30
_MAX_CELL_BYTES = 2 * 32_767  # Excel's limit, in UTF-16
_TRUNCATION_MARKER = N_(" [... see the class page]")


def _build_row(lab: Lab, grade: Grade) -> dict[str, str | float]:
    """Return the row of grades.csv, by column name."""
    record = grade.record
    cells: dict[str, str | float] = {"submission": record.submission}
    cells |= {"score": round(record.score, 4), "bonus": round(record.bonus, 4)}
    for task in lab.tasks:
        status, reason = grade.get_status(task.name), record.reasons.get(task.name, "")
        cells[task.name] = int(status is Status.PASSED)
        cells[f"{task.name}_reason"] = f"{status}: {reason}".removesuffix(": ")
    cells |= {"file": record.file, "feedback": grade.feedback_file, "seed": record.seed}
    return cells | {"mark": grade.mark, "name": record.name, "review": " ".join(grade.review_flags)}


def render_csv(lab: Lab, grades: list[Grade]) -> bytes:
    """Return the CSV for programs: commas and decimal points, in any language."""
    rows = [_build_row(lab, grade) for grade in grades]
    buffer = io.StringIO()
    buffer.write(",".join(rows[0]) + "\r\n")
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(
            escape_cell(cell) if isinstance(cell, str) else cell for cell in row.values()
        )
    return buffer.getvalue().encode("utf-8-sig", errors="backslashreplace")


def fit_cell_text(text: str) -> str:
    """Return `text` without the characters and the length that a spreadsheet refuses."""
    text = escape_control_characters(text.expandtabs(4))
    if len(encoded := text.encode("utf-16-le", "replace")) <= _MAX_CELL_BYTES:
        return text
    marker = _(_TRUNCATION_MARKER)
    return encoded[: _MAX_CELL_BYTES - 2 * len(marker)].decode("utf-16-le", "ignore") + marker


def set_cell_value(cell: Any, value: str | float | None) -> None:
    """Store `value` in an openpyxl cell, never as a formula."""
    cell.value = fit_cell_text(value) or None if isinstance(value, str) else value
    if isinstance(cell.value, str):
        cell.data_type = "s"
        cell.quotePrefix = True  # it remains text if the teacher edits it


def render_xlsx(lab: Lab, grades: list[Grade]) -> bytes:
    """Return the same table as a workbook, which does not depend on the locale."""
    rows = [_build_row(lab, grade) | {"name": grade.label} for grade in grades]
    workbook = Workbook()
    sheet = workbook.active
    for column_index, column in enumerate(dict.fromkeys([*_FIRST_COLUMNS, *rows[0]]), start=1):
        sheet.cell(1, column_index, _(column)).font = Font(bold=True)
        for row_index, row in enumerate(rows, start=2):
            set_cell_value(sheet.cell(row_index, column_index), row[column])
    sheet.column_dimensions["A"].width = _NAME_WIDTH
    sheet.freeze_panes = "B2"
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()
