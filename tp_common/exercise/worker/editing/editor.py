"""Install edits in the student's live functions, and stop an edited call that does not end."""

import __future__

import ast
import builtins
import gc
import linecache
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tp_common.exercise.rpc.messages import CodeLocation
from tp_common.exercise.worker.editing.edits import Edit, iter_edits
from tp_common.exercise.worker.loader.program import Program

_TOOL_ID = 4  # of `sys.monitoring`; debuggers and profilers use lower ones
_EVENTS = sys.monitoring.events.JUMP, sys.monitoring.events.PY_START
_CALL_SECONDS = 1.0
_PROBE_TIME_FACTOR, _MIN_PROBE_SECONDS = 5, 0.02  # the factor is relative to the unedited call


class CallTimeoutError(BaseException):
    """An edited call has used its CPU time. ``except Exception`` does not catch this."""


class Editor:
    """The student's functions and methods, with at most one set of edits in place."""

    def __init__(self, programs: list[Program]) -> None:
        self._definitions = {
            (step.location, min([node.lineno, *(d.lineno for d in node.decorator_list)])): node
            for program in programs
            for step in program.steps
            for node in ast.walk(step.statement)
            if isinstance(node, ast.FunctionDef)
        }
        self._filenames = {filename for filename, _line in self._definitions}
        self._functions = {
            definition: function
            for function in gc.get_objects()
            if isinstance(function, FunctionType)
            and "<locals>" not in function.__qualname__
            and (definition := self._find_definition(function.__code__))
        }
        self._original_codes = {node: f.__code__ for node, f in self._functions.items()}
        self._executed: dict[ast.FunctionDef, None] = {}
        self._edits: list[Edit] = []
        self._deadline = np.inf
        vars(builtins)["__np__"] = np
        sys.monitoring.use_tool_id(_TOOL_ID, "hint")
        for event in _EVENTS:
            sys.monitoring.register_callback(_TOOL_ID, event, self._handle_event)

    def _find_definition(self, code: CodeType) -> ast.FunctionDef | None:
        definition = self._definitions.get((code.co_filename, code.co_firstlineno))
        return definition if definition and definition.name == code.co_name else None

    def _handle_event(self, code: CodeType, *offsets: int) -> Any:
        if code.co_filename not in self._filenames:
            return sys.monitoring.DISABLE
        if len(offsets) == 1 and (definition := self._find_definition(code)) in self._functions:
            self._executed[definition] = None
        if time.thread_time() > self._deadline:
            raise CallTimeoutError
        return None

    @contextmanager
    def limit_time(self, seconds: float = _CALL_SECONDS) -> Iterator[None]:
        """Within the block, raise `CallTimeoutError` in the student's code after `seconds`."""
        self._deadline = time.thread_time() + seconds
        sys.monitoring.set_events(_TOOL_ID, _EVENTS[0] | _EVENTS[1])
        try:
            yield
        finally:
            self._deadline = np.inf

    def start_search(self, excluded_names: list[str], probe: Callable[[], str]) -> None:
        """Prepare the edits of the functions that have run. `probe` describes one call's result."""
        # Helpers come first: a mistake in one can often be compensated in its caller.
        functions = [node for node in self._executed if node.name not in excluded_names]
        self._original_nodes = {node for function in functions for node in ast.walk(function)}
        self._new_edits = iter_edits(functions[::-1])
        self._probe, start = probe, time.thread_time()
        self._latest_result = self._run_probe(_CALL_SECONDS)
        self._wrong_results = {None, self._latest_result}  # None stands for an exception
        seconds = time.thread_time() - start
        self._probe_seconds = _PROBE_TIME_FACTOR * seconds * (seconds < _CALL_SECONDS)
        self._probe_seconds += _MIN_PROBE_SECONDS

    def install_next_edit(self, start: int, base: list[int], seconds: float) -> tuple[int, bool]:
        """Install the edits `base`, and the first from `start` with no known wrong result.

        Return its index and True. After `seconds`, return the last index tried and False; and −1
        if there is none left.
        """
        deadline, index = time.thread_time() + seconds, start
        while self._load_edit(index):
            if self.install_edits([*base, index]):
                self._latest_result = self._run_probe(self._probe_seconds)
                if self._latest_result not in self._wrong_results:
                    return index, True
            if time.thread_time() > deadline:
                return index, False
            index += 1
        return -1, False

    def reject_latest_result(self) -> None:
        """Skip every later edit that gives the same result on the probe as the latest one."""
        self._wrong_results.add(self._latest_result)

    def _load_edit(self, index: int) -> bool:
        """Return whether there is an edit at `index`. They are generated on demand."""
        while len(self._edits) <= index and (edit := next(self._new_edits, None)):
            self._edits.append(edit)
        return index < len(self._edits)

    def _run_probe(self, seconds: float) -> str | None:
        with suppress(BaseException), self.limit_time(seconds):
            return self._probe()
        return None

    def install_edits(self, indices: list[int]) -> bool:
        """Make the edits at `indices` the only ones in place. Return whether they compile."""
        for definition, code in self._original_codes.items():
            self._functions[definition].__code__ = code
        changes = [c for index in indices if self._load_edit(index) for c in self._edits[index]]
        old_values = [change.container[change.key] for change in changes]
        try:
            for change in changes:
                change.container[change.key] = change.value
                self._add_positions(change.value, change.marked)
            for definition in {change.function for change in changes}:
                function = self._functions[definition]
                function.__code__ = _compile_function(definition, function.__code__.co_filename)
        except (SyntaxError, ValueError, TypeError, RecursionError):
            return False
        finally:
            for change, value in zip(changes, old_values, strict=True):
                change.container[change.key] = value
        return True

    def _add_positions(self, value: Any, marked: ast.AST) -> None:
        """Give the new nodes of `value`, a node or a list of them, the position of `marked`."""
        for node in value if isinstance(value, list) else [value]:
            if node not in self._original_nodes:
                ast.copy_location(node, marked)
                self._add_positions(list(ast.iter_child_nodes(node)), marked)

    def locate_edits(self, indices: list[int]) -> list[CodeLocation]:
        """Return the code that the edits at `indices` change, and not what it becomes."""
        locations = []
        for change in (change for index in indices for change in self._edits[index]):
            node: Any = change.marked
            filename = self._original_codes[change.function].co_filename
            line = linecache.getline(filename, node.lineno).rstrip().encode()
            end_offset = node.end_col_offset if node.end_lineno == node.lineno else len(line)
            start, end = (
                len(line[:n].decode(errors="ignore")) for n in (node.col_offset, end_offset)
            )
            name = PurePath(filename).name
            locations.append(CodeLocation(name, node.lineno, line.decode(), start, end))
        return locations


def _compile_function(definition: ast.FunctionDef, filename: str) -> CodeType:
    """Return the code of a function. It is compiled in a class, in case it calls ``super()``."""
    module = ast.parse("class Edited: pass")
    module.body[0].body = [definition]  # type: ignore[attr-defined]
    code = compile(module, filename, "exec", __future__.annotations.compiler_flag)
    for name in ("Edited", definition.name):
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    return code
