"""What a run prints: the marks that it changed and why, and the work that remains."""

import statistics
from collections.abc import Iterator

from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.spec import Lab
from tp_common.i18n import _, format_number
from tp_course.grading.entries import get_maxima, rescale_entries
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.marks import Grade
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.outputs.moodle import NO_KEY
from tp_course.grading.records import Gradebook, Record
from tp_course.grading.scheme import parse_scheme


def summarize_run(
    lab: Lab,
    previous: Gradebook,
    current: Gradebook,
    grades: list[Grade],
    checked_count: int,
    notices: list[str],
    paths: OutputPaths,
) -> str:
    """Return the text that ends a run."""
    totals = _(
        "Checked {checked} of {count} with --seed {seed}; mean mark {mean} out of {total}.",
        checked=checked_count,
        count=len(current.submissions),
        seed=current.seed,
        mean=format_number(statistics.mean(grade.mark for grade in grades)),
        total=format_number(grades[0].scheme.total),
    )
    changes = (
        *_list_changes(previous, current, grades),
        *_iter_rescaled(lab, previous, current, grades),
    )
    lines = [
        totals,
        *(f"  {line}" for line in changes),
        *_iter_pending_work(grades, paths),
        *notices,
    ]
    lines += [*_iter_moodle_notices(previous, current, grades), *_list_outputs(current, paths)]
    return escape_control_characters("\n".join(lines))


def _list_changes(previous: Gradebook, current: Gradebook, grades: list[Grade]) -> list[str]:
    """Return a line for each mark that differs from the previous run's."""
    if not previous.submissions:
        return []
    old_records = {record.submission: record for record in previous.submissions}
    lines = []
    for grade in grades:
        key, mark = grade.record.submission, format_number(grade.mark)
        if key not in previous.marks:
            lines.append(_("New mark: {name}: {mark}", name=grade.label, mark=mark))
        elif previous.marks[key] != grade.mark:
            causes = "; ".join(_iter_causes(previous, current, old_records.get(key), grade))
            causes = causes or _("follows the group")
            line = _("Changed: {name}: from {old} to {new} ({causes})")
            old_mark = format_number(previous.marks[key])
            lines.append(line.format(name=grade.label, old=old_mark, new=mark, causes=causes))
    removed_keys = previous.marks.keys() - {grade.record.submission for grade in grades}
    return lines + [_("Removed: {name}", name=key) for key in sorted(removed_keys)]


def _iter_causes(
    previous: Gradebook, current: Gradebook, old_record: Record | None, grade: Grade
) -> Iterator[str]:
    record = grade.record
    old_statuses = old_record.statuses if old_record else record.statuses
    tasks = ", ".join(t for t, status in record.statuses.items() if old_statuses.get(t) != status)
    if old_record and old_record.files_hash not in ("", record.files_hash):
        yield _("resubmitted")
    elif tasks and _get_settings(previous) != _get_settings(current):
        yield _("new seed or limits")
    elif tasks:
        yield _("checked again")
    if tasks:
        yield _("new result for {tasks}", tasks=tasks)
    if previous.scheme != current.scheme:
        yield _("new scheme")
    old, new = (gradebook.entries.get(record.submission, {}) for gradebook in (previous, current))
    columns = [_(column) for column in old | new if old.get(column) != new.get(column)]
    if columns:
        yield _("your entries: {columns}", columns=", ".join(columns))


def _get_settings(gradebook: Gradebook) -> tuple[float, ...]:
    return gradebook.seed, gradebook.timeout_seconds, gradebook.memory_mb, gradebook.is_trusted


def _iter_rescaled(
    lab: Lab, previous: Gradebook, current: Gradebook, grades: list[Grade]
) -> Iterator[str]:
    """Yield a line for each entry that a new scheme rescales."""
    old_maxima = get_maxima(lab, parse_scheme(lab, previous.scheme, ""))
    maxima = get_maxima(lab, grades[0].scheme)
    for grade in grades if previous.submissions else ():
        old_values = rescale_entries(current.entries.get(grade.record.submission, {}), old_maxima)
        for column, old in old_values.items():
            if old_maxima.get(column) != maxima.get(column):
                numbers = old, old_maxima[column], grade.own_entries.get(column, 0), maxima[column]
                texts = (format_number(float(number)) for number in numbers)
                yield _("Rescaled: {}: {}: from {}/{} to {}/{}").format(
                    grade.label, _(column), *texts
                )


def _iter_pending_work(grades: list[Grade], paths: OutputPaths) -> Iterator[str]:
    """Yield a line for each review flag and missing answer, and count the unmarked answers."""
    unmarked_count = 0
    for grade in grades:
        for flag in grade.review_flags:
            yield "  " + _("Needs review: {name}: {reason}", name=grade.label, reason=flag)
        missing = [n for n in grade.unmarked_questions if n not in grade.record.answers]
        unmarked_count += len(grade.unmarked_questions) - len(missing)
        if missing:
            line = _("No answer found: {}: question {}").format(grade.label, ", ".join(missing))
            reports = (paths.directory / paths.submissions / r for r in grade.record.reports)
            yield " ".join([f"  {line}", *(_("(see {file})", file=report) for report in reports)])
    if unmarked_count:
        line = _(
            "Written answers with no points yet: {count}. Enter them in {file}, and grade again."
        )
        yield line.format(count=unmarked_count, file=paths.workbook)


def _iter_moodle_notices(
    previous: Gradebook, current: Gradebook, grades: list[Grade]
) -> Iterator[str]:
    """Yield who receives another key's mark, which marks reach nobody, and who has a 0."""
    keys, zero_names = current.keys_by_participant, []
    for participant in Worksheet(current.worksheet).participants:
        name, key = participant.name or participant.id, keys[participant.id]
        if (old_key := previous.keys_by_participant.get(participant.id, NO_KEY)) not in (
            NO_KEY,
            key,
        ):
            notice = _("Changed: {name} had the mark of {old}, and now has that of {new}.")
            yield notice.format(name=name, old=old_key, new=key)
        zero_names += [name] if current.marks.get(key) == 0 else []
    for grade in grades if keys else ():
        if grade.record.submission not in keys.values():
            yield _("{name} has no row of their own in the worksheet.", name=grade.label)
    if zero_names:
        notice = _("Moodle 5.3 and later skip a mark of 0. Enter it there for: {names}.")
        yield notice.format(names=", ".join(zero_names))


def _list_outputs(gradebook: Gradebook, paths: OutputPaths) -> list[str]:
    names = {
        _("Your entries: {}"): paths.workbook,
        _("Marks: {}"): paths.xlsx,
        _("Class page: {}"): paths.page,
        _("Feedback: {}"): paths.feedback,
    }
    if gradebook.worksheet:
        names[_("Moodle's worksheet: {}")] = paths.worksheet
        names[_("Moodle's feedback files: {}")] = paths.feedback_zip
    if Worksheet(gradebook.worksheet).has_groups and any(gradebook.student_ids.values()):
        names[_("Moodle's worksheet of comments for single members: {}")] = paths.comments
    return [label.format(paths.directory / name) for label, name in names.items()]
