"""The columns of the teacher's entries, and their values under a scheme."""

from tp_common.exercise.spec import Lab
from tp_course import lesson
from tp_course.grading.records import Entries, Entry, Value
from tp_course.grading.scheme import Scheme

ADJUSTMENT, OVERRIDE, COMMENT, RESUBMITTED = "adjustment", "override", "comment", "resubmitted"
TEXT_COLUMNS = COMMENT, RESUBMITTED
QUESTION_PREFIX = "question_"
DECIMALS = 4  # of a number in the workbook

Values = dict[str, Value]  # by column


def get_maxima(lab: Lab, scheme: Scheme) -> dict[str, float]:
    """Return the maximum of each numeric column. It is 0 if the scheme gives it no points."""
    maxima = {task.name: scheme.get_max_points(task.name) for task in lab.tasks}
    maxima |= {QUESTION_PREFIX + n: scheme.questions.get(n, 0.0) for n in lesson.get_questions(lab)}
    return maxima | {ADJUSTMENT: scheme.total, OVERRIDE: scheme.total}


def get_range(column: str, maximum: float) -> tuple[float, float]:
    return -maximum if column == ADJUSTMENT else 0, maximum


def rescale_entry(entry: Entry | None, maximum: float) -> Value | None:
    """Return an entry's value out of `maximum`. While that is 0, a number does not count."""
    if entry is None or isinstance(entry.value, str):
        return entry.value if entry else None
    return round(entry.value * maximum / entry.maximum, DECIMALS) if maximum else None


def rescale_entries(entries: Entries, maxima: dict[str, float]) -> Values:
    """Return the values that count under `maxima`."""
    values = {name: rescale_entry(entry, maxima.get(name, 0.0)) for name, entry in entries.items()}
    return {name: value for name, value in values.items() if value is not None}


def overlay_member(group: Values, member: Values) -> Values:
    """Lay a member's values over their group's. Their adjustment adds to the group's mark."""
    values = {name: value for name, value in group.items() if name != RESUBMITTED} | member
    adjustment = float(member.get(ADJUSTMENT, 0))
    if ADJUSTMENT in group:
        values[ADJUSTMENT] = float(group[ADJUSTMENT]) + adjustment
    if OVERRIDE in group and OVERRIDE not in member:
        values[OVERRIDE] = float(group[OVERRIDE]) + adjustment
    return values
