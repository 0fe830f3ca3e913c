"""Select the best of several candidate answers. pytest, notebooks and the grader share this."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tp_common.exercise.checker import Checker
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab, Status, Task
from tp_common.exercise.summary import Summary
from tp_common.i18n import _

MAX_CANDIDATES = 12


def check_best_answer(
    lab: Lab,
    sources: Sequence[Source],
    tasks: Sequence[Task] | None = None,
    create_checker: Callable[[Lab, Source], Checker] = Checker,
) -> Summary:
    """Check each of `sources`, and return the summary of the best. Ties go to the first.

    A task that the best file has not started is taken from another file that passes it.
    """
    summaries = []
    for source in sources[:MAX_CANDIDATES]:
        with create_checker(lab, source) as checker:
            results = [checker.check_task(task) for task in tasks or lab.tasks]
            notes, skipped_statements = checker.collect_notes(), checker.client.skipped_statements
        summaries.append(
            Summary(lab, source.path, results, notes, skipped_statements=skipped_statements)
        )
        if all(result.passed for result in results):
            break
    best = max(summaries, key=_compute_sort_key)
    best_source = sources[summaries.index(best)]
    other_paths = [s.path for s in sources if s.path != best.answer and not best_source.imports(s)]
    if not other_paths:
        return best
    results, notes = list(best.results), list(best.notes)
    for other in (summary for summary in summaries if summary is not best):
        for index, result in enumerate(other.results):
            if result.passed and results[index].status in (Status.NOT_STARTED, Status.LEFT_OUT):
                results[index] = result
                note = _("{task} is taken from {file}.", task=result.task.name, file=other.answer)
                notes.append(note)
    note = _("Several files could be the answer. The best is {best}; the others are {others}.")
    notes.insert(0, note.format(best=best.answer, others=", ".join(other_paths[:MAX_CANDIDATES])))
    return replace(best, results=results, notes=notes, is_ambiguous=True)


def _compute_sort_key(summary: Summary) -> tuple[float, ...]:
    """Rank a summary by its score, then by its edge-case, passed and started tasks."""
    statuses = [result.status for result in summary.results]
    started_count = (
        len(statuses) - statuses.count(Status.NOT_STARTED) - statuses.count(Status.LEFT_OUT)
    )
    return summary.score, statuses.count(Status.EDGE), statuses.count(Status.PASSED), started_count
