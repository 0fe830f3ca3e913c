"""Explain an exception in a student's code, with a hint for common error messages."""

import re

from tp_common.exercise.rpc.messages import ErrorReport
from tp_common.exercise.spec import Failure, NotStartedError, StudentCodeError
from tp_common.i18n import N_, _

_HINTS = {
    r"U\+(00A0|202F|2007|200B|FEFF)": N_(
        "The line holds a non-breaking or invisible space, which comes with code pasted from a web "
        "page or a PDF. Retype its spaces, indentation included."
    ),
    r"U\+(201[89CD]|2212|2013)": N_("A word processor changed a quote or a minus sign. Retype it."),
    r"Missing parentheses in call to 'print'": N_("This is Python 2. Write print(...)."),
    r"SyntaxError.*lambda\s*\(": N_("This is Python 2. A lambda cannot unpack (k, v) any more."),
    r"attribute '(iter(items|keys|values)|has_key)'": N_(
        "This is Python 2. Use .items(), .keys() or `in`."
    ),
    r"name '(xrange|file|long)' is not": N_("This is Python 2. Use range, open and int."),
    r"ImportError.*np_utils": N_("Keras no longer has np_utils, and it is not needed."),
    r"^(TabError|IndentationError)": N_("Indent with spaces only, four to a level."),
    r"^SyntaxError.* (<{7}|={7}|>{7})": N_(
        "The file has Git conflict markers. Resolve the conflict."
    ),
    r"pdb\.set_trace": N_("The checks cannot stop in a debugger. Use the `debug` command instead."),
    r"^SystemExit": N_("Return a value instead of ending the program."),
    r"^OverflowError.*out of bounds for u?int": N_(
        "The integer type is too small. Use int or float."
    ),
    r"^MemoryError": N_("The code needs more memory than it may have."),
    r"^EOFError.*input": N_(
        "A check provides no keyboard input, so this task cannot depend on input()."
    ),
    r"^FileNotFoundError": N_(
        "This task depends on a file that the checks do not have. Use its arguments instead."
    ),
}


def format_location(file: str, line_number: int, is_in_session: bool = False) -> str:
    """Return a location as the student reads it. In a session, `file` is a function's name."""
    if is_in_session:
        return _("{location}, line {number} of its cell", location=file, number=line_number)
    return _("{location}, line {number}", location=file, number=line_number)


def explain_error(error: ErrorReport, lab_hints: dict[str, str]) -> Failure:
    """Convert `error` to a failure. A pattern in `lab_hints` takes precedence over the others."""
    location, evidence = "", {}
    if error.file:
        location = format_location(error.file, error.line_number, error.is_in_session)
        evidence = {_("at"): location, _("code"): error.source_line}
    if error.type_name == "NotImplementedError":
        reason = _("Replace the stub at {}.").format(location) if location else _("Write it.")
        return Failure(NotStartedError, reason)
    if error.type_name == "SolutionAccessError":
        reason = _("The answer calls the package's own solution.")
        return Failure(
            StudentCodeError, reason, evidence, _("Write the computation yourself, with NumPy.")
        )
    summary = f"{error.type_name}: {error.message}".removesuffix(": ")
    matching_hints = (
        hint
        for pattern, hint in (*lab_hints.items(), *_HINTS.items())
        if re.search(pattern, f"{summary} {error.source_line}", re.S)
    )
    reason = f"{summary.partition('\n')[0]} ({location})" if location else summary
    return Failure(StudentCodeError, reason, evidence, _(next(matching_hints, "")))
