"""Compute a submission's mark from its results, the teacher's entries and the scheme."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from tp_common.exercise.spec import Lab, Status
from tp_common.i18n import _
from tp_course.grading.entries import (
    ADJUSTMENT,
    OVERRIDE,
    QUESTION_PREFIX,
    RESUBMITTED,
    Values,
    get_maxima,
    overlay_member,
    rescale_entries,
)
from tp_course.grading.inputs.roster import build_file_stems
from tp_course.grading.records import Gradebook, Record
from tp_course.grading.scheme import Points, Scheme
from tp_course.grading.subjects import Subjects


@dataclass(frozen=True)
class Grade:
    """`label` is the name, with the Moodle id if another submission has the same name.

    `entries` are `own_entries`, laid over those of the group for one of its members.
    """

    record: Record
    own_entries: Values
    entries: Values
    scheme: Scheme
    label: str
    feedback_file: str

    def get_status(self, task: str) -> Status:
        return self.record.statuses.get(task, Status.NOT_STARTED)

    def compute_checked_points(self, task: str) -> float:
        """Return the unscaled points that the checks give to a task."""
        return self.scheme.compute_task_points(task, self.get_status(task)) / self.scheme.scale

    @cached_property
    def task_points(self) -> Points:
        """The scaled points of each task and bonus that is worth any."""
        scheme = self.scheme
        return {
            task: scheme.scale * float(self.entries.get(task, self.compute_checked_points(task)))
            for task in filter(scheme.get_max_points, scheme.tasks | scheme.bonus)
        }

    @cached_property
    def question_points(self) -> Points:
        """The unscaled points of each question that the teacher has marked."""
        columns = {number: QUESTION_PREFIX + number for number in self.scheme.questions}
        return {n: float(self.entries[c]) for n, c in columns.items() if c in self.entries}

    @cached_property
    def mark(self) -> float:
        """The final mark. Bonus points count only up to the total, before any adjustment."""
        total, question_points = self.scheme.total, sum(self.question_points.values())
        earned = sum(self.task_points.values()) + self.scheme.scale * question_points
        adjusted = min(earned, total) + float(self.entries.get(ADJUSTMENT, 0))
        return round(min(max(float(self.entries.get(OVERRIDE, adjusted)), 0.0), total), 2)

    @property
    def computed_mark(self) -> float:
        """The mark from the checks and the questions' points, without any other entry."""
        points = {c: value for c, value in self.entries.items() if c.startswith(QUESTION_PREFIX)}
        return replace(self, entries=points).mark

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
        flags = list(self.record.review_flags)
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
    lab: Lab, gradebook: Gradebook, scheme: Scheme, feedback_directory: str
) -> list[Grade]:
    """Return the grade of each submission, then of each student who has entries of their own."""
    subjects, maxima = Subjects(gradebook), get_maxima(lab, scheme)
    values = {key: rescale_entries(stored, maxima) for key, stored in gradebook.entries.items()}
    records = [subjects.build_record(key) for key in (*subjects.records, *gradebook.student_ids)]
    name_counts = Counter(record.name for record in records)
    stems = build_file_stems([record.submission for record in records])
    grades = []
    for record, stem in zip(records, stems, strict=True):
        label = record.name
        if name_counts[label] > 1:
            label = f"{label} ({record.moodle_id or record.submission})"
        own = combined = values.get(record.submission, {})
        if (source := subjects.get_source(record.submission)) and source is not record:
            combined = overlay_member(values.get(source.submission, {}), own)
        grades.append(
            Grade(record, own, combined, scheme, label, f"{feedback_directory}/{stem}.txt")
        )
    return grades
