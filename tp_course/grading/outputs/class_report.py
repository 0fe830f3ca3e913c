"""The class report: marks, common mistakes, review flags and written answers."""

import statistics
from collections import Counter

from tp_common.exercise.spec import Lab, Status
from tp_common.i18n import _, format_number
from tp_common.report.templates import render_template
from tp_course import lesson
from tp_course.grading.marks import Grade
from tp_course.grading.migrations import get_mistake_hint

_BIN_COUNT = 10
_MAX_MISTAKES = 12


def render_class_report(lab: Lab, grades: list[Grade]) -> bytes:
    """Return the HTML page that summarises `grades`."""
    marks, total = [grade.mark for grade in grades], grades[0].scheme.total
    counts = Counter(min(int(mark / total * _BIN_COUNT), _BIN_COUNT - 1) for mark in marks)
    spread = [
        (
            format_number(k * total / _BIN_COUNT),
            format_number((k + 1) * total / _BIN_COUNT),
            counts[k],
        )
        for k in range(_BIN_COUNT)
    ]
    tasks = {
        task.name: Counter(grade.get_status(task.name) for grade in grades) for task in lab.tasks
    }
    mistakes = Counter(
        (task, get_mistake_hint(lab, mistake_id))
        for grade in grades
        for task, mistake_ids in grade.record.mistakes.items()
        for mistake_id in mistake_ids
    )
    summary = _(
        "Submissions: {count}. Mean {mean}, median {median}, from {low} to {high}, out of {total}.",
        count=len(marks),
        mean=format_number(statistics.mean(marks)),
        median=format_number(statistics.median(marks)),
        low=format_number(min(marks)),
        high=format_number(max(marks)),
        total=format_number(total),
    )
    return render_template(
        "tp_course/grading/outputs/class_report.html",
        title=lesson.get_title(lab),
        summary=summary,
        spread=spread,
        tasks=tasks,
        Status=Status,
        mistakes=mistakes.most_common(_MAX_MISTAKES),
        grades=grades,
        questions=lesson.get_questions(lab),
        decimal=format_number,
    )
