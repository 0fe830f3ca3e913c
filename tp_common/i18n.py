"""Select the language, and translate English messages into it."""

import locale
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "fr")

_language_stack: list[str] = []


@contextmanager
def use_language(language: str | None = None, directory: Path | None = None) -> Iterator[None]:
    """Within the block, use `language`, or else TP_LANG, or else the language of `directory`."""
    _language_stack.append(
        language
        or os.environ.get("TP_LANG")
        or _read_directory_language(directory)
        or get_language()
    )
    try:
        yield
    finally:
        _language_stack.pop()


def _read_directory_language(directory: Path | None) -> str:
    """Return the language recorded in an exercise directory's test file, or ``""``."""
    for path in sorted(directory.glob("test_*.py")) if directory else ():
        with suppress(OSError):
            if match := re.search(rb'^TP_LANG = "(\w+)"', path.read_bytes(), re.M):
                return match[1].decode()
    return ""


def get_language() -> str:
    """Return the language set by `use_language`, or else by TP_LANG, or else by the locale."""
    settings = (os.environ.get(name) for name in ("TP_LANG", "LC_ALL", "LC_MESSAGES", "LANG"))
    setting = (
        next(filter(None, chain(_language_stack[-1:], settings)), None) or _get_system_locale()
    )
    return "fr" if re.match(r"fr($|[-_.]|ench)", setting.lower()) else "en"


@cache
def _get_system_locale() -> str:
    """Return the locale's name. Windows sets no variable, and uses names like French_France."""
    with suppress(ValueError):
        return locale.getlocale()[0] or ""
    return ""


@cache
def _load_french_catalog() -> dict[str, str]:
    """Return the French translation of each English message."""
    from babel.messages.pofile import read_po

    with (Path(__file__).parent / "locale/fr.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id}


def _(message: str, **values: Any) -> str:
    """Translate `message`, and fill in its ``{fields}``."""
    text = (_load_french_catalog().get(message) if get_language() == "fr" else None) or str(message)
    return text.format(**values) if values else text


def N_(message: str) -> str:
    """Mark a message that is stored now, and translated when it is shown."""
    return message


def format_number(number: float) -> str:
    """Format `number` with up to two decimals and the current language's separators."""
    from babel.numbers import format_decimal

    return format_decimal(round(number, 2), locale=get_language())
