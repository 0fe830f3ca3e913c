"""Extract translatable messages from source files, and filter the gettext catalog."""

import io
from collections.abc import Mapping

from babel.messages.extract import extract
from babel.messages.pofile import read_po, write_po

CATALOG_PATH = "tp_common/locale/fr.po"
_EXTRACTORS = {"py": "python", "html": "jinja2.ext:babel_extract"}
_KEYWORDS = {"_": None, "N_": None}


def extract_messages(files: Mapping[str, bytes]) -> set[str]:
    """Return the messages that the Python and HTML `files` mark for translation."""
    return {
        str(message)
        for name, content in files.items()
        if (method := _EXTRACTORS.get(name.rpartition(".")[2]))
        for _line, message, *_rest in extract(method, io.BytesIO(content), _KEYWORDS)
    }


def filter_catalog(catalog: bytes, messages: set[str]) -> bytes:
    """Return a copy of `catalog` that holds only `messages`."""
    entries = read_po(io.BytesIO(catalog))
    for entry in list(entries):
        if entry.id and entry.id not in messages:
            entries.delete(entry.id)
    write_po(buffer := io.BytesIO(), entries)
    return buffer.getvalue()
