"""Flag the submissions that a teacher should review."""

from tp_common.exercise.spec import Status, StudentCodeError, WorkerTimeoutError
from tp_common.exercise.summary import Summary
from tp_common.i18n import _


def list_review_flags(summary: Summary, problems: list[str]) -> list[str]:
    """Return a line for each non-mathematical cause that may have affected the mark."""
    scored = [result for result in summary.results if result.task.scored]
    flags = []
    if not summary.score and all(result.status is Status.NOT_STARTED for result in scored):
        flags.append(_("No task is started in {file}.", file=summary.answer))
    tasks_by_reason: dict[str, list[str]] = {}
    for result in (result for result in summary.results if result.required):
        has_raised = result.status is Status.WRONG and issubclass(
            result.error_type, StudentCodeError
        )
        if issubclass(result.error_type, WorkerTimeoutError) or (has_raised and result.task.scored):
            tasks_by_reason.setdefault(result.reason, []).append(result.task.name)
    for reason, tasks in tasks_by_reason.items():
        flags.append(reason if len(tasks) >= len(scored) else f"{', '.join(tasks)}: {reason}")
    if summary.skipped_statements and summary.passed:
        line = _("A statement outside the functions did not finish, and was skipped: {location}.")
        flags.append(line.format(location=next(iter(summary.skipped_statements.values()))))
    unread = [_("Not read: {}.").format(problem) for problem in problems[:1] if summary.passed]
    return flags + summary.notes + unread
