"""The two files to upload to Moodle: the filled worksheet, and the zip of feedback files."""

import io
import zipfile

from tp_common.atomic_write import sanitize_filename
from tp_common.i18n import _
from tp_course.grading import csv_files
from tp_course.grading.inputs.roster import clean_moodle_name
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.marks import Grade
from tp_course.grading.outputs.feedback import render_feedback


def match_grades(worksheet: Worksheet, grades: list[Grade]) -> list[Grade | None]:
    """Return the grade of each row, or None for a student who has none."""
    grade_by_key = {grade.record.submission: grade for grade in grades}
    records = [grade.record for grade in grades]
    matches = (
        worksheet.find_record(participant, records) for participant in worksheet.participants
    )
    return [grade_by_key[record.submission] if record else None for record in matches]


def render_worksheet(worksheet: Worksheet, matches: list[Grade | None]) -> bytes:
    """Return the worksheet with the marks, scaled to each row's maximum.

    Other grades are blank, and the feedback columns, which come last, are omitted. Moodle then
    leaves both unchanged, so a stale worksheet cannot erase what was entered since.
    """
    last_column = max(worksheet.columns.values()) if "modified" in worksheet.columns else None
    kept_columns = slice(None if last_column is None else last_column + 1)
    rows = [worksheet.header[kept_columns]]
    for participant, grade in zip(worksheet.participants, matches, strict=True):
        text = ""
        if grade:
            maximum = csv_files.parse_number(participant.maximum)
            text = f"{grade.mark / grade.scheme.total * maximum:.2f}"
        row = [
            f"'{cell}" if cell != "-" and csv_files.is_formula(cell) else cell
            for cell in participant.cells[kept_columns]
        ]
        row[worksheet.columns["grade"]] = (
            text.replace(".", ",") if "," in participant.maximum else text
        )
        rows.append(row)
    return csv_files.encode_csv(rows)


def build_feedback_zip(worksheet: Worksheet, matches: list[Grade | None]) -> bytes:
    """Return a file per student or group, named NAME_ID_PLUGIN_FILE, where NAME has no underscore.

    In group work Moodle reads ID as a group's, which only the group's own submission gives. A
    Moodle that exports one directory per member reads it as the student's.
    """
    contents = {}
    for participant, grade in zip(worksheet.participants, matches, strict=True):
        if not grade:
            continue
        name, moodle_id = participant.name or "Participant", participant.id
        is_member_upload = grade.record.name == clean_moodle_name(f"{participant.group}-{name}")
        if worksheet.has_groups and not is_member_upload:
            is_group_record = grade.record.name == clean_moodle_name(participant.group)
            name, moodle_id = participant.group, grade.record.moodle_id if is_group_record else ""
        if moodle_id:
            prefix = f"{sanitize_filename(name).replace('_', ' ')}_{moodle_id}"
            contents[f"{prefix}_assignsubmission_file_{_('feedback')}.txt"] = render_feedback(grade)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for filename, content in contents.items():
            archive.writestr(zipfile.ZipInfo(filename), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
