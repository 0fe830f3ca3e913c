"""The ``grade`` command: update the gradebook, and write the files that derive from it."""

import secrets
import statistics
from dataclasses import replace
from pathlib import Path

from tp_common.atomic_write import check_writable, write_files
from tp_common.errors import UserError
from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.spec import Lab
from tp_common.i18n import _, format_number, get_language, use_language
from tp_course.grading import csv_files
from tp_course.grading.changes import describe_changes
from tp_course.grading.config import GradingConfig
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.intake import merge_submissions
from tp_course.grading.marks import Grade, build_grades
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.outputs import gradescope, moodle
from tp_course.grading.outputs.class_report import render_class_report
from tp_course.grading.outputs.feedback import render_feedback
from tp_course.grading.outputs.gradebook import render_csv, render_xlsx
from tp_course.grading.parallel import update_results
from tp_course.grading.records import Gradebook, load_gradebook
from tp_course.grading.scheme import parse_scheme, read_scheme_text
from tp_course.grading.submission_store import SubmissionStore
from tp_course.grading.teacher_entries import TeacherEntries
from tp_course.grading.workbook.writer import WorkbookWriter

_MAX_SEED = 10**9


def grade_class(lab: Lab, config: GradingConfig) -> None:
    """Add or update the given submissions, apply the teacher's entries, and report what changed."""
    paths = OutputPaths(config.output_path)
    with paths.lock():
        previous = _load_previous_gradebook(lab, paths)
        gradebook = _apply_options(previous, config, paths)
        with use_language(gradebook.language):
            _run_grading(lab, config, paths, previous, gradebook)


def _load_previous_gradebook(lab: Lab, paths: OutputPaths) -> Gradebook:
    """Return the stored gradebook, or an empty one with a new seed."""
    gradebook = load_gradebook(lab.package, paths.directory / paths.gradebook)
    if gradebook is None:
        return Gradebook(lab.package, get_language(), seed=secrets.randbelow(_MAX_SEED) + 1)
    if not gradebook.marks:  # version 0.2 kept its marks and its scheme in other files only
        if (csv_path := paths.directory / paths.csv).is_file():
            (header, *rows), _delimiter = csv_files.read_rows(csv_path, ("submission",))
            marks = {row[0].removeprefix("'"): row[header.index("mark")] for row in rows}
            gradebook.marks = {key: csv_files.parse_number(mark) for key, mark in marks.items()}
        if (scheme_path := paths.directory / paths.scheme).is_file():
            gradebook.scheme = read_scheme_text(scheme_path)
    return gradebook


def _apply_options(previous: Gradebook, config: GradingConfig, paths: OutputPaths) -> Gradebook:
    """Return a copy of `previous` with the settings that the command line gives."""
    scheme_path = _select_input(config.scheme_path, paths, paths.scheme)
    return replace(
        previous,
        language=config.language or previous.language,
        seed=previous.seed if config.seed is None else config.seed,
        timeout_seconds=config.timeout_seconds or previous.timeout_seconds,
        memory_mb=config.memory_mb or previous.memory_mb,
        is_trusted=config.is_trusted if config.submissions_path else previous.is_trusted,
        scheme=read_scheme_text(scheme_path) if scheme_path else previous.scheme,
    )


def _select_input(given_path: Path | None, paths: OutputPaths, copy_name: str) -> Path | None:
    """Return `given_path`, or else the previous run's copy of that input, if there is one."""
    copy_path = paths.directory / copy_name
    has_copy = copy_path.is_file() and (paths.directory / paths.gradebook).exists()
    return given_path or (copy_path if has_copy else None)


def _run_grading(
    lab: Lab, config: GradingConfig, paths: OutputPaths, previous: Gradebook, gradebook: Gradebook
) -> None:
    """Validate the inputs, check what is out of date, and write the outputs."""
    scheme = parse_scheme(lab, gradebook.scheme, config.scheme_path or paths.scheme)
    graded_lab = scheme.select_graded_tasks(lab)
    worksheet_path = _select_input(config.worksheet_path, paths, paths.worksheet)
    worksheet = Worksheet(worksheet_path) if worksheet_path else None
    paths.check_writable()
    if config.gradescope_path:
        check_writable(config.gradescope_path.parent, [config.gradescope_path])

    notices: list[str] = []
    gradebook.submissions = merge_submissions(lab, previous.submissions, config, paths, notices)
    if not gradebook.submissions:
        raise UserError("there is no gradebook yet. Give the directory or zip of submissions.")
    # The entries are validated before the slow checks, and read again in case they are edited.
    TeacherEntries(lab, previous, gradebook.submissions, scheme, worksheet, paths)
    store = SubmissionStore(paths.directory / paths.submissions)
    gradebook.submissions, checked_count = update_results(graded_lab, gradebook, store, config)
    teacher = TeacherEntries(lab, previous, gradebook.submissions, scheme, worksheet, paths)

    records = [*gradebook.submissions, *teacher.matcher.extra_records.values()]
    grades = build_grades(records, teacher.entries, scheme, paths.feedback)
    gradebook.entries, gradebook.teacher_csv_hash = teacher.entries, teacher.csv_hash
    gradebook.marks = {grade.record.submission: grade.mark for grade in grades}

    # grades.csv comes first, since it identifies the other files as ours. The gradebook comes last,
    # so that a run that is killed is repeated, and reports its changes again.
    files = _render_outputs(graded_lab, grades, paths)
    if gradebook.scheme:
        files[paths.scheme] = gradebook.scheme.encode()
    if worksheet:
        files |= _render_moodle_files(worksheet, gradebook, grades, paths, notices)
    writer = WorkbookWriter(lab, teacher.workbook, grades, teacher.matcher, paths.submissions)
    if workbook_content := writer.render():
        files[paths.workbook] = workbook_content
    paths.write_with_backup(files | {paths.gradebook: gradebook.serialize()})
    if config.gradescope_path:
        results = gradescope.render_results(graded_lab, grades[0])
        write_files(config.gradescope_path.parent, {config.gradescope_path.name: results})

    lines = [_describe_totals(gradebook, grades, checked_count)]
    lines += [f"  {line}" for line in describe_changes(previous, gradebook, grades)]
    lines += [*_list_pending_work(grades, paths), *notices, *_list_outputs(paths, bool(worksheet))]
    print(escape_control_characters("\n".join(lines)))


def _render_outputs(lab: Lab, grades: list[Grade], paths: OutputPaths) -> dict[str, bytes]:
    files = {paths.csv: render_csv(lab, grades), paths.page: render_class_report(lab, grades)}
    files |= {grade.feedback_file: render_feedback(grade) for grade in grades}
    # An .xlsx contains the time of writing, so its content cannot show whether it has changed.
    csv_time, xlsx_time = (_get_modified_time(paths.directory / n) for n in (paths.csv, paths.xlsx))
    if files[paths.csv] != paths.read_previous(paths.csv) or xlsx_time < csv_time:
        files[paths.xlsx] = render_xlsx(lab, grades)
    return files


def _get_modified_time(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0.0


def _render_moodle_files(
    worksheet: Worksheet,
    gradebook: Gradebook,
    grades: list[Grade],
    paths: OutputPaths,
    notices: list[str],
) -> dict[str, bytes]:
    """Return the files to upload. Record whose mark each student receives, and report changes."""
    matches = moodle.match_grades(worksheet, grades)
    previous_keys, gradebook.keys_by_participant = gradebook.keys_by_participant, {}
    for participant, match in zip(worksheet.participants, matches, strict=True):
        key = match.record.submission if match else "-"
        gradebook.keys_by_participant[participant.id] = key
        if (old_key := previous_keys.get(participant.id, "-")) not in ("-", key):
            notice = _("Changed: {name} had the mark of {old}, and now has that of {new}.")
            notices.append(
                notice.format(name=participant.name or participant.id, old=old_key, new=key)
            )
    matched_keys = {grade.record.submission for grade in matches if grade}
    notices += [
        _("{name} has no row of their own in the worksheet.", name=grade.label)
        for grade in grades
        if grade.record.submission not in matched_keys
    ]
    return {
        paths.worksheet: moodle.render_worksheet(worksheet, matches),
        paths.feedback_zip: moodle.build_feedback_zip(worksheet, matches),
    }


def _describe_totals(gradebook: Gradebook, grades: list[Grade], checked_count: int) -> str:
    return _(
        "Checked {checked} of {count} with --seed {seed}; mean mark {mean} out of {total}.",
        checked=checked_count,
        count=len(gradebook.submissions),
        seed=gradebook.seed,
        mean=format_number(statistics.mean(grade.mark for grade in grades)),
        total=format_number(grades[0].scheme.total),
    )


def _list_pending_work(grades: list[Grade], paths: OutputPaths) -> list[str]:
    """Return a line for each review flag and missing answer, and count the unmarked answers."""
    lines, unmarked_count = [], 0
    for grade in grades:
        for flag in grade.review_flags:
            lines.append("  " + _("Needs review: {name}: {why}", name=grade.label, why=flag))
        missing = [n for n in grade.unmarked_questions if n not in grade.record.answers]
        unmarked_count += len(grade.unmarked_questions) - len(missing)
        if missing:
            line = "  " + _("No answer found: {}: question {}").format(
                grade.label, ", ".join(missing)
            )
            reports = [f"{paths.directory / paths.submissions / r}" for r in grade.record.reports]
            lines.append(" ".join([line, *(_("(see {file})", file=report) for report in reports)]))
    if unmarked_count:
        line = _(
            "Written answers with no points yet: {count}. Enter them in {file}, and grade again."
        )
        lines.append(line.format(count=unmarked_count, file=paths.workbook))
    return lines


def _list_outputs(paths: OutputPaths, has_worksheet: bool) -> list[str]:
    names = {
        _("Your entries: {}"): paths.workbook,
        _("Marks: {}"): paths.xlsx,
        _("Class page: {}"): paths.page,
        _("Feedback: {}"): paths.feedback,
    }
    if has_worksheet:
        names[_("Moodle's worksheet: {}")] = paths.worksheet
        names[_("Moodle's feedback files: {}")] = paths.feedback_zip
    return [label.format(paths.directory / name) for label, name in names.items()]
