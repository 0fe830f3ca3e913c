"""The ``grade`` command: update the gradebook, and write the files that derive from it."""

from dataclasses import replace

from tp_common.atomic_write import check_writable, write_files
from tp_common.exercise.spec import Lab
from tp_common.i18n import use_language
from tp_course.grading import assignment, migrations
from tp_course.grading.config import GradingConfig
from tp_course.grading.edits import update_entries
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.intake import merge_submissions
from tp_course.grading.loading import apply_options, load_gradebook
from tp_course.grading.marks import build_grades
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.outputs import gradescope, moodle
from tp_course.grading.outputs.files import render_files
from tp_course.grading.outputs.run_summary import summarize_run
from tp_course.grading.parallel import update_results
from tp_course.grading.records import Gradebook
from tp_course.grading.scheme import parse_scheme
from tp_course.grading.submission_store import SubmissionStore
from tp_course.grading.workbook.sheets import TeacherWorkbook, read_workbook
from tp_course.grading.workbook.writer import WorkbookWriter


def grade_class(lab: Lab, config: GradingConfig) -> None:
    """Add or update the given submissions, apply the teacher's entries, and report what changed."""
    paths = OutputPaths(config.output_path)
    with paths.lock():
        previous = load_gradebook(lab, paths)
        with use_language(config.language or previous.language):
            _run_grading(lab, config, paths, previous)


def _run_grading(lab: Lab, config: GradingConfig, paths: OutputPaths, previous: Gradebook) -> None:
    gradebook = apply_options(previous, config, paths)
    scheme = parse_scheme(lab, gradebook.scheme, config.scheme_path or paths.scheme)
    graded_lab = scheme.select_graded_tasks(lab)
    assignment.check_worksheet(previous, Worksheet(gradebook.worksheet))
    paths.check_writable()
    if config.gradescope_path:
        check_writable(config.gradescope_path.parent, [config.gradescope_path])

    store = SubmissionStore(paths.directory / paths.submissions, paths.directory / paths.backup)
    gradebook.submissions, notices = merge_submissions(lab, gradebook, config, paths, store)
    # The entries are validated before the slow checks, and read again in case they are edited.
    _apply_workbook(lab, config, paths, previous, gradebook)
    gradebook.submissions, checked_count = update_results(graded_lab, gradebook, store, config)
    gradebook, workbook = _apply_workbook(lab, config, paths, previous, gradebook)

    grades = build_grades(lab, gradebook, scheme, paths.feedback)
    gradebook.marks = {grade.record.submission: grade.mark for grade in grades}
    gradebook.keys_by_participant = moodle.match_participants(gradebook)
    files = render_files(graded_lab, gradebook, grades, paths)
    # The workbook comes last: once it is written, its edits are no longer edits.
    if content := WorkbookWriter(lab, workbook, gradebook, grades, paths.submissions).render():
        files[paths.workbook] = content
    paths.write_with_backup(files)
    if config.gradescope_path:
        results = gradescope.render_results(graded_lab, grades[0])
        write_files(config.gradescope_path.parent, {config.gradescope_path.name: results})
    print(summarize_run(lab, previous, gradebook, grades, checked_count, notices, paths))


def _apply_workbook(
    lab: Lab, config: GradingConfig, paths: OutputPaths, previous: Gradebook, current: Gradebook
) -> tuple[Gradebook, TeacherWorkbook]:
    """Return `current` with the entries that the teacher's files give, and the workbook."""
    previous = migrations.add_missing_hashes(previous, current)
    workbook = read_workbook(lab, paths.directory / paths.workbook, previous.id)
    csv_cells, csv_hash = migrations.read_teacher_csv(paths, previous.teacher_csv_hash)
    cells = workbook.cells + csv_cells
    shown = previous if previous.submissions else current
    snapshot = workbook.snapshot or migrations.infer_snapshot(lab, shown, cells)
    updated = update_entries(previous, current, cells, snapshot, config.removed_keys)
    return replace(updated, teacher_csv_hash=csv_hash), workbook
