"""The messages between the checker and its worker.

Requests travel as pickles. Replies come from a process that runs untrusted code, so they travel as
JSON and the client validates them against these types.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

_MAX_TEXT_LENGTH = 500

FindingKind = Literal[
    "overflow", "division by zero", "invalid value", "global array", "list comparison", "broadcast"
]


@dataclass(frozen=True)
class StartRequest:
    """Apply `resource_limits`, import the lab's ``calls`` module, and block its solutions."""

    package: str
    resource_limits: dict[str, int]


@dataclass(frozen=True)
class LoadSessionRequest:
    """Load the objects of an interactive session. The last path is the exercise's directory."""

    pickled_objects: bytes
    import_paths: list[str]


@dataclass(frozen=True)
class LoadSourceRequest:
    """Parse a `Source`. The reply lists a `StatementInfo` for each statement that `names` need."""

    path: str
    cells: dict[str, str]
    files: dict[str, bytes]
    names: list[str]


@dataclass(frozen=True)
class RunStatementRequest:
    """Execute one of the statements that `LoadSourceRequest` listed."""

    index: int


@dataclass(frozen=True)
class PreloadRequest:
    """Import the libraries that the answer's functions import, outside any task's time limit."""


@dataclass(frozen=True)
class StateRequest:
    """Ask for the `WorkerState`, including which of `names` are defined."""

    names: list[str]


@dataclass(frozen=True)
class CallRequest:
    """Call a function of the lab's ``calls`` module. The reply is a `CallResult`."""

    function_name: str
    pickled_replacements: bytes
    inputs: dict[str, Any]
    is_traced: bool  # if so, the reply has `findings`


@dataclass(frozen=True)
class StartEditorRequest:
    """From now on, record which of the student's functions run, and limit the time of a call."""


@dataclass(frozen=True)
class StartSearchRequest:
    """List the edits of the functions that have run. An edit must change the result of `probe`."""

    excluded_names: list[str]
    probe: CallRequest | None


@dataclass(frozen=True)
class NextEditRequest:
    """The arguments of `Editor.install_next_edit`, whose result is the reply."""

    start: int
    base: list[int]
    seconds: float
    has_probe_failed: bool  # with the edit that the previous request installed


@dataclass(frozen=True)
class LocateRequest:
    """Ask for the `CodeLocation` of each change that the edits at `indices` make."""

    indices: list[int]


type Request = (
    StartRequest
    | LoadSessionRequest
    | LoadSourceRequest
    | RunStatementRequest
    | PreloadRequest
    | StateRequest
    | CallRequest
    | StartEditorRequest
    | StartSearchRequest
    | NextEditRequest
    | LocateRequest
)


class ReplyPart:
    """The base class of everything that the worker serialises as a JSON object."""


@dataclass
class ErrorReport(ReplyPart):
    """An exception, and the last line of the student's code in its traceback, if there is one.

    `unbound_names` are the names that the failed top-level statement would have bound.
    """

    type_name: str
    message: str
    file: str = ""
    line_number: int = 0
    source_line: str = ""
    function: str = ""
    is_in_session: bool = False
    unbound_names: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _truncate_texts(self)


@dataclass
class Finding(ReplyPart):
    """A likely cause of error at a line of the student's code, and the name or size involved."""

    kind: FindingKind
    file: str
    line_number: int
    source_line: str
    subject: str

    def __post_init__(self) -> None:
        _truncate_texts(self)


@dataclass
class CodeLocation(ReplyPart):
    """The characters from `start` to `end` of a line of the student's code."""

    file: str
    line_number: int
    source_line: str
    start: int
    end: int

    def __post_init__(self) -> None:
        _truncate_texts(self)


def _truncate_texts(part: ReplyPart) -> None:
    for name, value in vars(part).items():
        if isinstance(value, str):
            setattr(part, name, value[:_MAX_TEXT_LENGTH])


@dataclass(frozen=True)
class StatementInfo(ReplyPart):
    """The location of a top-level statement, and which time limit applies to it."""

    file: str
    line_number: int
    is_import: bool
    may_be_slow: bool


@dataclass(frozen=True)
class WorkerState(ReplyPart):
    """The outcome of loading an answer, and its dependencies that a grader may lack."""

    defined_names: list[str]
    load_errors: list[ErrorReport]
    external_files: list[str]
    extra_libraries: list[str]


@dataclass(frozen=True)
class CallResult(ReplyPart):
    """A function's return value, the names of the inputs that it modified, and its CPU time."""

    value: Any
    modified_inputs: list[str]
    cpu_seconds: float


@dataclass(frozen=True)
class Reply(ReplyPart):
    """The value or the error that a request produced, and the start of what it printed."""

    output: str
    value: Any = None
    error: ErrorReport | None = None
    findings: list[Finding] = field(default_factory=list)
