"""Format a failure for the terminal."""

import textwrap
from typing import Any

import numpy as np

from tp_common.exercise.spec import Failure
from tp_common.i18n import _

_SAFE_WHITESPACE = "\n\u00a0\u202f"  # French typography uses both non-breaking spaces
_HINT_WIDTH, _ARRAY_WIDTH = 88, 76
_MAX_TEXT_LENGTH, _MAX_LIST_LENGTH = 600, 300  # characters
_MAX_SNIPPET_LENGTH = 1500  # a longer one is only run by the `debug` command
_MAX_ARRAY_SIZE, _MAX_ONE_LINE_SIZE = 400, 12  # entries


def format_failure(failure: Failure) -> str:
    """Return the reason, then the evidence in aligned lines, then the hint."""
    width = max(map(len, failure.evidence), default=0)
    lines = [failure.reason]
    for name, value in failure.evidence.items():
        prefix = f"  {name:<{width}} = "
        first_line, *other_lines = _format_value(value).splitlines() or [""]
        lines.append(prefix + first_line)
        lines += [" " * len(prefix) + line for line in other_lines]
    if 0 < len(failure.snippet) <= _MAX_SNIPPET_LENGTH:
        lines += [_("To reproduce it in Python:"), textwrap.indent(failure.snippet, "    ")]
    if failure.hint:
        hint = _("Hint: {hint}", hint=failure.hint)
        lines.append(textwrap.fill(hint, _HINT_WIDTH, subsequent_indent="  "))
    return escape_control_characters("\n".join(lines))


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that a student's text cannot control a terminal."""
    return "".join(
        char if char.isprintable() or char in _SAFE_WHITESPACE else ascii(char)[1:-1]
        for char in text
    )


def _format_value(value: Any) -> str:
    """Return `value` as text of bounded length."""
    if isinstance(value, list | dict):
        return textwrap.shorten(repr(value)[: 2 * _MAX_LIST_LENGTH], _MAX_LIST_LENGTH)
    if not isinstance(value, np.ndarray):
        return str(value)[:_MAX_TEXT_LENGTH]
    if value.size > _MAX_ARRAY_SIZE:
        return _("an array of shape {shape}", shape=value.shape)
    formatter: Any = {"float_kind": lambda x: f"{x:.6g}", "int_kind": str, "bool": str}
    text = np.array2string(value, _ARRAY_WIDTH, separator=", ", threshold=100, formatter=formatter)
    return " ".join(text.split()) if value.size <= _MAX_ONE_LINE_SIZE else text
