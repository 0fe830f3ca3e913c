"""The delimiter of a line of CSV-like text."""

import re

# In order of precedence: beside another delimiter, a comma is a decimal separator.
_DELIMITERS = "\t;|,"
_QUOTED_FIELD = re.compile(r'"[^"]*"')


def detect_delimiter(line: str) -> str:
    """Return the first of tab, semicolon, bar and comma that `line` has outside quotes.

    If it has none of them, the result is a space.
    """
    unquoted = _QUOTED_FIELD.sub("", line)
    return next((delimiter for delimiter in _DELIMITERS if delimiter in unquoted), " ")
