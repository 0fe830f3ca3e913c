"""Bring the teacher's workbook up to date in place, so that their own cells and formats remain."""

import io
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation

from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import LAB_PACKAGES
from tp_common.i18n import _
from tp_course import lesson
from tp_course.grading.inputs import manual_grades
from tp_course.grading.inputs.manual_grades import COMMENT, KEY, RESUBMITTED, Cell, RowMatcher
from tp_course.grading.marks import Grade
from tp_course.grading.outputs.gradebook import set_cell_value
from tp_course.grading.workbook import sheets
from tp_course.grading.workbook.sheets import HEADER_ROW, POINTS, Sheet

_NAME, _ANSWER, _REPORT = "name", "answer", "report"
_COLUMN_WIDTHS = {KEY: 18, _NAME: 24, _ANSWER: 90, COMMENT: 50, _REPORT: 24}
_DEFAULT_WIDTH = 14
_INTRODUCTION_WIDTH = 150  # characters
_POINTS_PER_LINE, _MAX_ROW_POINTS = 15, 409  # the second is Excel's limit
_BORDER = Border(*[Side("thin", "CCCCCC")] * 4)
_ENTRY_FILL = PatternFill("solid", fgColor="FFF8DC")
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_LAST_VALIDATED_ROW = 9999


class WorkbookWriter:
    """Adds the sheets and rows that are missing, and refreshes every cell that a run owns."""

    def __init__(
        self,
        lab: Lab,
        workbook: Any,
        grades: list[Grade],
        matcher: RowMatcher,
        report_directory: str,
    ) -> None:
        self._lab, self._grades, self._matcher = lab, grades, matcher
        self._scheme, self._report_directory = grades[0].scheme, report_directory
        self._has_changed = workbook is None
        self._workbook = workbook or Workbook()
        if workbook is None:
            self._workbook.remove(self._workbook.active)

    def render(self) -> bytes | None:
        """Return the updated workbook, or None if it needs no change."""
        model_answers = _read_model_answers(self._lab)
        for number, question in lesson.get_questions(self._lab).items():
            if points := self._scheme.questions.get(number):
                heading = _("Question {}, out of {:g}: {}").format(number, points, question)
                introduction = heading, _("Model answer: {text}", text=model_answers[number])
                title = f"{sheets.QUESTION_TITLE_PREFIX}{number}"
                sheet = self._prepare_sheet(
                    title, introduction, [KEY, _NAME, _ANSWER, POINTS, _REPORT]
                )
                self._fill_question_sheet(sheet, number)
        self._fill_marks_sheet()
        if not self._has_changed:
            return None
        self._workbook.save(buffer := io.BytesIO())
        return buffer.getvalue()

    def _set_value(self, cell: Any, value: str | float | None) -> None:
        self._has_changed |= set_cell_value(cell, value)
        cell.alignment = _WRAPPED

    def _prepare_sheet(
        self, title: str, introduction: tuple[str, str], headers: list[str]
    ) -> Sheet:
        """Return the sheet `title`, with its introduction, headers and validation rules."""
        if title not in self._workbook:
            worksheet = self._workbook.create_sheet(title)
            worksheet.freeze_panes = f"C{HEADER_ROW + 1}" if title == sheets.MARKS_TITLE else None
            for row, text in enumerate(introduction, start=1):
                worksheet.merge_cells(
                    start_row=row, end_row=row, start_column=1, end_column=len(headers)
                )
                _set_row_height(worksheet, row, _count_lines(text, _INTRODUCTION_WIDTH))
        sheet = Sheet(self._workbook[title], sheets.get_entry_columns(self._lab, title))
        worksheet = sheet.worksheet
        for row, text in enumerate(introduction, start=1):
            self._set_value(worksheet.cell(row, 1), re.sub(r"[$\\]", "", text))  # drops TeX marks
        for header in (header for header in headers if header not in sheet.indices):
            sheet.indices[header] = max(sheet.indices.values(), default=0) + 1
            cell = sheet.get_cell(HEADER_ROW, header)
            self._set_value(cell, header)
            cell.font = Font(bold=True)
            worksheet.column_dimensions[cell.column_letter].width = _COLUMN_WIDTHS.get(
                header, _DEFAULT_WIDTH
            )
        self._set_validation(sheet)
        return sheet

    def _set_validation(self, sheet: Sheet) -> None:
        """Make the spreadsheet refuse a number outside its column's range."""
        sheet.worksheet.data_validations.dataValidation = []
        for header, column in sheet.entry_columns.items():
            if header in sheet.indices and column not in (COMMENT, RESUBMITTED):
                low, high = manual_grades.get_valid_range(self._scheme, column)
                rule = DataValidation(
                    "decimal", low, round(high, 2), operator="between", allow_blank=True
                )
                rule.showErrorMessage, rule.error = True, f"{low:g} … {high:.4g}"
                letter = sheet.get_cell(HEADER_ROW, header).column_letter
                rule.add(f"{letter}{HEADER_ROW + 1}:{letter}{_LAST_VALIDATED_ROW}")
                sheet.worksheet.add_data_validation(rule)

    def _find_rows(self, sheet: Sheet) -> dict[str, list[int]]:
        """Return the numbers of the existing rows, by the key of their submission."""
        rows: dict[str, list[int]] = {}
        for row, text in sheet.iter_rows():
            if text is not None and (
                key := self._matcher.find_key(Cell(str(text), KEY, None, KEY))
            ):
                rows.setdefault(key, []).append(row)
        return rows

    def _fill_row(
        self, sheet: Sheet, rows: dict[str, list[int]], grade: Grade, values: dict[str, str]
    ) -> None:
        """Write the row of `grade`, which is appended if it has none."""
        key = grade.record.submission
        if key not in rows:
            rows[key] = [sheet.worksheet.max_row + 1]
            self._has_changed |= set_cell_value(sheet.get_cell(rows[key][0], KEY), key)
        for row in rows[key]:
            for header, value in values.items():
                self._set_value(sheet.get_cell(row, header), value)
            for header in filter(sheet.indices.__contains__, sheet.entry_columns):
                cell, entry = (
                    sheet.get_cell(row, header),
                    grade.entries.get(sheet.entry_columns[header]),
                )
                if (
                    cell.data_type == "f"
                ):  # saving would discard its value, so the value replaces it
                    set_cell_value(cell, entry)
                elif cell.value is None and len(rows[key]) == 1:
                    self._set_value(cell, entry)
                cell.fill, cell.border = _ENTRY_FILL, _BORDER
            self._link_reports(sheet.get_cell(row, _REPORT), grade.record.reports)

    def _link_reports(self, cell: Any, reports: list[str]) -> None:
        """Link to a submission's report, or to their directory if it has several."""
        names = [Path(report).name for report in reports]
        if set_cell_value(cell, "\n".join(names)) or reports:
            target = reports[0] if len(reports) == 1 else "".join(reports[:1]).partition("/")[0]
            link = f"{self._report_directory}/{target}" if reports else None
            self._has_changed |= link != (cell.hyperlink and unquote(cell.hyperlink.target))
            cell.hyperlink = link

    def _fill_question_sheet(self, sheet: Sheet, number: str) -> None:
        """Write one row per submission. Identical ones share a row, unless their points differ."""
        rows = self._find_rows(sheet)
        grades = [
            grade
            for grade in self._grades
            if grade.record.statuses or grade.record.submission in rows
        ]
        groups: dict[Any, list[Grade]] = {}
        first_keys: dict[Any, str] = {}
        for grade in sorted(grades, key=lambda grade: grade.record.submission not in rows):
            key = grade.record.submission
            identity = grade.record.content_hash or key, grade.question_points.get(number)
            first_key = first_keys.setdefault(identity, key)
            groups.setdefault(key if key in rows else first_key, []).append(grade)
        for group in groups.values():
            names = "\n".join(grade.label for grade in group)
            answer = group[0].record.answers.get(number, "")
            self._fill_row(sheet, rows, group[0], {_NAME: names, _ANSWER: answer})
            line_count = max(_count_lines(answer, _COLUMN_WIDTHS[_ANSWER]), len(group))
            for row in rows[group[0].record.submission]:
                _set_row_height(sheet.worksheet, row, line_count)

    def _fill_marks_sheet(self) -> None:
        introduction = (
            _(
                "A task's cell replaces its points, in the scheme's units. `adjustment` is added "
                "to the mark, and `override` replaces it. The student reads `comment`."
            ),
            _(
                "For a student with no submission, add a row with their name or Moodle id in "
                "`submission`."
            ),
        )
        columns = sheets.get_entry_columns(self._lab, sheets.MARKS_TITLE)
        unused = {
            t.name for t in self._lab.tasks if not (t.scored or self._scheme.get_max_points(t.name))
        }
        headers = [KEY, _NAME, *(header for header in columns if header not in unused), _REPORT]
        sheet = self._prepare_sheet(sheets.MARKS_TITLE, introduction, headers)
        rows = self._find_rows(sheet)
        for grade in self._grades:
            self._fill_row(sheet, rows, grade, {_NAME: grade.label})


def _count_lines(text: str, width: int) -> int:
    """Return about how many lines `text` takes in a cell that is `width` characters wide."""
    return sum(1 + len(line) // width for line in text.split("\n"))


def _set_row_height(worksheet: Any, row: int, line_count: int) -> None:
    """Set a row's height, which spreadsheets do not always fit to wrapped text."""
    worksheet.row_dimensions[row].height = min(
        _POINTS_PER_LINE * (line_count + 0.5), _MAX_ROW_POINTS
    )


def _read_model_answers(lab: Lab) -> dict[str, str]:
    """Return the model answer to each question, from a file with one section per lab."""
    text = (Path(__file__).parents[1] / "model_answers.md").read_text("utf-8")
    section = text.split("\n## ")[1 + LAB_PACKAGES.index(lab.package)]
    parts = re.split(r"^\*\*(\d+)\. .*?\*\*", section, flags=re.M)[1:]
    return {n: " ".join(answer.split()) for n, answer in zip(parts[::2], parts[1::2], strict=True)}
