"""Bring the teacher's workbook up to date in place, so that their own cells and formats remain."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation

from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import LAB_PACKAGES
from tp_common.i18n import N_, _, format_number, get_language
from tp_course import lesson
from tp_course.grading import entries
from tp_course.grading.edits import Snapshot, parse_cell
from tp_course.grading.marks import Grade
from tp_course.grading.outputs.marks_table import fit_cell_text, set_cell_value
from tp_course.grading.records import Gradebook, Value
from tp_course.grading.subjects import Subjects
from tp_course.grading.workbook import sheets
from tp_course.grading.workbook.kept_parts import save_workbook
from tp_course.grading.workbook.sheets import HEADER_ROW, KEY, POINTS, Sheet, TeacherWorkbook

_NAME, _ANSWER, _REPORT = N_("name"), N_("answer"), N_("report")
_MARK, _QUESTIONS, _COMPUTED = N_("computed mark"), N_("computed questions"), N_("computed {}")
_FINAL = N_("final mark")
_LAST_HEADERS = N_("adjustment"), N_("override"), _FINAL, N_("comment"), N_("resubmitted"), _REPORT
_COLUMN_WIDTHS = {KEY: 18, _NAME: 24, _ANSWER: 90, entries.COMMENT: 50, _REPORT: 24}
_DEFAULT_WIDTH = 15
_INTRODUCTION_WIDTH, _INTRODUCTION_COLUMNS = 150, 9  # the first is in characters
_POINTS_PER_LINE, _MAX_ROW_POINTS = 15, 409  # the second is Excel's limit
_BORDER = Border(*[Side("thin", "CCCCCC")] * 4)
_ENTRY_FILL = PatternFill("solid", fgColor="FFF8DC")
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_LAST_VALIDATED_ROW = 9999
_OWN_RULE_MESSAGE = re.compile(r"-?[\d.e+]+ … [\d.e+]+")


class WorkbookWriter:
    """Adds the sheets and rows that are missing, and refreshes every cell that a run owns."""

    def __init__(
        self,
        lab: Lab,
        workbook: TeacherWorkbook,
        gradebook: Gradebook,
        grades: list[Grade],
        report_directory: str,
    ) -> None:
        self._lab, self._workbook, self._subjects = lab, workbook, Subjects(gradebook)
        self._grades = {grade.record.submission: grade for grade in grades}
        self._report_directory, self._has_changed = report_directory, False
        self._shown_values = {(c.row_key, c.column): parse_cell(c) for c in workbook.cells}
        versions = {record.submission: record.files_hash for record in gradebook.submissions}
        maxima = entries.get_maxima(lab, grades[0].scheme)
        self._snapshot = Snapshot(gradebook.id, gradebook.revision, maxima, versions)
        self._book = workbook.book or Workbook()
        if not workbook.book:
            self._book.remove(self._book.active)

    def render(self) -> bytes | None:
        """Return the updated workbook, or None if it needs no change."""
        model_answers = _read_model_answers(self._lab)
        for number, question in lesson.get_questions(self._lab).items():
            title = sheets.QUESTION_TITLE_PREFIX + number
            maximum = self._snapshot.maxima[entries.QUESTION_PREFIX + number]
            if maximum or title in self._book:
                heading = _("Question {}, out of {}: {}").format(
                    number, format_number(maximum), question
                )
                introduction = heading, _("Model answer: {text}", text=model_answers[number])
                headers = {name: _(name) for name in (KEY, _NAME, _ANSWER, POINTS, _REPORT)}
                self._fill_question_sheet(self._prepare_sheet(title, introduction, headers), number)
        self._fill_marks_sheet()
        if not self._has_changed and self._snapshot == self._workbook.snapshot:
            return None
        sheets.write_snapshot(self._book, self._snapshot)
        return save_workbook(self._book, self._workbook.content)

    def _set_value(self, cell: Any, value: Value | None) -> None:
        """Store `value`, unless the cell shows it already, perhaps in the teacher's rich text."""
        value = fit_cell_text(value) or None if isinstance(value, str) else value
        if cell.value != value and (not isinstance(cell.value, list) or str(cell.value) != value):
            set_cell_value(cell, value)
            cell.alignment, self._has_changed = _WRAPPED, True

    def _prepare_sheet(
        self, title: str, introduction: tuple[str, str], labels: dict[str, str]
    ) -> Sheet:
        """Return the sheet `title`, with its introduction, headers and validation rules."""
        if title not in self._book:
            worksheet = self._book.create_sheet(title)
            worksheet.freeze_panes = f"D{HEADER_ROW + 1}" if title == sheets.MARKS_TITLE else None
            for row, text in enumerate(introduction, start=1):
                worksheet.merge_cells(None, row, 1, row, min(len(labels), _INTRODUCTION_COLUMNS))
                _set_row_height(worksheet, row, _count_lines(text, _INTRODUCTION_WIDTH))
        sheet = Sheet(self._lab, self._book[title], self._workbook.snapshot)
        worksheet = sheet.worksheet
        for row, text in enumerate(introduction, start=1):
            self._set_value(worksheet.cell(row, 1), re.sub(r"[$\\]", "", text))  # drops TeX marks
        self._snapshot.headers[title] = {}
        for header, label in labels.items():
            if header not in sheet.indices:
                sheet.indices[header] = _find_last_used(worksheet.iter_cols(min_row=HEADER_ROW)) + 1
                cell = sheet.get_cell(HEADER_ROW, header)
                cell.font, width = Font(bold=True), _COLUMN_WIDTHS.get(header, _DEFAULT_WIDTH)
                worksheet.column_dimensions[cell.column_letter].width = width
            label = header if label in sheet.headers else label  # the teacher has such a column
            self._set_value(sheet.get_cell(HEADER_ROW, header), label)
            self._snapshot.headers[title][header] = label
        self._set_validation(sheet)
        return sheet

    def _set_validation(self, sheet: Sheet) -> None:
        """Make the spreadsheet refuse a number out of range, unless the teacher has a rule."""
        validations = sheet.worksheet.data_validations
        rules = [
            r for r in validations.dataValidation if not _OWN_RULE_MESSAGE.fullmatch(r.error or "")
        ]
        validations.dataValidation = rules
        for column, cell in sheet.iter_entry_cells(HEADER_ROW + 1):
            if column in self._snapshot.maxima and not any(
                cell.coordinate in r.sqref for r in rules
            ):
                low, high = entries.get_range(column, self._snapshot.maxima[column])
                rule = DataValidation(
                    "decimal", low, round(high, 2), operator="between", allow_blank=True
                )
                rule.showErrorMessage, rule.error = True, f"{low:g} … {high:.4g}"
                rule.add(f"{cell.coordinate}:{cell.column_letter}{_LAST_VALIDATED_ROW}")
                validations.append(rule)

    def _find_rows(self, sheet: Sheet) -> dict[str, int]:
        """Return the first row of each key. The entries of other rows are cleared."""
        rows: dict[str, int] = {}
        for row, text in sheet.iter_rows():
            keys = self._subjects.find_keys(text) if text else []
            if len(keys) == 1 and keys[0] in self._grades and keys[0] not in rows:
                rows[keys[0]] = row
            elif text:
                self._fill_entries(sheet, row, {})
                for header in sheet.indices.keys() & self._snapshot.headers[sheet.worksheet.title]:
                    if header != KEY and header not in sheet.entry_columns:
                        self._set_value(sheet.get_cell(row, header), None)
                if sum(map(_has_value, sheet.worksheet[row])) == 1 and not keys:
                    self._set_value(sheet.get_cell(row, KEY), None)  # it names nobody
        return rows

    def _fill_entries(self, sheet: Sheet, row: int, values: entries.Values) -> None:
        """Write and record the entries of a row. A formula stays if it gives the right value."""
        text = sheet.get_key(row)
        for column, cell in sheet.iter_entry_cells(row):
            value = values.get(column)
            value = fit_cell_text(value).strip() if isinstance(value, str) else value
            if cell.data_type == "f" and self._shown_values.get((text, column)) == value:
                self._snapshot.formulas.append(sheets.describe_formula(text, column, cell))
            else:
                self._set_value(cell, value)
            if value is not None:
                self._snapshot.values.setdefault(column, {})[text] = value

    def _fill_row(
        self, sheet: Sheet, rows: dict[str, int], grade: Grade, values: entries.Values
    ) -> int:
        """Write the row of `grade`, which is appended if it has none. Return its number."""
        key = grade.record.submission
        if key not in rows:
            used_rows = sheet.worksheet.iter_rows(
                min_col=sheet.indices[KEY], max_col=sheet.indices[KEY]
            )
            rows[key] = _find_last_used(used_rows) + 1
            while any(_has_value(cell) for cell in sheet.worksheet[rows[key]]):
                rows[key] += 1
            self._set_value(sheet.get_cell(rows[key], KEY), key)
            for _column, cell in sheet.iter_entry_cells(rows[key]):
                cell.fill, cell.border = _ENTRY_FILL, _BORDER
        for header, value in values.items():
            self._set_value(sheet.get_cell(rows[key], header), value)
        self._fill_entries(sheet, rows[key], grade.own_entries)
        self._link_reports(sheet.get_cell(rows[key], _REPORT), grade.record.reports)
        return rows[key]

    def _link_reports(self, cell: Any, reports: list[str]) -> None:
        """Link to a submission's report, or to their directory if it has several."""
        self._set_value(cell, "\n".join(Path(report).name for report in reports))
        target = reports[0] if len(reports) == 1 else "".join(reports[:1]).partition("/")[0]
        link = f"{self._report_directory}/{target}" if reports else None
        self._has_changed |= link != (cell.hyperlink and unquote(cell.hyperlink.target or ""))
        cell.hyperlink = link

    def _fill_question_sheet(self, sheet: Sheet, number: str) -> None:
        """Write one row per submission. Identical ones share a row, unless their points differ."""
        rows, column = self._find_rows(sheet), entries.QUESTION_PREFIX + number
        groups: dict[str, list[str]] = {}
        first_keys: dict[Any, str] = {}
        for key in [*rows, *(key for key in self._subjects.records if key not in rows)]:
            grade = self._grades[key]
            content_hash = grade.record.content_hash if key in self._subjects.records else ""
            first_key = first_keys.setdefault(
                (content_hash or key, grade.own_entries.get(column)), key
            )
            groups.setdefault(key if key in rows else first_key, []).append(key)
        shared_keys = self._snapshot.shared_keys[column] = {}
        for key, keys in groups.items():
            names = "\n".join(self._grades[other].label for other in keys)
            answer = self._grades[key].record.answers.get(number, "")
            row = self._fill_row(sheet, rows, self._grades[key], {_NAME: names, _ANSWER: answer})
            shared_keys[sheet.get_key(row)] = keys[1:]
            line_count = max(_count_lines(answer, _COLUMN_WIDTHS[_ANSWER]), len(keys))
            _set_row_height(sheet.worksheet, row, line_count)

    def _fill_marks_sheet(self) -> None:
        introduction = (
            _(
                "A task's cell replaces its computed points, in the scheme's units. `adjustment` "
                "is added to the mark, and `override` replaces it. The student reads `comment`."
            ),
            _(
                "For a student with no submission, or one member of a group, add a row with their "
                "name or Moodle id in `submission`."
            ),
        )
        maxima = self._snapshot.maxima
        old_headers = (
            self._workbook.snapshot.headers[sheets.MARKS_TITLE] if self._workbook.snapshot else {}
        )
        tasks = [
            t.name for t in self._lab.tasks if t.scored or maxima[t.name] or t.name in old_headers
        ]
        labels = {name: _(name) for name in (KEY, _NAME, _MARK, _QUESTIONS)}
        for task in tasks:
            labels |= {_COMPUTED.format(task): _(_COMPUTED).format(task), task: task}
        labels |= {name: _(name) for name in _LAST_HEADERS}
        sheet = self._prepare_sheet(sheets.MARKS_TITLE, introduction, labels)
        rows = self._find_rows(sheet)
        for grade in self._grades.values():
            points = {_COMPUTED.format(task): grade.compute_checked_points(task) for task in tasks}
            points |= {_MARK: grade.computed_mark, _QUESTIONS: sum(grade.question_points.values())}
            values: entries.Values = {header: round(value, 2) for header, value in points.items()}
            # No number here depends on this sheet's entries, so a formula cannot feed itself.
            final = _("{} out of {}").format(*map(format_number, (grade.mark, grade.scheme.total)))
            self._fill_row(sheet, rows, grade, values | {_NAME: grade.label, _FINAL: final})


def _has_value(cell: Any) -> bool:
    """Return whether a cell holds a value. A filled-down formula does not occupy its row."""
    return cell.value is not None and cell.data_type != "f"


def _find_last_used(lines: Any) -> int:
    """Return the number of the last of the rows or columns `lines` that is not empty, or 0."""
    numbered = enumerate(lines, start=1)
    return max((n for n, cells in numbered if any(c.value is not None for c in cells)), default=0)


def _count_lines(text: str, width: int) -> int:
    """Return about how many lines `text` takes in a cell that is `width` characters wide."""
    return sum(1 + len(line) // width for line in text.split("\n"))


def _set_row_height(worksheet: Any, row: int, line_count: int) -> None:
    """Set a row's height, which spreadsheets do not always fit to wrapped text."""
    height = min(_POINTS_PER_LINE * (line_count + 0.5), _MAX_ROW_POINTS)
    worksheet.row_dimensions[row].height = height


def _read_model_answers(lab: Lab) -> dict[str, str]:
    """Return the model answer to each question, from a file with one section per lab."""
    name = "model_answers.fr.md" if get_language() == "fr" else "model_answers.md"
    text = (Path(__file__).parents[1] / name).read_text("utf-8")
    section = text.split("\n## ")[1 + LAB_PACKAGES.index(lab.package)]
    parts = re.split(r"^\*\*(\d+)\. .*?\*\*", section, flags=re.M)[1:]
    return {n: " ".join(answer.split()) for n, answer in zip(parts[::2], parts[1::2], strict=True)}
