"""Apply the teacher's edits to the gradebook's entries, by a three-way merge.

Nothing here does I/O. A workbook carries a `Snapshot` of the values that it was written with.
A cell that equals its snapshot is not an edit, so a stale copy changes nothing by itself.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from tp_common.errors import UserError
from tp_common.i18n import _, format_number
from tp_course.grading import csv_files
from tp_course.grading.entries import (
    DECIMALS,
    QUESTION_PREFIX,
    RESUBMITTED,
    TEXT_COLUMNS,
    get_range,
    rescale_entry,
)
from tp_course.grading.outputs.marks_table import fit_cell_text
from tp_course.grading.records import Entries, Entry, Gradebook, Value
from tp_course.grading.subjects import Subjects, normalize_key

_ROUNDING_TOLERANCE = 0.005  # a maximum such as 20/3 is displayed with two decimals


@dataclass(frozen=True)
class Cell:
    """The raw value in an entry's cell. `row_key` is the text that says whom its row is for."""

    row_key: str
    column: str
    value: Any
    location: str


@dataclass
class Snapshot:
    """What a workbook was written with. `values` and `shared_keys` are by column, then row key."""

    gradebook_id: str
    revision: int
    maxima: dict[str, float]
    versions: dict[str, str]  # the hash of each submission
    values: dict[str, dict[str, Value]] = field(default_factory=dict)
    shared_keys: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    headers: dict[str, dict[str, str]] = field(default_factory=dict)  # by sheet, then English name
    formulas: list[str] = field(default_factory=list)  # those that were kept, with their cells


def update_entries(
    previous: Gradebook,
    current: Gradebook,
    cells: list[Cell],
    snapshot: Snapshot,
    removed_keys: tuple[str, ...] = (),
) -> Gradebook:
    """Return `current`, which has this run's submissions and worksheet, with its entries."""
    old_subjects, subjects = Subjects(previous), Subjects(current)
    entries: dict[str, Entries] = {}
    old_versions, dropped_keys = {}, set(removed_keys)
    for key, stored in previous.entries.items():
        old_source = old_subjects.get_source(key)
        if old_source and old_source.submission in removed_keys and not subjects.get_source(key):
            dropped_keys.add(key)  # a member's entries go with the group's submission
        if key not in dropped_keys:
            new_key = subjects.find_own_submission(key) or key
            entries[new_key] = entries.get(new_key, {}) | stored
            old_versions[new_key] = old_subjects.get_version(key)
    current = replace(current, student_ids=_list_students(entries, subjects))
    subjects = Subjects(current)

    edits = _find_edits(cells, snapshot, previous.revision, entries, subjects, dropped_keys)
    outdated_keys = {k for k, version in old_versions.items() if version != subjects.get_version(k)}
    for (key, column), entry in edits.items():
        entries.setdefault(key, {}).pop(column, None)
        entries[key] |= {column: entry} if entry else {}
        source = subjects.get_source(key)
        if source and snapshot.versions.get(source.submission, "") != source.files_hash:
            outdated_keys.add(key)
    for key in outdated_keys:
        if entries[key].keys() - {RESUBMITTED}:
            entries[key][RESUBMITTED] = Entry("x")
    _copy_points_to_duplicates(entries, subjects, old_subjects)

    entries = {key: values for key, values in entries.items() if values}
    revision = max(previous.revision + (entries != previous.entries), snapshot.revision)
    students = _list_students(entries, subjects)
    return replace(current, entries=entries, student_ids=students, revision=revision)


def _list_students(entries: dict[str, Entries], subjects: Subjects) -> dict[str, str]:
    """Return the Moodle id of each key that has entries and is not a submission's."""
    return {
        key: subjects.student_ids.get(key, "") for key in entries if key not in subjects.records
    }


def _find_edits(
    cells: list[Cell],
    snapshot: Snapshot,
    revision: int,
    entries: dict[str, Entries],
    subjects: Subjects,
    dropped_keys: set[str],
) -> dict[tuple[str, str], Entry | None]:
    """Return the new entry, or None, for each key and column whose cell has been edited.

    If the workbook is newer than the gradebook, as after a backup is restored, every cell counts.
    """
    is_newer = snapshot.revision > revision
    filled_cells = [cell for cell in cells if parse_cell(cell) is not None]
    filled = {(key, c.column) for c in filled_cells for key in subjects.find_keys(c.row_key)}
    edits: dict[tuple[str, str], Entry | None] = {}
    first_cells: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        text, value, maximum = cell.row_key, parse_cell(cell), snapshot.maxima.get(cell.column, 0.0)
        base = snapshot.values.get(cell.column, {}).get(text)
        if value == base and not is_newer:
            continue
        value = _validate_value(cell, value, maximum)
        for key in _find_row_keys(cell, snapshot, subjects, dropped_keys):
            target = key, cell.column
            stored = rescale_entry(entries.get(key, {}).get(cell.column), maximum)
            stored = fit_cell_text(stored).strip() if isinstance(stored, str) else stored
            if value == stored or (value is None and target in filled):
                continue
            if stored != base and not is_newer:
                message = _(
                    "{cell}: {column} of {name} was changed here, but is now {value!r} in the "
                    "gradebook. Type that value, grade, and then change it again."
                )
                shown = "" if stored is None else stored
                raise UserError(
                    message.format(cell=cell.location, column=cell.column, name=key, value=shown)
                )
            entry = None if value is None else Entry(value, maximum)
            if edits.setdefault(target, entry) != entry:
                message = _("{} and {} differ for {}. Keep one.")
                raise UserError(message.format(first_cells[target].location, cell.location, key))
            first_cells.setdefault(target, cell)
    return edits


def parse_cell(cell: Cell) -> Value | None:
    """Return a cell's text or number, NaN if it should be a number, or None if it is blank."""
    text = "" if cell.value is None else str(cell.value).strip()
    if not text or cell.column in TEXT_COLUMNS:
        return text or None
    sign = -1 if text.startswith(("-", "−")) else 1
    return round(sign * csv_files.parse_number(text.lstrip("+-−")), DECIMALS)


def _validate_value(cell: Cell, value: Value | None, maximum: float) -> Value | None:
    """Return `value`, or raise a `UserError` if it is a number out of range."""
    if value is None or isinstance(value, str):
        return value
    low, high = get_range(cell.column, maximum)
    if not low <= value <= high + _ROUNDING_TOLERANCE:
        message = _("{}: {} of {} is {!r}, but must be a number from {} to {}.")
        limits = format_number(low), format_number(high)
        raise UserError(
            message.format(cell.location, cell.column, cell.row_key, str(cell.value), *limits)
        )
    return round(min(value, high), DECIMALS) if maximum else None


def _find_row_keys(
    cell: Cell, snapshot: Snapshot, subjects: Subjects, dropped_keys: set[str]
) -> list[str]:
    """Return the keys that a cell is for. Raise a `UserError` if its value would reach nobody."""
    text = cell.row_key
    shared = snapshot.shared_keys.get(cell.column, {}).get(text, [])
    keys = [key for key in shared if key in subjects.records and key not in dropped_keys]
    if text in map(normalize_key, dropped_keys):
        return keys
    matches = subjects.find_keys(text)
    was_removed = (
        text in map(normalize_key, snapshot.versions) and not subjects.records.keys() & matches
    )
    if len(matches) == 1 and not was_removed:
        return list(dict.fromkeys(matches + keys))
    if keys or parse_cell(cell) is None:
        return keys
    if was_removed:
        message = _("{cell}: {name} has been removed from the gradebook. Clear this cell.")
    elif matches:
        message = _("{cell}: {name} could be {keys}. Write one of them.")
    elif subjects.worksheet.participants or "?" in text:  # "?" replaces a lost letter
        message = _(
            "{cell}: {name} matches no submission and no row of a worksheet. Write the "
            "submission's name, or the student's Moodle id."
        )
    else:
        return [text]  # a student who has submitted nothing
    raise UserError(message.format(cell=cell.location, name=text, keys=", ".join(matches)))


def _copy_points_to_duplicates(
    entries: dict[str, Entries], subjects: Subjects, old_subjects: Subjects
) -> None:
    """Give each new submission the question points of the first one that is identical to it."""
    first_keys: dict[str, str] = {}
    for key, record in subjects.records.items():
        first_key = first_keys.setdefault(record.content_hash or key, key)
        if key not in old_subjects.records:
            stored = entries.get(first_key, {})
            points = {name: stored[name] for name in stored if name.startswith(QUESTION_PREFIX)}
            entries[key] = points | entries.get(key, {})
