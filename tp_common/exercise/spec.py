"""The types that describe a lab, its tasks and their results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from tp_common.exercise.rpc.messages import Finding
from tp_common.i18n import N_

STUDENT_SEED = 0  # generates the cases of a student's own checks


class Call(Protocol):
    """Runs the function `name` of the lab's ``calls`` module on the student's code."""

    seconds: float  # the CPU time of the latest call
    output: str  # the start of what it printed
    is_traced: bool  # whether calls are observed for general causes of error
    findings: list[Finding]  # those of the latest call

    def __call__(self, name: str, /, **inputs: Any) -> Any: ...


@dataclass(frozen=True)
class Task:
    """One function to implement. ``check(call, seed)`` raises `Wrong` if it is incorrect."""

    name: str
    defines: str
    check: Callable[[Call, int], None]
    bonus_of: str | None = None  # a bonus is checked once this task passes
    warm_up: bool = False  # optional, and not counted in the score
    uses: tuple[str, ...] = ()  # tasks whose reference function is used if they fail
    step_of: str | None = None  # a step prepares for this task or extends it, and may be skipped
    needs_keras: bool = False

    @property
    def scored(self) -> bool:
        """Whether the task has points by default."""
        return not (self.bonus_of or self.warm_up or self.step_of)

    @property
    def is_used_by_run(self) -> bool:
        """Whether ``--solution`` needs this task."""
        return not (self.bonus_of or self.step_of)


@dataclass(frozen=True)
class Lab:
    """An exercise. Its package holds ``exercise/template.py``, ``calls.py`` and ``handout.md``."""

    package: str
    stem: str
    directory: Path
    tasks: tuple[Task, ...]
    reference_functions: dict[str, Any]  # for the tasks that others use
    mistake_hints: dict[str, str]  # the hint for each mistake id
    error_hints: dict[str, str]  # a pattern in an error or its line, and the hint for it
    progressive_hints: dict[str, tuple[str, ...]]  # by task, from the weakest to the strongest

    @property
    def template(self) -> str:
        """The source code of the stubs."""
        return (self.directory / "template.py").read_text(encoding="utf-8")

    @property
    def names(self) -> list[str]:
        """The names that a complete answer defines."""
        return list(dict.fromkeys(task.defines for task in self.tasks))

    def get_task(self, name: str) -> Task:
        """Return the task called `name`."""
        return next(task for task in self.tasks if task.name == name)


@dataclass(frozen=True)
class Limits:
    """Resource limits, which are the same for students and the grader by default."""

    seconds: float = 10.0  # of CPU time, so that machine load does not affect results
    memory_mb: int = 4096


@dataclass(frozen=True)
class Failure:
    """Why a check failed.

    Attributes
    ----------
    error_type : type
        `Wrong`, or the subclass that categorises the failure.
    reason : str
        One line.
    evidence : dict
        The inputs and values to show, by label.
    hint : str
        Advice that does not contain the solution.
    mistake_ids : tuple of str
        The known mistakes that reproduce the answer's outputs.
    edge_case : str
        The edge cases that fail, if all ordinary cases pass.
    snippet : str
        Python source that reproduces the failing call. Its last line is an expression.
    """

    error_type: type["Wrong"]
    reason: str
    evidence: dict[str, Any] = field(default_factory=dict)
    hint: str = ""
    mistake_ids: tuple[str, ...] = ()
    edge_case: str = ""
    snippet: str = ""

    def to_exception(self) -> "Wrong":
        """Return the exception that carries this failure."""
        details = self.evidence, self.hint, self.mistake_ids, self.edge_case, self.snippet
        return self.error_type(self.reason, *details)


class Wrong(Exception):
    """Raised by a check that fails. Its arguments form the immutable `failure`."""

    def __init__(
        self,
        reason: str,
        evidence: dict[str, Any] | None = None,
        hint: str = "",
        mistake_ids: tuple[str, ...] = (),
        edge_case: str = "",
        snippet: str = "",
    ) -> None:
        super().__init__(reason)
        self.failure = Failure(
            type(self), reason, evidence or {}, hint, mistake_ids, edge_case, snippet
        )


class StudentCodeError(Wrong):
    """The student's code raised an exception instead of returning a value."""


class WorkerError(StudentCodeError):
    """The worker cannot be used any more: the answer does not load, or the process has ended."""


class WorkerTimeoutError(WorkerError):
    """The worker was terminated at the time limit."""


class NotStartedError(Wrong):
    """The stub has not been replaced."""


class Status(StrEnum):
    """The outcome of a task. Grading records store these values."""

    PASSED = N_("passed")
    EDGE = N_("edge case")
    WRONG = N_("wrong")
    NOT_STARTED = N_("not started")
    LEFT_OUT = N_("left out")


@dataclass(frozen=True)
class Result:
    """The outcome of one task. `reason` is one line, and `details` the full explanation."""

    task: Task
    status: Status
    reason: str = ""
    details: str = ""
    hint: str = ""
    mistake_ids: tuple[str, ...] = ()
    error_type: type[Wrong] = Wrong
    snippet: str = ""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def required(self) -> bool:
        """Whether the answer is incomplete unless this task passes."""
        is_skipped_step = self.task.step_of and self.status is Status.NOT_STARTED
        return not (self.task.bonus_of or is_skipped_step or self.status is Status.LEFT_OUT)
