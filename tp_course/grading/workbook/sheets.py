"""Open the teacher's workbook, and locate its cells by key and header, wherever they have moved."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from tp_common.errors import UserError
from tp_common.exercise.spec import Lab
from tp_course.grading.inputs.manual_grades import (
    ADJUSTMENT,
    COMMENT,
    KEY,
    OVERRIDE,
    RESUBMITTED,
    Cell,
    get_question_column,
)

MARKS_TITLE, QUESTION_TITLE_PREFIX = "Marks", "Question "
POINTS = "points"
HEADER_ROW = 3  # below the instructions, or the question and its model answer


class Sheet:
    """A worksheet with its headers. `entry_columns` maps a header to the entry that it holds."""

    def __init__(self, worksheet: Any, entry_columns: dict[str, str]) -> None:
        self.worksheet, self.entry_columns = worksheet, entry_columns
        self.indices = {
            str(cell.value).strip(): cell.column for cell in worksheet[HEADER_ROW] if cell.value
        }

    def iter_rows(self) -> Iterator[tuple[int, Any]]:
        """Yield the number of each row below the header, and the value in its key column."""
        for row in range(HEADER_ROW + 1, self.worksheet.max_row + 1):
            yield row, self.get_cell(row, KEY).value

    def get_cell(self, row: int, header: str) -> Any:
        return self.worksheet.cell(row, self.indices[header])


def get_entry_columns(lab: Lab, title: str) -> dict[str, str]:
    """Return the entry that each header holds in the sheet `title`; none for another sheet."""
    number = title.removeprefix(QUESTION_TITLE_PREFIX)
    if number != title and number.isdigit():
        return {POINTS: get_question_column(number)}
    names = *(task.name for task in lab.tasks), ADJUSTMENT, OVERRIDE, COMMENT, RESUBMITTED
    return {name: name for name in names} if title == MARKS_TITLE else {}


def open_workbook(path: Path, data_only: bool = False) -> Any:
    """Return the workbook at `path`. With `data_only`, a formula reads as its saved value."""
    try:
        return openpyxl.load_workbook(path, data_only=data_only)
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise UserError(f"cannot read {path} ({error}). Save it again as .xlsx.") from error


def read_cells(lab: Lab, path: Path, workbook: Any) -> list[Cell]:
    """Return every cell that can hold an entry. Raise a `UserError` if one could be missed."""
    if MARKS_TITLE not in workbook:
        raise UserError(f"{path} has no sheet named {MARKS_TITLE}. Restore its name.")
    computed_workbook = None
    cells = []
    for worksheet in workbook:
        sheet = Sheet(worksheet, get_entry_columns(lab, worksheet.title))
        _check_headers(lab, sheet, f"{path}, sheet {worksheet.title}")
        for row, key in sheet.iter_rows() if sheet.entry_columns else ():
            for header in filter(sheet.indices.__contains__, sheet.entry_columns):
                source = sheet.get_cell(row, header)
                location, value = f"{path}, {worksheet.title}!{source.coordinate}", source.value
                if source.data_type == "f":
                    computed_workbook = computed_workbook or open_workbook(path, data_only=True)
                    value = computed_workbook[worksheet.title][source.coordinate].value
                    if value is None:
                        raise UserError(
                            f"{location}: the formula has no saved value. Type a value."
                        )
                cell = Cell(str(key), sheet.entry_columns[header], value, location)
                if key is not None:
                    cells.append(cell)
                elif not cell.is_blank:
                    raise UserError(f"{location} is filled, but its row has no {KEY}.")
    return cells


def _check_headers(lab: Lab, sheet: Sheet, location: str) -> None:
    """Raise a `UserError` if a sheet or one of its columns was renamed."""
    if not sheet.entry_columns:
        if {KEY, POINTS} <= sheet.indices.keys():
            raise UserError(f"{location} must be named {QUESTION_TITLE_PREFIX}N, for its number N.")
        return
    optional_headers = {task.name for task in lab.tasks if not task.scored}
    headers = [str(cell.value).strip() for cell in sheet.worksheet[HEADER_ROW]]
    for header in (KEY, *sheet.entry_columns):
        if headers.count(header) > 1:
            raise UserError(f"{location}: row {HEADER_ROW} has {header!r} twice. Rename yours.")
        if header not in sheet.indices and header not in optional_headers:
            raise UserError(f"{location}: row {HEADER_ROW} has no header {header!r}. Restore it.")
