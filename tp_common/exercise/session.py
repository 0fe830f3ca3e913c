"""Check the classes and functions of an interactive session."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from tp_common.exercise.checker import Checker
from tp_common.exercise.discovery import attach_local_files, find_local_answers
from tp_common.exercise.hints import show_hints
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab, Result, Status, Task, WorkerTimeoutError
from tp_common.exercise.summary import Summary
from tp_common.i18n import _, use_language

_INITIAL_DIRECTORY = Path.cwd()


def check_objects(lab: Lab, objects: tuple[Any, ...], hint: bool = False) -> Summary:
    """Check the answers defined in the notebook, then print and return the summary.

    `objects` holds functions or a class that replace the notebook's, and names of tasks. If it
    names any task, only those are checked. With `hint`, the hints of the first that fails follow.
    """
    session = vars(sys.modules["__main__"])
    directory = _find_exercise_directory(lab, session)
    with use_language(directory=directory):
        summary = _check_session(lab, objects, session, directory)
        failed = [result.task for result in summary.results if not result.passed]
        if hint and failed:
            history = _read_history(lab, session, directory)
            print()
            show_hints(
                lab, failed[0], [history] if history else _find_saved(lab, directory), directory
            )
        return summary


def _find_exercise_directory(lab: Lab, session: dict[str, Any]) -> Path:
    """Return the first directory of the session that holds the exercise, or the current one."""
    names = f"test_{lab.stem}.py", f"{lab.stem}.ipynb", f"{lab.stem}.py"
    visited = map(Path, (*session.get("_dh", ()), _INITIAL_DIRECTORY))  # IPython's history of %cd
    return next((d for d in visited if any((d / name).is_file() for name in names)), Path.cwd())


def _find_saved(lab: Lab, directory: Path) -> list[Source]:
    try:
        return find_local_answers(lab, directory)
    except (ValueError, OSError):
        return []


def _check_session(
    lab: Lab, objects: tuple[Any, ...], session: dict[str, Any], directory: Path
) -> Summary:
    """Do the work of `check_objects`, in the current language."""
    answer = {name: session[name] for name in lab.names if name in session}
    classes = [name for name in lab.names if name[0].isupper()]
    task_names = []
    for item in objects:
        name = classes[0] if isinstance(item, type) and classes else getattr(item, "__name__", None)
        if name in lab.names:
            answer[name] = item
        elif isinstance(item, str) and any(item == task.name for task in lab.tasks):
            task_names.append(item)
        else:
            raise TypeError(f"check takes any of {', '.join(lab.names)}, or a task, not {item!r}")
    tasks = [
        task for task in lab.tasks if not task_names or (task.bonus_of or task.name) in task_names
    ]
    with Checker(lab, answer) as checker:
        checker.client.session_directory = directory
        results = [checker.check_task(task) for task in tasks]
        notes = checker.collect_notes()
    history = _read_history(lab, session, directory)
    if len(task_names) == len(objects) and history:
        results = _retry_from_source(lab, history, results, notes)
    summary = Summary(
        lab, _("your code"), results, notes, has_all_tasks=not task_names, is_in_notebook=True
    )
    if not task_names:
        sources = _find_saved(lab, directory) or ([history] if history else [])
        summary = replace(summary, notes=summary.notes + _check_saved_work(summary, sources))
    print(summary)
    return summary


def _read_history(lab: Lab, session: dict[str, Any], directory: Path) -> Source | None:
    """Return the cells executed so far, or None outside IPython."""
    cells = {_("input {number}", number=i): text for i, text in enumerate(session.get("In", ()))}
    return attach_local_files(Source(f"{lab.stem}.ipynb", cells), directory) if cells else None


def _retry_from_source(
    lab: Lab, history: Source, results: list[Result], notes: list[str]
) -> list[Result]:
    """Check again, loaded as the grader loads them, the tasks whose live objects fail.

    Copying live objects fails for a lazy import or a process pool, and an experiment may have
    rebound a global that a task reads.
    """
    failed_tasks = [
        result.task
        for result in results
        if result.status in (Status.WRONG, Status.EDGE)
        and not (result.task.bonus_of or result.error_type is WorkerTimeoutError)
    ]
    with Checker(lab, history) as checker:
        recovered = {task.name for task in failed_tasks if checker.check_task(task).passed}
        if recovered:
            note = _(
                "{tasks} passes as the grader loads it, but not from this session's variables. If "
                "your experiments fail, check that no later cell reuses a name that it needs."
            )
            notes.append(note.format(tasks=", ".join(sorted(recovered))))
        return [
            checker.check_task(r.task) if (r.task.bonus_of or r.task.name) in recovered else r
            for r in results
        ]


def _check_saved_work(session_summary: Summary, sources: list[Source]) -> list[str]:
    """Return warnings if the saved file, which the grader receives, fails a task that passes here.

    Without a saved file, the cells executed so far are checked instead.
    """
    lab = session_summary.lab
    tasks: list[Task] = [
        r.task for r in session_summary.results if r.passed and not r.task.bonus_of
    ]
    if not sources or not tasks:
        return []
    saved_summary = check_best_answer(lab, sources, tasks)
    failed_results = [result for result in saved_summary.results if not result.passed]
    if not failed_results:
        return [note for note in saved_summary.notes if note not in session_summary.notes]
    warning = _(
        "Handed in as it is now, {file} would not pass {tasks}: {reason} Save it, then check "
        "again. If this remains, restart and run all cells: the grader has only the file.",
        file=saved_summary.answer,
        tasks=", ".join(result.task.name for result in failed_results),
        reason=failed_results[0].reason,
    )
    return [warning]
