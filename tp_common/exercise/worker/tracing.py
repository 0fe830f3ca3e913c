"""Observe a failing call for general causes of error, whatever the task."""

import dis
import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Number
from pathlib import PurePath
from types import FrameType
from typing import Any

import numpy as np

from tp_common.exercise.rpc.messages import Finding, FindingKind
from tp_common.exercise.worker.tracebacks import is_library_frame

_EQUALITY = re.compile(r"(?<![\w.\])])([\w.]+(?:\(\))?)\s*[=!]=\s*([\w.]+)(?![\w.(\[])")
_FLOAT_ERROR_KINDS: dict[str, FindingKind] = {
    "overflow": "overflow",
    "divide by zero": "division by zero",
    "invalid value": "invalid value",
}
_MAX_VISITS_PER_LINE = 3


class Tracer:
    """Collects the first finding of each kind, located in the student's code."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self._visit_counts: dict[tuple[Any, int], int] = {}

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Within the block, observe floating-point errors and each line of the student's code."""
        with np.errstate(all="call", under="ignore", call=self._handle_float_error):
            sys.settrace(self._trace_frame)
            try:
                yield
            finally:
                sys.settrace(None)

    def watch_broadcasts(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Return `inputs`, with labels `y` that report a broadcast of (n, 1) with (n,)."""
        if "y" not in inputs or (row_count := len(inputs["y"])) < 2:
            return inputs
        add_finding = self._add_finding

        class WatchedArray(np.ndarray):
            def __array_ufunc__(
                self, ufunc: Any, method: str, *operands: Any, **options: Any
            ) -> Any:
                shapes = {np.shape(operand) for operand in operands}
                if not ufunc.signature and shapes == {(row_count, 1), (row_count,)}:
                    add_finding("broadcast", sys._getframe(), str(row_count))
                if "out" in options:
                    options["out"] = tuple(map(np.asarray, options["out"]))
                result = getattr(ufunc, method)(*map(np.asarray, operands), **options)
                return result.view(WatchedArray) if type(result) is np.ndarray else result

        return inputs | {name: inputs[name].view(WatchedArray) for name in ("X", "y")}

    def _add_finding(self, kind: FindingKind, frame: FrameType | None, subject: str = "") -> None:
        while frame and is_library_frame(frame):
            frame = frame.f_back
        if frame and kind not in self.findings:
            filename, line_number = frame.f_code.co_filename, frame.f_lineno
            source_line = linecache.getline(filename, line_number).strip()
            file = PurePath(filename).name if source_line else frame.f_code.co_name
            self.findings[kind] = Finding(kind, file, line_number, source_line, subject)

    def _handle_float_error(self, description: str, flag: int) -> None:
        self._add_finding(_FLOAT_ERROR_KINDS[description], sys._getframe())

    def _trace_frame(self, frame: FrameType, event: str, argument: Any) -> Any:
        if is_library_frame(frame):
            return None
        if event == "line":
            line_key = frame.f_code, frame.f_lineno
            self._visit_counts[line_key] = self._visit_counts.get(line_key, 0) + 1
            if self._visit_counts[line_key] <= _MAX_VISITS_PER_LINE:
                self._find_global_arrays(frame)
                self._find_list_comparisons(frame)
        return self._trace_frame

    def _find_global_arrays(self, frame: FrameType) -> None:
        """Report a global array that the current line reads."""
        for instruction in dis.get_instructions(frame.f_code):
            if instruction.opname == "LOAD_GLOBAL" and instruction.line_number == frame.f_lineno:
                value = frame.f_globals.get(instruction.argval)
                if isinstance(value, np.ndarray) and value.size > 1:
                    self._add_finding("global array", frame, instruction.argval)

    def _find_list_comparisons(self, frame: FrameType) -> None:
        """Report a list that the current line compares with a number."""
        source_line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        for expressions in _EQUALITY.findall(source_line.partition("#")[0]):
            with suppress(Exception):
                left, right = (eval(text, frame.f_globals, frame.f_locals) for text in expressions)
                if isinstance(left, list) and isinstance(right, Number):
                    self._add_finding("list comparison", frame, expressions[0])
