"""The text that a student receives."""

from tp_common.exercise.formatting import escape_control_characters
from tp_common.i18n import _, format_number
from tp_course.grading.entries import ADJUSTMENT, COMMENT, OVERRIDE
from tp_course.grading.marks import Grade


def render_feedback(grade: Grade) -> bytes:
    """Return the text of `describe_mark`, and the checks' report."""
    return f"{describe_mark(grade)}\n\n{grade.record.feedback}\n".encode(errors="backslashreplace")


def describe_mark(grade: Grade) -> str:
    """Return the mark, the points by task and question, and the comment."""
    scheme, entries = grade.scheme, grade.entries
    mark, total = format_number(grade.mark), format_number(scheme.total)
    lines = [_("{name}: {mark} out of {total}", name=grade.record.name, mark=mark, total=total)]
    for number, points in scheme.questions.items():
        earned = grade.question_points.get(number)
        if points and earned is not None:
            scaled = (format_number(scheme.scale * value) for value in (earned, points))
            lines.append(_("Question {}: {} of {} points").format(number, *scaled))
        elif points:
            lines.append(_("Question {}: no points entered").format(number))
    for task, points in grade.task_points.items():
        maximum = format_number(scheme.scale * scheme.get_max_points(task))
        line = _("{}: {} of {} points").format(task, format_number(points), maximum)
        lines.append(_("{line}, set by your teacher", line=line) if task in entries else line)
    if OVERRIDE in entries:
        lines.append(_("Your teacher set this mark."))
    elif ADJUSTMENT in entries:
        lines.append(_("Adjustment: {points}", points=format_number(float(entries[ADJUSTMENT]))))
    if COMMENT in entries:
        lines.append(str(entries[COMMENT]))
    return escape_control_characters("\n".join(lines))
