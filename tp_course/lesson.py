"""Render a lab's lesson, in the student's language, as a handout, a script or a notebook.

All three come from the lab's ``handout.md`` and ``template.py``. In the handout, a Python block is
an experiment, ``<!-- stub NAME -->`` inserts part of the template, ``<!-- check TASK -->`` inserts
a check in the notebook, ``<!-- figure NAME -->`` inserts a figure, and each quoted question is
followed by an answer cell.
"""

import base64
import io
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from tp_common.exercise.spec import Lab
from tp_common.i18n import N_, _, get_language

Translate = Callable[[str], str]

ANSWER_LABEL = N_("Answer {number}.")
_QUESTION = re.compile(r"> \*\*Question (\d+)\.\*\* (.*)", re.S)
# The grader finds answers by these markers, so their form must never change.
_ANSWER_START, _ANSWER_END = "<!-- answer {lab} {number} -->", "<!-- end of answer -->"
ANSWER_START_PATTERN = re.compile(r"\s*<!-- answer (?P<lab>\w+) (?P<number>\d+) -->")
ANSWER_END_PATTERN = re.compile(_ANSWER_END)
_LINE_WIDTH = 98
_FIGURE_INCHES, _FIGURE_DPI = (7.5, 2.5), 110
_INSTALL_CELL = """import glob, importlib.util, os, subprocess, sys

os.environ["TP_LANG"] = "{language}"
if not importlib.util.find_spec("{package}"):
    if not glob.glob("tp_labs*.whl") and "google.colab" in sys.modules:
        # {upload}
        sys.modules["google.colab"].files.upload()
    wheels = glob.glob("tp_labs*.whl") + glob.glob("../tp_labs*.whl")
    assert wheels, "{missing}"
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", wheels[0]], check=True)
    importlib.invalidate_caches()

from {package}.exercise import check"""


@dataclass(frozen=True)
class Cell:
    """A lesson's part, of `kind` "text", "answer", "stub", "experiment", "check" or "figure"."""

    kind: str
    text: str


def iter_cells(lab: Lab, translate: Translate = _) -> Iterator[Cell]:
    """Yield the lesson's cells in order, with `translate` applied to all their prose."""
    handout = (lab.directory / "handout.md").read_text(encoding="utf-8")
    header, *parts = re.split(r"^# %% (\w+)\n", lab.template, flags=re.M)
    stubs = dict(zip(parts[::2], parts[1::2], strict=True))
    stubs["imports"] = f"{header.strip()}\n\n{stubs['imports']}"
    for block in re.findall(r"^```.*?^```|(?:^[^\n]+\n)+", handout, re.S | re.M):
        block = block.strip()
        if directive := re.fullmatch(r"<!-- (stub|check|figure) (\w+) -->", block):
            kind, name = directive.groups()
            yield Cell(
                kind, _translate_code(stubs[name].strip(), translate) if kind == "stub" else name
            )
        elif block.startswith("```python"):
            yield Cell("experiment", _translate_code(block[9:-3].strip(), translate))
        elif question := _QUESTION.fullmatch(block):
            text = translate(" ".join(question[2].replace("\n> ", " ").split()))
            yield Cell("text", f"> **Question {question[1]}.** {text}")
            yield Cell("text", _ANSWER_START.format(lab=lab.stem, number=question[1]))
            yield Cell("answer", translate(ANSWER_LABEL).format(number=question[1]))
            yield Cell("text", _ANSWER_END)
        elif block.startswith(("```", "$$")):
            yield Cell("text", block)
        else:
            yield Cell(
                "text", translate(block if block.startswith("|") else " ".join(block.split()))
            )


def _translate_code(code: str, translate: Translate) -> str:
    """Translate the docstrings and the comments of `code`."""

    def translate_docstring(match: re.Match[str]) -> str:
        indentation, text = match[1], translate(textwrap.dedent(match[1] + match[2]).strip())
        return textwrap.indent(f'"""{text}\n"""' if "\n" in text else f'"""{text}"""', indentation)

    code = re.sub(r'^( *)"""(.*?)"""', translate_docstring, code, flags=re.S | re.M)
    return re.sub(r"(?<=# )(.+)", lambda match: translate(match[1]), code)


def get_title(lab: Lab) -> str:
    """Return the lesson's first heading."""
    return next(iter_cells(lab)).text.removeprefix("# ")


def get_questions(lab: Lab) -> dict[str, str]:
    """Return each written question by its number."""
    return {
        match[1]: match[2] for cell in iter_cells(lab) if (match := _QUESTION.fullmatch(cell.text))
    }


def embed_figure(lab: Lab, name: str) -> str:
    """Draw the figure `name`, and return it as a Markdown image that holds its own data."""
    from matplotlib.figure import Figure

    draw, description = import_module(f"{lab.package}.exercise.figures").FIGURES[name]
    figure = Figure(_FIGURE_INCHES, _FIGURE_DPI, layout="constrained")
    draw(figure)
    figure.savefig(image := io.BytesIO(), format="png")
    return (
        f"![{_(description)}](data:image/png;base64,{base64.b64encode(image.getvalue()).decode()})"
    )


def _refer_to_figure(lab: Lab, name: str) -> str:
    return _("*(See the figure in lesson.html.)*")


def render_handout(lab: Lab) -> str:
    """Return the lesson's text and experiments as Markdown."""
    templates = {"text": "{}", "experiment": "```python\n{}\n```"}
    cells = _iter_merged_cells(lab, _refer_to_figure)
    blocks = [templates[cell.kind].format(cell.text) for cell in cells if cell.kind in templates]
    return "\n\n".join(blocks) + "\n"


def _iter_merged_cells(lab: Lab, render_figure: Callable[[Lab, str], str]) -> Iterator[Cell]:
    """Yield the lesson's cells, with the consecutive paragraphs of a section merged."""
    section: list[str] = []
    for cell in (*iter_cells(lab), Cell("end", "")):
        if cell.kind == "figure":
            cell = Cell("text", render_figure(lab, cell.text))
        if section and (cell.kind != "text" or _starts_section(cell, section)):
            yield Cell("text", "\n\n".join(section))
            section = []
        if cell.kind == "text":
            section.append(cell.text)
        elif cell.kind != "end":
            yield cell


def _starts_section(cell: Cell, section: list[str]) -> bool:
    """Return whether `cell` is a heading. An end marker never forms a section by itself."""
    return cell.text.startswith("#") and section != [_ANSWER_END]


def render_script(lab: Lab) -> str:
    """Return the lesson as a script in the percent format, whose cells editors can run."""
    import jupytext

    script_cells = []
    for cell in _iter_merged_cells(lab, _refer_to_figure):
        if cell.kind == "text":
            script_cells.append(("markdown", "\n".join(map(_wrap_line, cell.text.split("\n")))))
        elif cell.kind == "answer":
            script_cells.append(("markdown", f"**{cell.text}**\n"))
        elif cell.kind == "experiment":
            body = textwrap.indent(cell.text, "    ")
            script_cells.append(("code", f'if __name__ == "__main__":\n{body}'))
        elif cell.kind == "stub":
            script_cells.append(("code", cell.text))
    no_header = {"jupytext": {"notebook_metadata_filter": "-all"}}
    return jupytext.writes(_build_notebook(script_cells, no_header), "py:percent")


def _wrap_line(line: str) -> str:
    """Wrap a line of Markdown. A quotation stays one, and no formula is split."""
    if line.startswith("$$") or line.endswith("$$"):
        return line
    indent = "> " if line.startswith(">") else ""
    protected = re.sub(r"\$[^$]+\$", lambda formula: formula[0].replace(" ", "\0"), line)
    wrapped = textwrap.fill(
        protected,
        _LINE_WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0", " ")


def _build_notebook(sources: list[tuple[str, str]], metadata: dict[str, Any]) -> Any:
    """Return an nbformat notebook with one cell per (cell type, source)."""
    from nbformat import v4

    create_cell = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
    notebook_cells = [
        create_cell[cell_type](source, id=f"cell-{index}")
        for index, (cell_type, source) in enumerate(sources)
    ]
    return v4.new_notebook(cells=notebook_cells, metadata=metadata)


def render_notebook(lab: Lab) -> str:
    """Return the lesson as a notebook. Its first cell installs the labs if they are missing."""
    import nbformat

    install = _INSTALL_CELL.format(
        language=get_language(),
        package=lab.package,
        upload=_("On Colab, choose the .whl file that came with this notebook."),
        missing=_("Put the .whl file beside this notebook."),
    )
    templates = {"answer": "**{}**\n\n", "check": 'check("{}")'}
    sources = [("code", install)]
    for cell in _iter_merged_cells(lab, embed_figure):
        kind = "markdown" if cell.kind in ("text", "answer") else "code"
        sources.append((kind, templates.get(cell.kind, "{}").format(cell.text)))
    sources.append(("code", "check()"))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(_build_notebook(sources, {"kernelspec": kernel}))
