"""The files that derive from the gradebook, in the order in which they are written."""

from tp_common.exercise.spec import Lab
from tp_course.grading.marks import Grade
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.outputs import marks_table, moodle
from tp_course.grading.outputs.class_report import render_class_report
from tp_course.grading.outputs.feedback import render_feedback
from tp_course.grading.records import Gradebook


def render_files(
    lab: Lab, gradebook: Gradebook, grades: list[Grade], paths: OutputPaths
) -> dict[str, bytes]:
    """Return the content of each file, by name.

    grades.csv comes first, since it identifies the other files as ours. The gradebook comes after
    them, so that a run that is killed is repeated, and reports its changes again.
    """
    files = {
        paths.csv: marks_table.render_csv(lab, grades),
        paths.page: render_class_report(lab, grades),
    }
    files |= {grade.feedback_file: render_feedback(grade) for grade in grades}
    # An .xlsx contains the time of writing, so its content cannot show whether it has changed.
    is_outdated = paths.get_modified_time(paths.xlsx) < paths.get_modified_time(paths.csv)
    if is_outdated or files[paths.csv] != paths.read_previous(paths.csv):
        files[paths.xlsx] = marks_table.render_xlsx(lab, grades)
    if gradebook.scheme:
        files[paths.scheme] = gradebook.scheme.encode()
    if gradebook.worksheet:
        files |= moodle.render_files(gradebook, grades, paths)
    return files | dict.fromkeys((paths.gradebook, paths.gradebook_backup), gradebook.serialize())
