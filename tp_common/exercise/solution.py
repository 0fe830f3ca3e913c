"""Load a student's code into this process, for ``--solution``."""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from tp_common.errors import UserError
from tp_common.exercise.checks.error_patterns import explain_error
from tp_common.exercise.discovery import find_local_answers
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.spec import Lab, Status, WorkerError
from tp_common.exercise.summary import Summary
from tp_common.exercise.worker.loader.program import AnswerLoader, enable_process_pools
from tp_common.exercise.worker.solution_blocker import disable_plots
from tp_common.exercise.worker.tracebacks import build_error_report
from tp_common.i18n import _


@contextmanager
def load_student_code(lab: Lab, path: Path, notices: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the namespace of the student's code, and convert its exceptions to `UserError`.

    Incorrect code can still score well, so the checks run first and their result is appended to
    `notices`.
    """
    try:
        sources = find_local_answers(lab, path)
    except ValueError as error:
        raise UserError(_("cannot read {path}: {error}.", path=path, error=error)) from error
    summary = check_best_answer(lab, sources, [task for task in lab.tasks if task.is_used_by_run])
    source = next(source for source in sources if source.path == summary.answer)
    notices += [_describe_result(summary), *summary.notes]
    print(*notices[-1 - len(summary.notes) :], sep="\n")
    with tempfile.TemporaryDirectory(prefix="tp-run-", ignore_cleanup_errors=True) as directory:
        answer = AnswerLoader(Path(directory), source.path, source.cells, source.files, lab.names)
        try:
            with (
                chdir(answer.working_directory),
                patch.object(sys, "meta_path", [answer, *sys.meta_path]),
                _disable_task_plots(lab),
            ):
                enable_process_pools()
                with redirect_stdout(io.StringIO()), patch.object(sys, "stdin", io.StringIO()):
                    for index, step in enumerate(answer.program.steps):
                        if index not in summary.skipped_statements:
                            answer.program.run_step(step)
                yield answer.program.namespace
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            failure = explain_error(build_error_report(error), lab.error_hints)
            fix = failure.hint or _(
                "Run pytest in the exercise directory for a small failing case."
            )
            message = _(
                "the run failed on {file}. {reason}", file=source.name, reason=failure.reason
            )
            raise UserError(f"{message}\n{fix}") from error


@contextmanager
def _disable_task_plots(lab: Lab) -> Iterator[None]:
    """Within the block, a task that calls the lab's ``plots`` opens no window."""
    name = f"{lab.package}.plots"
    original_module = sys.modules.get(name)
    sys.modules[name] = disable_plots(ModuleType(name))
    try:
        yield
    finally:
        del sys.modules[name]
        if original_module:
            sys.modules[name] = original_module


def _describe_result(summary: Summary) -> str:
    """Return a notice on whether the checks pass. Raise `UserError` if a task cannot run at all."""
    failed = [r for r in summary.results if r.required and not r.passed]
    for result in failed:
        if result.status is Status.NOT_STARTED or issubclass(result.error_type, WorkerError):
            fix = result.hint or _("Run pytest in the exercise directory to see what is left.")
            location = _("{task} in {file}", task=result.task.name, file=summary.answer)
            raise UserError(f"{location}: {_(result.status)}. {result.reason}\n{fix}")
    if not failed:
        return _("This run uses the code in {file}, which passes its checks.", file=summary.answer)
    return _(
        "This run uses the code in {file}, which FAILS the checks of {tasks}. Wrong code can still "
        "score well: run pytest.",
        file=summary.answer,
        tasks=", ".join(result.task.name for result in failed),
    )
