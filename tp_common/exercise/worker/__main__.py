"""The process that runs a student's code. `rpc/messages.py` defines its requests and replies."""

import ast
import copy
import io
import json
import os
import pickle
import sys
from contextlib import nullcontext, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tp_common.exercise.rpc import messages
from tp_common.exercise.worker.dependency_audit import FileAccessAudit, find_extra_libraries
from tp_common.exercise.worker.editing.editor import Editor
from tp_common.exercise.worker.loader.effects import may_be_slow
from tp_common.exercise.worker.loader.program import AnswerLoader, enable_process_pools
from tp_common.exercise.worker.solution_blocker import SolutionBlocker
from tp_common.exercise.worker.timing import time_call
from tp_common.exercise.worker.tracebacks import build_error_report
from tp_common.exercise.worker.tracing import Tracer

_MAX_OUTPUT_LENGTH = 600
_MAX_LOAD_ERRORS = 20
_unpickle_cached = cache(pickle.loads)


class _TruncatedOutput(io.TextIOWrapper):
    """A text stream that stores the first `_MAX_OUTPUT_LENGTH` characters written to it."""

    def __init__(self) -> None:
        super().__init__(Path(os.devnull).open("wb"), encoding="utf-8")  # noqa: SIM115
        self.text = ""

    def write(self, text: str) -> int:
        self.text += text[: _MAX_OUTPUT_LENGTH - len(self.text)]
        return len(text)


class _Worker:
    """The loaded answer, and a handler for each type of request."""

    _answer: AnswerLoader | None = None
    _editor: Editor | None = None
    tracer: Tracer | None = None  # of the latest request

    def handle_request(self, request: messages.Request) -> Any:
        """Execute `request`, and return the value of its reply."""
        self.tracer = None
        match request:
            case messages.PreloadRequest():
                assert self._answer
                return self._answer.preload_libraries()
            case messages.StartRequest():
                return self._start_lab(request)
            case messages.LoadSessionRequest():
                return self._load_session(request)
            case messages.LoadSourceRequest():
                return self._load_source(request)
            case messages.RunStatementRequest(index):
                assert self._answer
                return self._answer.program.run_step(self._answer.program.steps[index])
            case messages.StateRequest(names):
                return self._get_state(names)
            case messages.CallRequest():
                with self._editor.limit_time() if self._editor else nullcontext():
                    return self._call_function(request)
            case _:
                return self._handle_editing(request)

    def _handle_editing(self, request: messages.Request) -> Any:
        """Execute a request of the search for a mistake."""
        assert self._answer
        self._editor = self._editor or Editor([self._answer.program, *self._answer.helpers])
        match request:
            case messages.StartSearchRequest(excluded_names, probe):
                self._editor.start_search(excluded_names, partial(self._describe_result, probe))
            case messages.NextEditRequest(start, base, seconds, has_probe_failed):
                if has_probe_failed:
                    self._editor.reject_latest_result()
                return self._editor.install_next_edit(start, base, seconds)
            case messages.LocateRequest(indices):
                return self._editor.locate_edits(indices)

    def _describe_result(self, request: messages.CallRequest | None) -> str:
        """Return text that is equal for equal results. Without a `request`, it always differs."""
        if not request:
            return os.urandom(8).hex()
        result = self._call_function(replace(request, inputs=copy.deepcopy(request.inputs)))
        return json.dumps([result.value, result.modified_inputs], default=_convert_to_json)

    def _start_lab(self, request: messages.StartRequest) -> None:
        _set_resource_limits(request.resource_limits)
        enable_process_pools()
        self._calls = import_module(f"{request.package}.exercise.calls")
        sys.meta_path.insert(0, SolutionBlocker(self._calls.SUBSTITUTES))
        self._file_audit = FileAccessAudit(os.environ["TP_DATA_DIR"])

    def _load_session(self, request: messages.LoadSessionRequest) -> None:
        sys.path += request.import_paths
        self._file_audit.allow_modules_in(request.import_paths[-1])
        self._namespace = pickle.loads(request.pickled_objects)

    def _load_source(self, request: messages.LoadSourceRequest) -> list[messages.StatementInfo]:
        self._answer = AnswerLoader(
            Path.cwd(), request.path, request.cells, request.files, request.names
        )
        self._namespace = self._answer.program.namespace
        sys.meta_path.insert(1, self._answer)
        os.chdir(self._answer.working_directory)
        return [
            messages.StatementInfo(
                step.location,
                step.statement.lineno,
                is_import=isinstance(step.statement, ast.Import | ast.ImportFrom),
                may_be_slow=may_be_slow(step.statement),
            )
            for step in self._answer.program.steps
        ]

    def _get_state(self, names: list[str]) -> messages.WorkerState:
        programs = [self._answer.program, *self._answer.helpers] if self._answer else []
        errors = [error for program in programs for error in program.errors]
        nodes = [node for program in programs for node in program.list_nodes()]
        return messages.WorkerState(
            defined_names=[name for name in names if name in self._namespace],
            load_errors=errors[:_MAX_LOAD_ERRORS],
            external_files=sorted(self._file_audit.external_files),
            extra_libraries=sorted(find_extra_libraries(nodes)),
        )

    def _call_function(self, request: messages.CallRequest) -> messages.CallResult:
        inputs, original_inputs = request.inputs, copy.deepcopy(request.inputs)
        function = getattr(self._calls, request.function_name)
        replacements = _unpickle_cached(request.pickled_replacements)
        if request.is_traced:
            self.tracer = Tracer()
            inputs = self.tracer.watch_broadcasts(inputs)
        with self.tracer.activate() if self.tracer else nullcontext():
            value, cpu_seconds = time_call(
                partial(function, self._namespace, replacements, **inputs)
            )
        modified = [key for key in inputs if not np.array_equal(inputs[key], original_inputs[key])]
        return messages.CallResult(value, modified, cpu_seconds)

    def list_findings(self) -> list[messages.Finding]:
        """Return what was observed during the latest request."""
        return list(self.tracer.findings.values()) if self.tracer else []


def _set_resource_limits(limits: dict[str, int]) -> None:
    with suppress(ImportError):  # Windows has no resource module
        import resource

        for name, value in limits.items():
            with suppress(ValueError, OSError):  # already lower, or unsupported on macOS
                resource.setrlimit(getattr(resource, name), (value, value))
        if "RLIMIT_NPROC" in limits and os.getuid() == 0 and Path("/proc/self").exists():
            sys.addaudithook(partial(_limit_process_count, limits["RLIMIT_NPROC"]))


def _limit_process_count(max_count: int, event: str, arguments: Any) -> None:
    """Enforce RLIMIT_NPROC for root, which Linux exempts. /proc lists the sandbox's processes."""
    is_spawning = event in ("os.fork", "os.posix_spawn", "subprocess.Popen")
    if is_spawning and sum(path.name.isdigit() for path in Path("/proc").iterdir()) >= max_count:
        raise BlockingIOError(f"the limit of {max_count} processes is reached")


def _convert_to_json(value: Any) -> Any:
    """Convert what `json` cannot serialise. An unknown object becomes the name of its type."""
    if isinstance(value, messages.ReplyPart):
        return vars(value)
    if hasattr(value, "__array__") or isinstance(value, range):
        return np.asarray(value).tolist()
    return f"a {type(value).__name__}"


def main() -> None:
    """Reply to each request until standard input ends."""
    # Move the pipes to private descriptors, so that nothing printed can reach them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null_device = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_device, descriptor)
    np.seterr(all="ignore")
    worker, output = _Worker(), _TruncatedOutput()
    while requests.peek(1):
        request = pickle.load(requests)
        output.text = ""
        try:
            with redirect_stdout(output), redirect_stderr(output):
                value = worker.handle_request(request)
                reply = messages.Reply(output.text, value, findings=worker.list_findings())
                line = json.dumps(reply, default=_convert_to_json)
        except BaseException as error:
            reply = messages.Reply(
                output.text, None, build_error_report(error), worker.list_findings()
            )
            line = json.dumps(reply, default=_convert_to_json)
        replies.write(line.encode() + b"\n")
        replies.flush()


if __name__ == "__main__":
    main()
