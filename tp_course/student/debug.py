"""The ``debug`` command: run a task's failing case in this process, where a debugger works."""

import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tp_common.errors import UserError
from tp_common.exercise.checks.case_runner import Check
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab, Task
from tp_common.exercise.worker.loader.program import Program, enable_process_pools
from tp_common.i18n import _
from tp_course.student.answers import find_saved_answers

_SNIPPET_FILENAME = "<test case>"


def debug_task(lab: Lab, task: Task, directory: Path) -> None:
    """Run the smallest case that `task` fails; or its first case, if no particular one fails."""
    task = lab.get_task(task.bonus_of or task.name)
    sources = find_saved_answers(lab, directory)
    summary = check_best_answer(lab, sources, [task])
    (result,) = summary.results
    print(result.details or f"{task.name}: {_(result.status)}. {result.reason}", end="\n\n")
    snippet = result.snippet or _format_example_call(task)

    source = next(source for source in sources if source.path == summary.answer)
    namespace = _load_answer(lab, source, directory.resolve(), set(summary.skipped_statements))
    if task.defines not in namespace:
        raise UserError(_("There is no {name} in the answer.", name=task.defines))
    print(_("Running this case here. Add breakpoint() to your code to stop in it."), flush=True)
    try:
        value = _evaluate_snippet(snippet, {"np": np} | namespace)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        student_frames = [frame for frame in frames if frame.filename != __file__]
        lines = traceback.format_list(student_frames) + traceback.format_exception_only(error)
        print("".join(lines), end="")
    else:
        print(_("It returns:"), repr(value))


def _format_example_call(task: Task) -> str:
    if isinstance(task.check, Check):
        return task.check.format_example_call()
    return f"{task.defines}(np.array([0, 1, 0, 1]))"  # only `ground_truth` has no answer key


def _load_answer(lab: Lab, source: Source, directory: Path, skipped: set[int]) -> dict[str, Any]:
    """Run the statements that the tasks need. A script keeps its path, for an IDE's breakpoints."""
    module = sys.modules["student_answer"] = ModuleType("student_answer")
    module.__file__ = str(directory / source.path)
    cells = {module.__file__: source.text} if source.path.endswith(".py") else source.cells
    sys.path.insert(0, str(directory))
    enable_process_pools()
    program = Program(module, cells, lab.names)
    for index, step in enumerate(program.steps):
        if index not in skipped:
            program.run_step(step)
    return program.namespace


def _evaluate_snippet(snippet: str, namespace: dict[str, Any]) -> Any:
    """Execute `snippet`, and return the value of its last line."""
    *statements, expression = snippet.splitlines()
    lines = [f"{line}\n" for line in (*statements, f"result = {expression}")]
    linecache.cache[_SNIPPET_FILENAME] = (len(snippet), None, lines, _SNIPPET_FILENAME)
    exec(compile("".join(lines), _SNIPPET_FILENAME, "exec"), namespace)
    return namespace["result"]
