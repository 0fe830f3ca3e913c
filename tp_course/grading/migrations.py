"""Read what earlier versions stored: gradebooks, the teacher's CSV, and workbooks."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from tp_common.errors import UserError
from tp_common.exercise.spec import Lab
from tp_common.i18n import _
from tp_course.grading import csv_files
from tp_course.grading.edits import Cell, Snapshot
from tp_course.grading.entries import COMMENT, OVERRIDE, QUESTION_PREFIX, get_maxima
from tp_course.grading.inputs.worksheet import read_worksheet_rows
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.records import Gradebook
from tp_course.grading.scheme import parse_scheme, read_scheme_text
from tp_course.grading.subjects import Subjects, normalize_key
from tp_course.grading.submission_store import compute_hash

_KEY = "submission"


def _read_mistake_ids(lab: Lab) -> dict[str, str]:
    """Return the id of each hint of format 1, by its text."""
    ids: dict[str, dict[str, str]]
    ids = json.loads(Path(__file__).with_name("format_1_mistakes.json").read_bytes())
    return ids[lab.package]


def get_mistake_hint(lab: Lab, mistake_id: str) -> str:
    """Return the hint for a stored mistake, which the checks may no longer list."""
    if mistake_id in lab.mistake_hints:
        return _(lab.mistake_hints[mistake_id])
    return next(hint for hint, id_ in _read_mistake_ids(lab).items() if id_ == mistake_id)


def migrate_gradebook(lab: Lab, content: dict[str, Any], paths: OutputPaths) -> None:
    """Convert the parsed JSON of a gradebook of format 1, 2 or 3 to format 4, in place."""
    if content["format"] == 1:  # it stored English hints, and not their ids
        ids = _read_mistake_ids(lab)
        for row in content["submissions"]:
            row["mistakes"] = {
                task: [ids[hint.strip()] for hint in hints.splitlines()]
                for task, hints in row["mistakes"].items()
            }
    if content["format"] <= 2:
        content["seed"] = content["submissions"][0]["seed"]
    if not content.get("marks"):  # the marks and the scheme were in other files only
        if (path := paths.directory / paths.csv).is_file():
            (header, *rows), _delimiter = csv_files.read_rows(path, (_KEY,))
            marks = {row[0].removeprefix("'"): row[header.index("mark")] for row in rows}
            content["marks"] = {key: csv_files.parse_number(mark) for key, mark in marks.items()}
        if (path := paths.directory / paths.scheme).is_file():
            content["scheme"] = read_scheme_text(path)
    if (path := paths.directory / paths.worksheet).is_file():
        content["worksheet"] = read_worksheet_rows(path)
    for row in content["submissions"]:
        row["review_flags"] = row.pop("concerns", [])

    # A student's question points were copies of the group's, unless the workbook has their row.
    maxima = get_maxima(lab, parse_scheme(lab, content.get("scheme", ""), paths.gradebook))
    keys = {row[_KEY] for row in content["submissions"]}
    entries = content.get("entries", {})
    for key, values in entries.items():
        entries[key] = {
            name: {"value": value, "maximum": maxima.get(name, 0.0)}
            for name, value in values.items()
            if maxima.get(name, 1) and (key in keys or not name.startswith(QUESTION_PREFIX))
        }
    participant_ids = {key: id_ for id_, key in content.get("keys_by_participant", {}).items()}
    content["student_ids"] = {
        key: participant_ids.get(key, "") for key in entries if key not in keys
    }
    content |= {"format": 4, "id": str(content["seed"])}


def add_missing_hashes(previous: Gradebook, current: Gradebook) -> Gradebook:
    """Return `previous`, where a record of 0.2 has the hash of new files that give its results."""
    hashes = {r.submission: (r.answers, r.statuses, r.files_hash) for r in current.submissions}
    records = []
    for record in previous.submissions:
        answers, statuses, files_hash = hashes.get(record.submission, (None, None, ""))
        is_same = not record.files_hash and (answers, statuses) == (record.answers, record.statuses)
        records.append(replace(record, files_hash=files_hash) if is_same else record)
    return replace(previous, submissions=records)


def infer_snapshot(lab: Lab, gradebook: Gradebook, cells: list[Cell]) -> Snapshot:
    """Return a snapshot for cells that have none.

    Until a gradebook has been written with snapshots, every cell counts. Afterwards they are a
    stale copy, whose blank cells change nothing. A question's row stands for the identical
    submissions that have the same points and no row.
    """
    maxima = get_maxima(lab, parse_scheme(lab, gradebook.scheme, ""))
    versions = {record.submission: record.files_hash for record in gradebook.submissions}
    snapshot = Snapshot(gradebook.id, 1, maxima, versions)
    subjects = Subjects(gradebook)
    for column in {cell.column for cell in cells if cell.column.startswith(QUESTION_PREFIX)}:
        texts = [cell.row_key for cell in cells if cell.column == column]
        row_texts = {key: text for text in texts for key in subjects.find_keys(text)}
        groups: dict[Any, list[str]] = {}
        for key, record in subjects.records.items():
            points = gradebook.entries.get(key, {}).get(column)
            groups.setdefault((record.content_hash or key, points), []).append(key)
        snapshot.shared_keys[column] = {
            row_texts[row_keys[0]]: [key for key in keys if key not in row_texts]
            for keys in groups.values()
            if (row_keys := [key for key in keys if key in row_texts])
        }
    return snapshot


def read_teacher_csv(paths: OutputPaths, migrated_hash: str) -> tuple[list[Cell], str]:
    """Return the cells of version 0.2's teacher file unless it was applied before, and its hash."""
    path = paths.directory / paths.teacher_csv
    if not path.exists() or (csv_hash := compute_hash(path.read_bytes())) == migrated_hash:
        return [], migrated_hash
    if migrated_hash or (paths.directory / paths.workbook).exists():
        message = _(
            "{} has changed, but {} has replaced it. Copy your changes, then delete the CSV."
        )
        raise UserError(message.format(path, paths.workbook))
    (header, *rows), delimiter = csv_files.read_rows(path, (_KEY,))
    columns, cells = ["_".join(name.casefold().split()) for name in header], []
    for row_number, row in enumerate(rows, start=2):
        location = _("{file}, row {row}", file=path, row=row_number)
        if len(row) > len(header):
            message = _("{} has more cells than the header. Quote a decimal comma.")
            raise UserError(message.format(location))
        for column, value in zip(columns, row, strict=True):
            if any(line.count(delimiter) >= len(header) - 1 for line in value.splitlines()[1:]):
                raise UserError(
                    _("{}: {} has other rows. Close its quote.").format(location, column)
                )
            if column == _KEY or not value.strip():
                continue
            prefix, _separator, number = column.partition("_")
            if (f"{prefix}_" == QUESTION_PREFIX and number.isdigit()) or column in (
                OVERRIDE,
                COMMENT,
            ):
                cells.append(Cell(normalize_key(row[columns.index(_KEY)]), column, value, location))
            elif "question" in column or not {OVERRIDE, COMMENT} <= set(columns):
                message = _("{}: {!r} is not question_N, override or comment.")
                raise UserError(message.format(location, column))
    return cells, csv_hash
