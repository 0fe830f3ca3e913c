"""Render self-contained HTML pages. Every inserted value is escaped."""

from pathlib import Path
from typing import Any

from tp_common.i18n import _, get_language


def render_template(template: str, **values: Any) -> bytes:
    """Render the Jinja template at the path `template`, relative to the packages' root."""
    from jinja2 import Environment, FileSystemLoader

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parents[2]), autoescape=True, trim_blocks=True
    )
    page = environment.get_template(template).render(_=_, language=get_language(), **values)
    return page.encode(errors="backslashreplace")
