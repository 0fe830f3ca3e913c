"""Read the teacher's workbook. Cells are located by key and header, wherever they have moved."""

import base64
import io
import textwrap
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import openpyxl

from tp_common.errors import UserError
from tp_common.exercise.spec import Lab
from tp_common.i18n import N_, _
from tp_course.grading.edits import Cell, Snapshot
from tp_course.grading.entries import ADJUSTMENT, OVERRIDE, QUESTION_PREFIX, TEXT_COLUMNS
from tp_course.grading.subjects import normalize_key

MARKS_TITLE, QUESTION_TITLE_PREFIX, _SNAPSHOT_TITLE = "Marks", "Question ", "_snapshot"
KEY, POINTS = N_("submission"), N_("points")
HEADER_ROW = 3  # below the instructions, or the question and its model answer
_SNAPSHOT_CELL_LENGTH = 30_000


@dataclass
class TeacherWorkbook:
    """The file's `content`, its openpyxl `book`, and each cell that can hold an entry."""

    content: bytes = b""
    book: Any = None
    snapshot: Snapshot | None = None
    cells: list[Cell] = field(default_factory=list)


class Sheet:
    """A worksheet. Headers go by their English names, and `entry_columns` maps them to entries."""

    def __init__(self, lab: Lab, worksheet: Any, snapshot: Snapshot | None) -> None:
        self.worksheet, title = worksheet, worksheet.title
        names = *(task.name for task in lab.tasks), ADJUSTMENT, OVERRIDE, *TEXT_COLUMNS
        self.entry_columns = {name: name for name in names} if title == MARKS_TITLE else {}
        number = title.removeprefix(QUESTION_TITLE_PREFIX)
        if number != title and number.isdigit():
            self.entry_columns = {POINTS: QUESTION_PREFIX + number}
        texts = [str(cell.value or "").strip() for cell in worksheet[HEADER_ROW]]
        labels = snapshot.headers.get(title, {}) if snapshot else {}
        if not snapshot and KEY not in texts:  # a spreadsheet has dropped the hidden sheet
            labels = {name: _(name) for name in (KEY, *self.entry_columns)}
        names_by_label = {label: name for name, label in labels.items()}
        self.headers = [names_by_label.get(text, text) for text in texts]
        self.indices = {header: index for index, header in enumerate(self.headers, start=1)}

    def iter_rows(self) -> Iterator[tuple[int, str]]:
        """Yield the number of each row below the header, and the text in its key column."""
        for row in range(HEADER_ROW + 1, self.worksheet.max_row + 1):
            yield row, self.get_key(row)

    def get_key(self, row: int) -> str:
        key = self.get_cell(row, KEY).value
        return "" if key is None else normalize_key(key)

    def iter_entry_cells(self, row: int) -> Iterator[tuple[str, Any]]:
        """Yield the column name and the cell of each entry of `row`."""
        for header in filter(self.indices.__contains__, self.entry_columns):
            yield self.entry_columns[header], self.get_cell(row, header)

    def get_cell(self, row: int, header: str) -> Any:
        return self.worksheet.cell(row, self.indices[header])


def describe_formula(row_key: str, column: str, cell: Any) -> str:
    return f"{row_key}\n{column}\n{getattr(cell.value, 'text', cell.value)}"


def read_workbook(lab: Lab, path: Path, gradebook_id: str) -> TeacherWorkbook:
    """Return the workbook at `path`, if any. Raise a `UserError` if an entry could be missed."""
    if not path.exists():
        return TeacherWorkbook()
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):  # `kept_parts.py` restores what it drops
            book = openpyxl.load_workbook(io.BytesIO(content), rich_text=True)
            values = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
        snapshot = _read_snapshot(book)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, OSError, SyntaxError) as error:
        message = _("cannot read {} ({}). Save it again as .xlsx, or delete it to get a new one.")
        raise UserError(message.format(path, error)) from error
    if snapshot and snapshot.gradebook_id != gradebook_id:
        raise UserError(_("{file} belongs to another gradebook. Move it elsewhere.", file=path))
    if MARKS_TITLE not in book:
        raise UserError(_("{} has no sheet named {}. Restore its name.").format(path, MARKS_TITLE))
    cells = []
    for worksheet in book:
        sheet = Sheet(lab, worksheet, snapshot)
        _check_headers(lab, sheet, f"{path}, {worksheet.title}")
        for row, key in sheet.iter_rows() if sheet.entry_columns else ():
            for column, source in sheet.iter_entry_cells(row):
                location = f"{path}, {worksheet.title}!{source.coordinate}"
                value = _read_value(source, values, key, column, snapshot, location)
                if key:
                    cells.append(Cell(key, column, value, location))
                elif value is not None and str(value).strip():
                    raise UserError(
                        _("{} is filled, but its row has no {}.").format(location, _(KEY))
                    )
    return TeacherWorkbook(content, book, snapshot, cells)


def _read_value(
    source: Any, values: Any, key: str, column: str, snapshot: Snapshot | None, location: str
) -> Any:
    """Return the value that a cell shows. A formula that a run has saved has lost its value."""
    saved = values[source.parent.title][source.coordinate]
    if source.data_type == "f" and saved.value is None and saved.data_type == "n":
        if snapshot and describe_formula(key, column, source) in snapshot.formulas:
            return snapshot.values.get(column, {}).get(key)
        raise UserError(_("{cell}: the formula has no saved value. Type a value.", cell=location))
    if isinstance(saved.value, int | float) and "%" in source.number_format:
        return f"{100 * saved.value:g}%"
    return saved.value


def _check_headers(lab: Lab, sheet: Sheet, location: str) -> None:
    """Raise a `UserError` if a sheet or one of its columns was renamed."""
    if not sheet.entry_columns:
        if POINTS in sheet.indices and {KEY, _(KEY)} & sheet.indices.keys():
            raise UserError(
                _("{sheet} must be named Question N, for its number N.", sheet=location)
            )
        return
    optional_headers = {task.name for task in lab.tasks if not task.scored}
    for header in (KEY, *sheet.entry_columns):
        fields = {"sheet": location, "row": HEADER_ROW, "header": _(header)}
        if sheet.headers.count(header) > 1:
            raise UserError(_("{sheet}: row {row} has {header!r} twice. Rename yours.", **fields))
        if header not in sheet.indices and header not in optional_headers:
            raise UserError(_("{sheet}: row {row} has no header {header!r}. Restore it.", **fields))


def _read_snapshot(book: Any) -> Snapshot | None:
    if _SNAPSHOT_TITLE not in book:
        return None
    text = "".join(str(cell.value) for cell in book[_SNAPSHOT_TITLE]["A"] if cell.value)
    return msgspec.json.decode(zlib.decompress(base64.b32decode(text)), type=Snapshot)


def write_snapshot(book: Any, snapshot: Snapshot) -> None:
    """Store `snapshot` in a hidden sheet, in letters and digits, which no spreadsheet alters."""
    if _SNAPSHOT_TITLE in book:
        del book[_SNAPSHOT_TITLE]
    sheet = book.create_sheet(_SNAPSHOT_TITLE)
    sheet.sheet_state = "veryHidden"
    text = base64.b32encode(zlib.compress(msgspec.json.encode(snapshot))).decode()
    for row, part in enumerate(textwrap.wrap(text, _SNAPSHOT_CELL_LENGTH), start=1):
        sheet.cell(row, 1, part).data_type = "s"
