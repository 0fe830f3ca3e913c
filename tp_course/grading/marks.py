"""Compute a submission's mark from its results, the teacher's entries and the scheme."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from tp_common.exercise.spec import Status
from tp_common.i18n import _
from tp_course.grading.inputs.manual_grades import (
    ADJUSTMENT,
    OVERRIDE,
    RESUBMITTED,
    get_question_column,
)
from tp_course.grading.inputs.roster import build_file_stems
from tp_course.grading.records import Entries, Record
from tp_course.grading.scheme import Points, Scheme


@dataclass(frozen=True)
class Grade:
    """`label` is the name, with the Moodle id if another submission has the same name."""

    record: Record
    entries: Entries
    scheme: Scheme
    label: str
    feedback_file: str

    def get_status(self, task: str) -> Status:
        return self.record.statuses.get(task, Status.NOT_STARTED)

    @cached_property
    def task_points(self) -> Points:
        """The scaled points of each task and bonus that is worth any."""
        scheme = self.scheme
        return {
            task: scheme.scale * float(self.entries[task])
            if task in self.entries
            else scheme.compute_task_points(task, self.get_status(task))
            for task in filter(scheme.get_max_points, scheme.tasks | scheme.bonus)
        }

    @cached_property
    def question_points(self) -> Points:
        """The unscaled points of each question that the teacher has marked."""
        columns = {number: get_question_column(number) for number in self.scheme.questions}
        return {n: float(self.entries[c]) for n, c in columns.items() if c in self.entries}

    @cached_property
    def mark(self) -> float:
        """The final mark. Bonus points count only up to the total, before any adjustment."""
        if OVERRIDE in self.entries:
            return float(self.entries[OVERRIDE])
        total = self.scheme.total
        earned = sum(self.task_points.values()) + self.scheme.scale * sum(
            self.question_points.values()
        )
        adjusted = min(earned, total) + float(self.entries.get(ADJUSTMENT, 0))
        return round(min(max(adjusted, 0.0), total), 2)

    @property
    def unmarked_questions(self) -> list[str]:
        """The questions that are worth points and have none entered."""
        if OVERRIDE in self.entries or not self.record.statuses:
            return []
        scored_questions = (number for number, points in self.scheme.questions.items() if points)
        return [number for number in scored_questions if number not in self.question_points]

    @property
    def review_flags(self) -> list[str]:
        """The reasons for the teacher to look at this submission."""
        flags = list(self.record.concerns)
        if not self.record.statuses:
            flags.append(_("Nothing was submitted under this name."))
        if RESUBMITTED in self.entries:
            flags.append(
                _(
                    "Your entries are for an earlier version. Check them, then clear the "
                    "`resubmitted` cell."
                )
            )
        return flags


def build_grades(
    records: list[Record], entries: dict[str, Entries], scheme: Scheme, feedback_directory: str
) -> list[Grade]:
    """Return the grade of each record."""
    name_counts = Counter(record.name for record in records)
    stems = build_file_stems([record.submission for record in records])
    grades = []
    for record, stem in zip(records, stems, strict=True):
        label = record.name
        if name_counts[label] > 1:
            label = f"{label} ({record.moodle_id or record.submission})"
        record_entries = entries.get(record.submission, {})
        grades.append(
            Grade(record, record_entries, scheme, label, f"{feedback_directory}/{stem}.txt")
        )
    return grades
