"""Load an answer into a worker and call it. Every reply is validated, since it may be forged."""

import linecache
import re
import sys
from collections import ChainMap
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import msgspec

from tp_common.exercise.checks.error_patterns import explain_error, format_location
from tp_common.exercise.rpc import messages
from tp_common.exercise.rpc.messages import ErrorReport, Finding, StatementInfo, WorkerState
from tp_common.exercise.rpc.process import (
    CLOCK_ERROR_SECONDS,
    MAX_PROCESSES,
    Launcher,
    ResourceLimitError,
    WorkerProcess,
)
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Failure, Lab, Limits, WorkerError, WorkerTimeoutError, Wrong
from tp_common.i18n import _

_IMPORT_TIMEOUT_SECONDS = 60.0  # for starting Python, or for importing one library
_MAX_STATEMENT_TIMEOUTS = 4  # after this many, later statements that may be slow are skipped
_MAX_FINDINGS = 6
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
_MISSING_NAME = re.compile(r"(?:name|has no attribute) '(\w+)'")


@lru_cache
def _pickle_functions(*functions: tuple[str, Any]) -> bytes:
    return cloudpickle.dumps(dict(functions))


class WorkerClient:
    """The `Call` that checks receive, for a `Source` or for a session's objects by name.

    Attributes
    ----------
    replacements : dict
        Correct functions that replace the student's during a call, by name.
    skipped_statements : dict
        The location of each top-level statement that did not finish, by index.
    session_directory : Path
        Where the modules that a session's objects import are. `submit` hands them in.
    output, seconds
        The printed text and the CPU time of the latest call.
    is_traced, findings
        Whether calls are observed for general causes of error, and those of the latest call.
    """

    def __init__(
        self, lab: Lab, answer: Source | dict[str, Any], limits: Limits, launcher: Launcher
    ) -> None:
        self._lab, self._answer, self._limits, self._launcher = lab, answer, limits, launcher
        self._process: WorkerProcess | None = None
        self._load_failure: Failure | None = None
        self._load_errors: list[ErrorReport] = []
        self.skipped_statements: dict[int, str] = {}
        self.defined_names: list[str] = []
        self.replacements: dict[str, Any] = {}
        self.output = ""
        self.seconds = 0.0
        self.is_traced = False
        self.findings: list[Finding] = []
        self.session_directory = Path.cwd()
        self.latest_call: messages.CallRequest | None = None
        self._closed_cpu_seconds = 0.0

    def start_task(self) -> None:
        """Load the answer if no worker holds it, and set the CPU-time budget of one task."""
        while not self._process:
            if self._load_failure:
                raise self._load_failure.to_exception()
            skipped_count = len(self.skipped_statements)
            try:
                self._load_answer()
            except Wrong as error:
                self.close()
                has_skipped_more = len(self.skipped_statements) > skipped_count
                if not has_skipped_more or skipped_count >= _MAX_STATEMENT_TIMEOUTS:
                    self._load_failure = _to_load_failure(error.failure)
        self._process.set_time_budget(self._limits.seconds)

    def __call__(self, name: str, /, **inputs: Any) -> Any:
        cpu_start = self._get_cpu_seconds()
        replacements = _pickle_functions(*self.replacements.items())
        request = messages.CallRequest(name, replacements, inputs, self.is_traced)
        self.latest_call = request
        result = self.send_request(request, messages.CallResult)
        if result.modified_inputs:
            hint = _(
                "The caller still needs it. `a += b`, `a[i] = b` and `a.sort()` work in "
                "place: write `a = a + b`, or work on a copy."
            )
            evidence = {_("changed"): result.modified_inputs}
            raise Wrong(_("The code changes its input."), evidence, hint)
        # The worker's clock is finer, but may be forged: the observed time is a lower bound.
        observed_seconds = self._get_cpu_seconds() - cpu_start - CLOCK_ERROR_SECONDS
        self.seconds = max(observed_seconds, result.cpu_seconds)
        return result.value

    def explain_undefined_name(self, name: str) -> Failure | None:
        """Return the load error that left `name` undefined, or else the first syntax error."""
        for error in reversed(self._load_errors):
            if name in error.unbound_names:
                return self._explain_error(error)
        for error in self._load_errors:
            if error.type_name in _SYNTAX_ERRORS and not error.unbound_names:
                return self._explain_error(error)
        return None

    def list_load_problems(self) -> list[str]:
        """Return a line for each required top-level statement that failed or timed out."""
        failed = [explain_error(error, {}).reason for error in self._load_errors]
        locations = self.skipped_statements.values()
        timed_out = [_("{location} does not finish.", location=location) for location in locations]
        return list(dict.fromkeys(failed + timed_out))

    def find_local_dependencies(self) -> tuple[list[str], list[str]]:
        """Return the external files and the extra libraries that the answer has used so far."""
        self.set_time_budget(self._limits.seconds)
        with suppress(Wrong):
            state = self.send_request(messages.StateRequest([]), WorkerState)
            return state.external_files, state.extra_libraries
        return [], []

    def interrupt(self, reason: str) -> None:
        """From another thread, make the current call and all later ones fail immediately."""
        self._load_failure = Failure(WorkerTimeoutError, reason)
        if process := self._process:
            process.kill()

    def close(self) -> None:
        """Terminate the worker. The next task starts a new one."""
        if self._process:
            self._closed_cpu_seconds += self._process.get_cpu_seconds()
            self._process.close()
            self._process = None

    def set_time_budget(self, seconds: float) -> None:
        """Set the CPU-time budget of the following requests."""
        if self._process:
            self._process.set_time_budget(seconds)

    def get_total_cpu_seconds(self) -> float:
        """Return the CPU time of this worker and of the earlier ones."""
        return self._closed_cpu_seconds + self._get_cpu_seconds()

    def _get_cpu_seconds(self) -> float:
        return self._process.get_cpu_seconds() if self._process else 0.0

    def _load_answer(self) -> None:
        self._process = process = WorkerProcess(self._launcher, self._limits)
        process.set_time_budget(_IMPORT_TIMEOUT_SECONDS)
        resource_limits = self._launcher.get_resource_limits(self._limits)
        self.send_request(messages.StartRequest(self._lab.package, resource_limits), object)
        process.get_cpu_seconds(find_children=True)
        if isinstance(self._answer, Source):
            self._load_source(process, self._answer)
        else:
            paths = [str(Path(path).resolve()) for path in [*sys.path, str(self.session_directory)]]
            request = messages.LoadSessionRequest(_pickle_session(self._answer), paths)
            self.send_request(request, object)
        process.set_time_budget(_IMPORT_TIMEOUT_SECONDS)
        state = self.send_request(messages.StateRequest(self._lab.names), WorkerState)
        self.defined_names, self._load_errors = state.defined_names, state.load_errors

    def _load_source(self, process: WorkerProcess, source: Source) -> None:
        """Run the statements one by one, so that a later load can skip one that never ends."""
        names = self._lab.names
        request = messages.LoadSourceRequest(source.path, source.cells, source.files, names)
        for index, statement in enumerate(self.send_request(request, list[StatementInfo])):
            location = format_location(statement.file, statement.line_number)
            timeout_count = sum(skipped < index for skipped in self.skipped_statements)
            if statement.may_be_slow and timeout_count >= _MAX_STATEMENT_TIMEOUTS:
                self.skipped_statements.setdefault(index, location)
            if index in self.skipped_statements:
                continue
            process.set_time_budget(
                _IMPORT_TIMEOUT_SECONDS if statement.is_import else self._limits.seconds
            )
            try:
                self.send_request(messages.RunStatementRequest(index), object)
            except WorkerError:
                self.skipped_statements[index] = location
                raise
        process.set_time_budget(_IMPORT_TIMEOUT_SECONDS)
        self.send_request(messages.PreloadRequest(), object)

    def send_request[T](self, request: messages.Request, value_type: type[T]) -> T:
        """Send `request`, and return the value of its reply, validated as `value_type`."""
        if not self._process:
            raise WorkerError(_("The process has ended."))
        self.output, self.findings = "", []
        try:
            reply = msgspec.convert(self._process.send_request(request), messages.Reply)
            self.output, self.findings = reply.output, reply.findings[:_MAX_FINDINGS]
            if reply.error:
                raise self._explain_error(reply.error).to_exception()
            return msgspec.convert(reply.value, value_type)
        except TimeoutError:
            self.close()
            reason = _("Stopped at the time limit ({seconds:g} s).", seconds=self._limits.seconds)
            hint = _(
                "This is usually an infinite loop: check that each `while` ends. Plain loops over "
                "the rows are fast enough; trying every permutation is not."
            )
            raise WorkerTimeoutError(reason, hint=hint) from None
        except ResourceLimitError:
            self.close()
            reason = _("Stopped at the limit of {size} MiB or {count} processes.")
            raise WorkerError(
                reason.format(size=self._limits.memory_mb, count=MAX_PROCESSES)
            ) from None
        except (ValueError, msgspec.ValidationError):
            self.close()
            if self._load_failure:
                raise self._load_failure.to_exception() from None
            reason = _("The process crashed, or its result was far too large.")
            hint = _("Look for something that grows without bound, or a call that ends Python.")
            raise WorkerError(reason, hint=hint) from None

    def _explain_error(self, error: ErrorReport) -> Failure:
        """Explain `error`. A missing name is traced to the statement that failed to bind it."""
        candidates = self._load_errors[::-1]
        while missing := _MISSING_NAME.search(error.message):
            causes = [cause for cause in candidates if missing[1] in cause.unbound_names]
            if not causes:
                break
            error = causes[0]
            candidates.remove(error)
        if isinstance(self._answer, dict) and error.file and not error.source_line:
            error = _locate_in_session(error, self._answer)
        return explain_error(error, self._lab.error_hints)


def _to_load_failure(failure: Failure) -> Failure:
    reason = _("The answer does not load. {reason}", reason=failure.reason)
    error_type = WorkerTimeoutError if failure.error_type is WorkerTimeoutError else WorkerError
    return replace(failure, error_type=error_type, reason=reason)


def _pickle_session(objects: dict[str, Any]) -> bytes:
    try:
        return cloudpickle.dumps(objects)
    except Exception as error:
        reason = _("It uses an object that cannot be copied to the checks: {error}", error=error)
        raise WorkerError(reason) from None


def _locate_in_session(error: ErrorReport, objects: dict[str, Any]) -> ErrorReport:
    """Add the source line of `error`, which only the interactive session has."""
    methods = [dict(vars(item)) for item in objects.values() if isinstance(item, type)]
    function = ChainMap(*methods, objects, vars(sys.modules["__main__"])).get(error.function)
    filename = function.__code__.co_filename if isinstance(function, FunctionType) else ""
    source_line = linecache.getline(filename, error.line_number).strip()
    return replace(error, file=error.function, source_line=source_line, is_in_session=True)
