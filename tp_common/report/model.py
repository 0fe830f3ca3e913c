"""The data model of a report."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Rows of formatted text. The first column is the row header."""

    title: str
    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class CaptionedFigure:
    """A figure, which is saved as ``name.png``, and its caption."""

    name: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Section:
    """A titled part of a report, with its text, tables and figures."""

    title: str
    text: str
    tables: list[Table] = field(default_factory=list)
    figures: list[CaptionedFigure] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    """The complete output of a run. `results` becomes results.json."""

    title: str
    summary: str
    notices: list[str]
    sections: list[Section]
    results: dict[str, Any]
