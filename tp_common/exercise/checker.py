"""Check one answer, task by task."""

import re
from collections.abc import Sequence
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from tp_common.backend import resolve_backend
from tp_common.exercise.formatting import escape_control_characters, format_failure
from tp_common.exercise.rpc.client import WorkerClient
from tp_common.exercise.rpc.process import Launcher
from tp_common.exercise.source import Source
from tp_common.exercise.spec import (
    STUDENT_SEED,
    Failure,
    Lab,
    Limits,
    NotStartedError,
    Result,
    Status,
    StudentCodeError,
    Task,
    WorkerError,
    Wrong,
)
from tp_common.i18n import _

_MAX_NOTES_PER_KIND = 3


class Checker:
    """Run a lab's checks on an answer. Use it as a context manager.

    One worker serves all tasks. After a crash or a timeout, the next task gets a new one.

    Parameters
    ----------
    lab : Lab
    answer : Source or dict
        The student's code, or the objects of an interactive session by name.
    seeds : sequence of int
        Each seed generates one set of test cases.
    limits : Limits, optional
    launcher : Launcher, optional
        Starts the workers. The grader passes one that sandboxes them.
    """

    def __init__(
        self,
        lab: Lab,
        answer: Source | dict[str, Any],
        seeds: Sequence[int] = (STUDENT_SEED,),
        limits: Limits | None = None,
        launcher: Launcher | None = None,
    ) -> None:
        self._lab, self._seeds = lab, seeds
        self._source = answer if isinstance(answer, Source) else Source("", {})
        self._is_grading = launcher is not None
        self._results: dict[str, Result] = {}
        self.client = WorkerClient(lab, answer, limits or Limits(), launcher or Launcher())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: object, traceback: TracebackType | None) -> None:
        self.client.close()

    def results(self) -> list[Result]:
        """Check every task of the lab, and return the results in the lab's order."""
        return [self.check_task(task) for task in self._lab.tasks]

    def check_task(self, task: Task) -> Result:
        """Return the result of `task`, which is computed only once."""
        if task.name not in self._results:
            self._results[task.name] = self._compute_result(task)
        return self._results[task.name]

    def start_task(self, task: Task) -> None:
        """Prepare the worker for `task`, with correct versions of the failed tasks that it uses."""
        failed = [
            name for name in task.uses if not self.check_task(self._lab.get_task(name)).passed
        ]
        self.client.replacements = {name: self._lab.reference_functions[name] for name in failed}
        self.client.start_task()

    def collect_notes(self) -> list[str]:
        """Return warnings about local dependencies, and load errors that no result mentions."""
        files, libraries = ([], []) if self._is_grading else self.client.find_local_dependencies()
        notes = [
            _("Your answer reads {file}, which the grader will not have.", file=file)
            for file in files[:_MAX_NOTES_PER_KIND]
        ]
        notes += [
            _("Your answer needs the library {name}, which the grader may not have.", name=name)
            for name in libraries[:_MAX_NOTES_PER_KIND]
        ]
        if not self._is_grading and re.search(r"^[^#\n]*\bbreakpoint\(\)", self._source.text, re.M):
            command = f"python -m {self._lab.package}.exercise debug TASK"
            notes.append(
                _("The checks ignore breakpoint(). To stop there, run: {command}", command=command)
            )
        if any(result.required and not result.passed for result in self._results.values()):
            reasons = " ".join(result.reason for result in self._results.values())
            unreported = [text for text in self.client.list_load_problems() if text not in reasons]
            notes += [
                _("Skipped while loading: {label}", label=text)
                for text in unreported[:_MAX_NOTES_PER_KIND]
            ]
        return list(map(escape_control_characters, notes))

    def _compute_result(self, task: Task) -> Result:
        if (
            task.bonus_of
            and not (base := self.check_task(self._lab.get_task(task.bonus_of))).passed
        ):
            status = Status.LEFT_OUT if base.status is Status.LEFT_OUT else Status.NOT_STARTED
            return Result(task, status, _("Tried once {task} passes.", task=task.bonus_of))
        if task.needs_keras and resolve_backend("auto") != "keras":
            return Result(task, Status.LEFT_OUT, _("This step needs Keras."))
        try:
            self.start_task(task)
        except Wrong as error:
            return self._to_result(task, error.failure)
        if task.defines not in self.client.defined_names:
            return self._report_undefined(task)
        failure = self._find_failure(task)
        return self._to_result(task, failure) if failure else Result(task, Status.PASSED)

    def _report_undefined(self, task: Task) -> Result:
        """Return the result of a task whose function or class the answer does not define."""
        cause = self.client.explain_undefined_name(task.defines)
        is_optional = task.warm_up or task.step_of
        is_mentioned = not self._source.cells or task.defines in self._source.text
        if cause and (is_mentioned or not task.step_of):
            return self._to_result(task, replace(cause, error_type=WorkerError))
        reason = _("There is no {name} in the answer.", name=task.defines)
        if is_optional and not self._source.defines_in_text_cell(task.name):
            return Result(task, Status.LEFT_OUT, reason)
        return self._to_result(task, Failure(NotStartedError, reason))

    def _find_failure(self, task: Task) -> Failure | None:
        """Return the first failure on an ordinary case of any seed, or else on an edge case."""
        edge_failure = None
        for seed in self._seeds[:1] if task.bonus_of else self._seeds:
            try:
                self.client.start_task()
                task.check(self.client, seed)
            except Wrong as error:
                if not error.failure.edge_case:
                    return error.failure
                edge_failure = edge_failure or error.failure
        return edge_failure

    def _to_result(self, task: Task, failure: Failure) -> Result:
        """Convert `failure` to a result whose hint includes those of its known mistakes."""
        if failure.error_type is NotStartedError and self._source.defines_in_text_cell(task.name):
            reason = _("{task} is in a Markdown or raw cell, which never runs.", task=task.name)
            failure = Failure(StudentCodeError, reason, hint=_("Make it a code cell."))
        mistake_hints = (_(self._lab.mistake_hints[key]) for key in failure.mistake_ids)
        hint = f"{failure.hint} {_(' Also: ').join(mistake_hints)}".strip()
        status = Status.EDGE if failure.edge_case else Status.WRONG
        return Result(
            task,
            Status.NOT_STARTED if failure.error_type is NotStartedError else status,
            escape_control_characters(failure.reason),
            format_failure(replace(failure, hint=hint)),
            hint,
            failure.mistake_ids,
            failure.error_type,
            failure.snippet,
        )
