"""Render a lesson as one HTML page, whose formulas and figures need no network and no script."""

import re
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from tp_common.exercise.spec import Lab
from tp_common.report.templates import render_template
from tp_course import lesson

_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[?:;%])")  # in French, no line may break there


def render_page(lab: Lab) -> str:
    """Return the lesson's text, figures, stubs and experiments as HTML."""
    blocks = []
    for cell in lesson.iter_cells(lab):
        if cell.kind == "text":
            blocks.append(_SPACE_BEFORE_PUNCTUATION.sub("\u00a0", cell.text))
        elif cell.kind == "figure":
            blocks.append(lesson.embed_figure(lab, cell.text))
        elif cell.kind in ("stub", "experiment"):
            blocks.append(f"```{cell.kind}\n{cell.text}\n```")
    parser = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_convert_to_mathml)
    body = parser.render("\n\n".join(blocks))
    return render_template("tp_course/lesson.html", title=lesson.get_title(lab), body=body).decode()


def _convert_to_mathml(formula: str, options: dict[str, Any]) -> str:
    formula = formula.replace(r"\log ", r"\log\, ")  # MathML adds no space after a function's name
    return convert(formula, display="block" if options["display_mode"] else "inline")
