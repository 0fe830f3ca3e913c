"""Recognise the stubs of a lab's template in a student's code."""

import re

_STUB = re.compile(r"""^[ \t]*raise NotImplementedError\(["'](\w+)["']\)""", re.M)


def find_stubs(code: str) -> list[str]:
    """Return the task name of each ``raise NotImplementedError("task")`` line in `code`."""
    return _STUB.findall(code)
