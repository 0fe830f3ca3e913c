"""The files to upload to Moodle: the marks, the feedback files, and the comments for members."""

import html
import io
import zipfile

from tp_common.atomic_write import sanitize_filename
from tp_common.i18n import _
from tp_course.grading import csv_files
from tp_course.grading.inputs.roster import clean_moodle_name
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.marks import Grade
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.outputs.feedback import describe_mark, render_feedback
from tp_course.grading.records import Gradebook
from tp_course.grading.subjects import Subjects

NO_KEY = "-"

Grades = dict[str, Grade]  # by participant id


def match_participants(gradebook: Gradebook) -> dict[str, str]:
    """Return the key whose mark each participant of the worksheet receives."""
    subjects, keys = Subjects(gradebook), {}
    for participant in subjects.worksheet.participants:
        record = subjects.worksheet.find_record(participant, gradebook.submissions)
        source_key = record.submission if record else NO_KEY
        keys[participant.id] = subjects.find_student(participant.id) or source_key
    return keys


def render_files(gradebook: Gradebook, grades: list[Grade], paths: OutputPaths) -> dict[str, bytes]:
    """Return the content of each file to upload, by name."""
    worksheet, by_key = Worksheet(gradebook.worksheet), {g.record.submission: g for g in grades}
    matches = {
        id_: by_key[key] for id_, key in gradebook.keys_by_participant.items() if key in by_key
    }
    rows = _fill_worksheet(worksheet, matches)
    files = {paths.worksheet: csv_files.encode_csv(rows)}
    if not worksheet.has_groups:
        return files | {paths.feedback_zip: _build_feedback_zip(worksheet, matches)}

    # Every member reads the group's feedback file, so what is for one member goes in a comment.
    member_ids = set(gradebook.student_ids.values())
    member_rows = [[*rows[0], worksheet.comments_header]]
    for participant, row in zip(worksheet.participants, rows[1:], strict=True):
        if participant.id in member_ids:
            text = html.escape(describe_mark(matches[participant.id])).replace("\n", "<br>")
            member_rows.append([*row, f"<p>{text}</p>"])
    files[paths.comments] = csv_files.encode_csv(member_rows)
    records = (
        (p.id, worksheet.find_record(p, gradebook.submissions)) for p in worksheet.participants
    )
    sources = {id_: by_key[record.submission] for id_, record in records if record}
    return files | {paths.feedback_zip: _build_feedback_zip(worksheet, sources)}


def _fill_worksheet(worksheet: Worksheet, matches: Grades) -> csv_files.Table:
    """Return the worksheet with the marks, scaled to each row's maximum.

    Other grades are blank, and the feedback columns, which come last, are omitted. Moodle then
    leaves both unchanged, so a stale worksheet cannot erase what was entered since.
    """
    kept_columns = slice(worksheet.count_grade_columns())
    rows = [worksheet.header[kept_columns]]
    for participant in worksheet.participants:
        text = ""
        if grade := matches.get(participant.id):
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
    return rows


def _build_feedback_zip(worksheet: Worksheet, matches: Grades) -> bytes:
    """Return a file per student or group, named NAME_ID_PLUGIN_FILE, where NAME has no underscore.

    In group work Moodle reads ID as a group's, which only the group's own submission gives. A
    Moodle that exports one directory per member reads it as the student's.
    """
    contents = {}
    for participant in worksheet.participants:
        if not (grade := matches.get(participant.id)):
            continue
        name, moodle_id = participant.name or "Participant", participant.id
        record_name = clean_moodle_name(grade.record.name)
        is_member_upload = record_name == clean_moodle_name(f"{participant.group}-{name}")
        if worksheet.has_groups and not is_member_upload:
            is_group_record = record_name == clean_moodle_name(participant.group)
            name, moodle_id = participant.group, grade.record.moodle_id if is_group_record else ""
        if moodle_id:
            prefix = f"{sanitize_filename(name).replace('_', ' ')}_{moodle_id}"
            contents[f"{prefix}_assignsubmission_file_{_('feedback')}.txt"] = render_feedback(grade)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for filename, content in contents.items():
            archive.writestr(zipfile.ZipInfo(filename), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
