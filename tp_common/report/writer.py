"""Print a report's tables, and write its files."""

import argparse
import base64
import io
import itertools
import json
import platform
import sys
from pathlib import Path
from typing import Any

from tp_common.atomic_write import (
    check_writable,
    create_unique_directory,
    sanitize_filename,
    write_files,
)
from tp_common.errors import UserError
from tp_common.i18n import _
from tp_common.report.model import CaptionedFigure, Report
from tp_common.report.templates import render_template

FORMAT = 1
_GENERATOR = "tp-labs"
_DEFAULT_PARENT = Path("results")
_LIBRARIES = ("numpy", "scipy", "numba", "sklearn", "matplotlib", "keras", "tensorflow")


def check_output_directory(output_directory: Path | None) -> None:
    """Raise a `UserError` if the directory is unwritable, or holds another program's report."""
    output_files = (
        [output_directory / "report.html", output_directory / "results.json"]
        if output_directory
        else []
    )
    check_writable(output_directory or _DEFAULT_PARENT, output_files)
    for path in output_files:
        if path.is_file() and f'"{_GENERATOR}"'.encode() not in path.read_bytes():
            raise UserError(f"{path} is not from an earlier run. Move it or choose another --out.")


def write_report(report: Report, options: argparse.Namespace, name: str) -> None:
    """Print the tables, then write the files to --out or to a new directory ``results/name``."""
    from tabulate import tabulate

    for table in (table for section in report.sections for table in section.tables):
        align = ["left"] + ["right"] * (len(table.headers) - 1)
        print(f"\n{table.title}")
        print(tabulate(table.rows, table.headers, disable_numparse=True, colalign=align))

    images = {p.name: _encode_png(p) for section in report.sections for p in section.figures}
    results = {
        "generator": _GENERATOR,
        "format": FORMAT,
        **report.results,
        "settings": {key: value for key, value in vars(options).items() if key != "out"},
        "versions": _get_versions(),
    }
    directory = options.out or create_unique_directory(_DEFAULT_PARENT, sanitize_filename(name))
    files = {_choose_image_name(directory, name): image for name, image in images.items()}
    files["report.html"] = _render_page(report, images, results)
    files["results.json"] = json.dumps(results, indent=2, default=str, allow_nan=False).encode()
    write_files(directory, files)
    print("\n" + _("Report: {}").format(directory / "report.html"))


def _choose_image_name(directory: Path, stem: str) -> str:
    """Return ``stem.png``, or ``stem-2.png`` and so on if the user owns a file of that name.

    A file comes from an earlier run if the directory's report embeds it.
    """
    report = directory / "report.html"
    report_html = report.read_bytes() if report.is_file() else b""

    def is_replaceable(path: Path) -> bool:
        return not path.exists() or (
            path.is_file() and b'base64,%s"' % base64.b64encode(path.read_bytes()) in report_html
        )

    names = (f"{stem}{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    return next(name for name in names if is_replaceable(directory / name))


def _encode_png(captioned_figure: CaptionedFigure) -> bytes:
    """Render a figure as PNG."""
    from tp_common.report.plotting import use_style

    buffer = io.BytesIO()
    with use_style():
        captioned_figure.figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _render_page(report: Report, images: dict[str, bytes], results: dict[str, Any]) -> bytes:
    """Return report.html, with `images` embedded."""
    encoded = {name: base64.b64encode(image).decode() for name, image in images.items()}
    return render_template(
        "tp_common/report/page.html",
        title=report.title,
        report=report,
        images=encoded,
        results=results,
    )


def _get_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that this run loaded."""
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if sys.modules.get(name)}
    return {"python": platform.python_version(), **loaded}
