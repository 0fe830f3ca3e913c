"""Parse a script or a cell into statements, tolerating IPython syntax and syntax errors.

A statement with a syntax error is replaced by one that raises that error when it is used, so that
the other statements still work.
"""

import ast
import builtins
import linecache
import re
import warnings
from typing import Any, NoReturn

SYNTAX_ERROR_FUNCTION = "__syntax_error__"  # the name of `raise_syntax_error` in an answer

_MAGICS_THAT_RUN_CODE = ("time", "capture", "prun")
_PYLAB_IMPORTS = (
    "import numpy, numpy as np, matplotlib, matplotlib.pyplot as plt; "
    "from numpy import *; from numpy.linalg import *; from numpy.random import *"
)
_COLAB_COMMENT = re.compile(r"^(# Commented out IPython magic.*\n)((?:# ?%%.*\n)(?:#.*\n?)+)", re.M)
# Python 3.15's `lazy import` is loaded as a plain import, so that an older grader accepts it.
_LAZY_IMPORT = re.compile(r"^([ \t]*)lazy[ \t]+(?=import\b|from\b)", re.M)
_CONTINUATION_LINE = re.compile(r"(else|elif|except|finally)\b|[)\]}#]")
_INCOMPLETE_INPUT_ERROR = re.compile(r"never closed|unterminated triple|unexpected EOF")
_MAX_JOINED_CHUNKS = 300  # the most chunks that one statement, such as a long string, may span


def raise_syntax_error(type_name: str, message: str, location: str, line_number: int) -> NoReturn:
    """Raise a syntax error that the parser found earlier."""
    raise getattr(builtins, type_name)(message, (location, line_number, 1, ""))


def parse_statements(location: str, text: str, errors: list[SyntaxError]) -> list[ast.stmt]:
    """Return the statements of `text`, and add its syntax errors to `errors`."""
    linecache.cache[location] = (len(text), None, text.splitlines(keepends=True), location)
    text = _LAZY_IMPORT.sub(r"\1", text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _TolerantParser(location, errors).parse_cell(
            _COLAB_COMMENT.sub(_restore_colab_cell, text)
        )


def _restore_colab_cell(match: re.Match[str]) -> str:
    """Restore the body of a ``%%time`` cell, which Colab exports as a comment."""
    magic, _, body = re.sub(r"^# ?", "", match[2], flags=re.M).partition("\n")
    return f"\n\n{body}" if magic[2:].partition(" ")[0] in _MAGICS_THAT_RUN_CODE else match[0]


def _translate_ipython(text: str) -> str:
    """Convert IPython syntax to Python, preserving the line numbers."""
    from IPython.core.inputtransformer2 import TransformerManager

    blank_lines = text[: len(text) - len(text.lstrip())].count("\n")
    try:
        return "\n" * blank_lines + TransformerManager().transform_cell(text)
    except (SyntaxError, RuntimeError, ValueError, IndexError):
        return text


class _TolerantParser(ast.NodeTransformer):
    """A parser that recovers from errors, and replaces each magic by the code that it runs."""

    def __init__(self, location: str, errors: list[SyntaxError]) -> None:
        self._location, self._errors = location, errors

    def parse_cell(self, text: str) -> list[ast.stmt]:
        """Parse `text` as Python, or else as IPython, or else one statement at a time."""
        try:
            return self._parse_python(text)
        except SyntaxError:
            text = _translate_ipython(text)
        try:
            return self._parse_python(text)
        except SyntaxError:
            return self._parse_by_statement(text.split("\n"), line_offset=0, indent=0)

    def _parse_python(self, text: str) -> list[ast.stmt]:
        """Parse valid Python, and expand its magics."""
        tree = ast.parse(text, self._location)
        return (self.visit(tree) if "get_ipython" in text else tree).body

    def visit_Expr(self, node: ast.Expr) -> Any:
        """Replace a ``get_ipython()`` magic call by the statements that it executes."""
        match node.value:
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("get_ipython")), method),
                [ast.Constant(str(name)), *rest],
            ):
                texts = [str(getattr(argument, "value", "")) for argument in rest]
            case _:
                return node
        if method == "magic":  # as older versions export them
            name, _, line = name.partition(" ")
            texts = [line]
        code = ""
        if name in _MAGICS_THAT_RUN_CODE and texts:
            code = "\n" * (method == "run_cell_magic") + texts[-1]
        elif name == "pylab":
            code = _PYLAB_IMPORTS
        elif name == "run" and (script := re.search(r"(\w+)(\.py|\s*$)", "".join(texts))):
            code = f"from {script[1]} import *"
        return self.parse_cell("\n" * (node.lineno - 1) + code) or ast.copy_location(
            ast.Pass(), node
        )

    def _parse_by_statement(
        self, lines: list[str], line_offset: int, indent: int
    ) -> list[ast.stmt]:
        """Parse the statements of `lines` separately. `line_offset` lines precede them."""
        starts = _find_statement_starts(lines, indent)
        statements: list[ast.stmt] = []
        i = 0
        while i < len(starts) - 1:
            start, errors = starts[i], []
            for j in range(i + 1, min(i + _MAX_JOINED_CHUNKS, len(starts))):
                try:
                    statements += self._parse_lines(
                        lines[start : starts[j]], line_offset + start, indent
                    )
                except SyntaxError as error:
                    errors.append(error)
                    if _INCOMPLETE_INPUT_ERROR.search(error.msg):
                        continue
                else:
                    errors = []
                break
            if errors:
                j = i + 1
                statements += self._replace_invalid_statement(
                    lines[start : starts[j]], line_offset + start, errors[0]
                )
            i = j
        return statements

    def _parse_lines(self, lines: list[str], line_offset: int, indent: int) -> list[ast.stmt]:
        """Parse `lines`, which may be indented, with their original line numbers."""
        text = "\n".join(lines)
        if not indent:
            return self._parse_python("\n" * line_offset + text)
        block: Any = self._parse_python("\n" * (line_offset - 1) + "if True:\n" + text)
        return block[0].body

    def _replace_invalid_statement(
        self, lines: list[str], line_offset: int, error: SyntaxError
    ) -> list[ast.stmt]:
        """Record `error`, and return statements that raise it when the defined name is used."""
        text = "\n".join(lines)
        if text.startswith("class ") and (methods := self._parse_invalid_class(lines, line_offset)):
            return methods
        self._errors.append(error)
        arguments = type(error).__name__, error.msg, self._location, error.lineno or 1
        failure = f"{SYNTAX_ERROR_FUNCTION}{arguments!r}"
        if match := re.match(r"(?:\s*@.*\n)*\s*(?:def|class)\s+([^\W\d]\w*)", text):
            substitute = f"def {match[1]}(*args, **kwargs): {failure}"
        elif match := re.match(r"\s*([^\W\d]\w*)\s*=", text):
            substitute = f"{match[1]} = {failure}"
        else:
            return []
        try:
            return self._parse_python("\n" * line_offset + substitute)
        except SyntaxError:  # its name is a keyword
            return []

    def _parse_invalid_class(self, lines: list[str], line_offset: int) -> list[ast.stmt]:
        """Return a class with its valid methods, or nothing if its header is invalid."""
        try:
            definition: Any = self._parse_python("\n" * line_offset + lines[0] + "\n pass")[0]
        except SyntaxError:
            return []
        indent = next((_get_indentation(line) for line in lines[1:] if _is_code(line)), 0)
        definition.body += (
            self._parse_by_statement(lines[1:], line_offset + 1, indent) if indent else []
        )
        return [definition]


def _get_indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _find_statement_starts(lines: list[str], indent: int) -> list[int]:
    """Return the index of each line that may start a statement at `indent`, then ``len(lines)``."""
    starts, after_decorator = [], False
    for i, line in enumerate(lines):
        code = line.lstrip()
        is_overindented_def = code.startswith("def ") and line.startswith(
            " " * (indent + 1) + "def"
        )
        if (
            code
            and (_get_indentation(line) <= indent or is_overindented_def)
            and not _CONTINUATION_LINE.match(code)
        ):
            if not after_decorator:
                starts.append(i)
            after_decorator = code.startswith("@")
    return [*starts, len(lines)]
