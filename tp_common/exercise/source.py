"""Read a student's script or notebook as text."""

import json
import keyword
import re
import tokenize
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tp_common.i18n import _

MAX_CODE_LENGTH = 2**21  # characters in one file, excluding a notebook's outputs and text cells
_CELL_MARKER = r"[ \t]*# ?(?:%%|In ?\[).*"
_COMMENT, _STRING = r"[ \t]*#(.*)", r'[ \t]*"""((?s:.*?))"""'
# A sentence typed without its #: three unindented words, of which the first is not a keyword.
_SENTENCE = rf"(?!(?:{'|'.join(keyword.kwlist)})\b)(\w[^=(#\n]{{0,80}}? \w+ \w.*)"
_LINE = re.compile(rf"^(?:{_CELL_MARKER}|{_COMMENT}|{_STRING}|{_SENTENCE}|[ \t]*(\S).*)$", re.M)


@dataclass(frozen=True)
class Source:
    """The text of an answer.

    Attributes
    ----------
    path : str
    cells : dict
        The code of each cell, or of the whole script, by the location that errors will show.
    files : dict
        The modules and data files that it mentions, by path.
    prose : tuple of str
        Its text cells, comments and bare strings. An empty string stands for code.
    text_cells : tuple of str
        A notebook's Markdown and raw cells.
    """

    path: str
    cells: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    prose: tuple[str, ...] = ()
    text_cells: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def text(self) -> str:
        return "\n".join(self.cells.values())

    def defines_in_text_cell(self, name: str) -> bool:
        """Return whether a cell that never runs holds a definition of the function `name`."""
        return any(re.search(rf"^[ \t]*def {name}\(", text, re.M) for text in self.text_cells)

    def imports(self, other: "Source") -> bool:
        """Return whether this answer imports `other`, which is then a helper not a candidate."""
        module = re.escape(PurePosixPath(other.path).stem)
        helpers = (self.files[p].decode() for p in self.files if p.endswith(".py"))
        statement = (
            rf"^[ \t]*(from [\w.]*|import [\w., ]*|from \S+ import [\w, ]*|%run )\b{module}\b"
        )
        return any(re.search(statement, text, re.M) for text in (self.text, *helpers))


def read_source(path: str, content: bytes) -> Source:
    """Decode a script or a notebook, or raise a ValueError."""
    name, text = PurePosixPath(path).name, decode_code(content)
    if not name.lower().endswith(".ipynb") and not re.match(r'\s*\{\s*"', text):
        _check_code_length(len(text))
        return Source(path, {name: text}, prose=_extract_prose(text))
    try:
        cells = _read_notebook_cells(text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if re.search(r"^<{7} ", text, re.M):
            raise ValueError(_("the notebook has Git conflict markers: resolve them")) from None
        raise ValueError(_("the notebook is truncated or corrupt")) from None
    text_cells = tuple(text for cell_type, text in cells if cell_type != "code")
    code = [text for cell_type, text in cells if cell_type == "code"]
    _check_code_length(sum(map(len, code)))
    prose = [
        p
        for cell_type, text in cells
        for p in (_extract_prose(text) if cell_type == "code" else [text or " "])
    ]
    locations = (_("{name}, code cell {number}", name=name, number=i + 1) for i in range(len(code)))
    return Source(path, dict(zip(locations, code, strict=True)), {}, tuple(prose), text_cells)


def _check_code_length(length: int) -> None:
    if length > MAX_CODE_LENGTH:
        raise ValueError(_("its code exceeds the limit of {size} MiB", size=MAX_CODE_LENGTH >> 20))


def decode_code(content: bytes) -> str:
    """Return a file's text. A ``# coding:`` line counts only if the file is not valid UTF-8."""
    from tp_common.encoding import decode_text

    declared = "utf-8"
    with suppress(SyntaxError, ValueError):
        first_lines = (
            line.decode("ascii", "ignore").encode() for line in content[:999].splitlines()
        )
        declared = tokenize.detect_encoding(first_lines.__next__)[0]
    return decode_text(content, declared)


def _extract_prose(code: str) -> tuple[str, ...]:
    """Return the comments, bare strings and sentences of `code`, with ``""`` for each code line."""
    prose = (
        "" if is_code else comment.removeprefix(" ") or string or sentence or " "
        for comment, string, sentence, is_code in _LINE.findall(code)
    )
    return (*prose, "")


def _read_notebook_cells(text: str) -> list[tuple[str, str]]:
    """Return the (cell type, source) of each cell of a notebook's JSON."""
    notebook = json.loads(text)
    if notebook.get("nbformat", 4) < 4:
        import nbformat

        notebook = nbformat.reads(text, as_version=4)
    return [(cell["cell_type"], "".join(cell.get("source", ""))) for cell in notebook["cells"]]
