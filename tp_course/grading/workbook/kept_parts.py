"""Save a workbook with what openpyxl would drop: drawings, and rules that refer to other sheets."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from openpyxl.packaging.manifest import Manifest
from openpyxl.packaging.relationship import (
    Relationship,
    RelationshipList,
    get_dependents,
    get_rels_path,
)
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.xml.constants import ARC_CONTENT_TYPES, ARC_WORKBOOK, REL_NS
from openpyxl.xml.functions import fromstring, tostring

_DRAWING_ID = "rIdDrawing"
_DRAWING_ELEMENT = f'<drawing xmlns:r="{REL_NS}" r:id="{_DRAWING_ID}"/>'.encode()
_AFTER_DRAWING = re.compile(rb"<legacyDrawing|<tableParts|</worksheet>")  # in the schema's order
_RULE_EXTENSIONS = (
    "{*}extLst/{*}ext[{*}dataValidations]",
    "{*}extLst/{*}ext[{*}conditionalFormattings]",
)


def save_workbook(book: Any, original_content: bytes) -> bytes:
    """Return the .xlsx of `book`, with those parts of the file from which it was loaded."""
    for sheet in book:
        sheet._charts, sheet._images = [], []  # the original drawing has them
    book.save(buffer := io.BytesIO())
    if not original_content:
        return buffer.getvalue()
    original, saved = zipfile.ZipFile(io.BytesIO(original_content)), zipfile.ZipFile(buffer)
    parts = {name: saved.read(name) for name in saved.namelist()}
    manifest, original_manifest = (
        Manifest.from_tree(fromstring(archive.read(ARC_CONTENT_TYPES)))
        for archive in (saved, original)
    )
    manifest.Default = [*manifest.Default, *original_manifest.Default]
    original_paths = _find_sheet_paths(original)
    for title, path in _find_sheet_paths(saved).items():
        if not (original_path := original_paths.get(title)):
            continue
        for drawing in _read_links(original, original_path).find(f"{REL_NS}/drawing"):
            stored = parts.get(get_rels_path(path))  # `_read_links` would rewrite their targets
            links = RelationshipList.from_tree(fromstring(stored)) if stored else RelationshipList()
            if not (link := next(links.find(drawing.Type), None)):  # only a chart sheet has one
                links.append(link := Relationship(_DRAWING_ID, drawing.Type, Target=""))
            link.Target = f"/{drawing.target}"
            parts[get_rels_path(path)] = tostring(links.to_tree())
            parts[path] = _AFTER_DRAWING.sub(_DRAWING_ELEMENT + rb"\g<0>", parts[path], count=1)
            for name in _iter_linked_parts(original, drawing.target):
                parts[name] = original.read(name)
                overrides = (o for o in original_manifest.Override if o.PartName == f"/{name}")
                manifest.Override = [*manifest.Override, *overrides]
        tree = fromstring(original.read(original_path))
        if rules := b"".join(
            tostring(e) for query in _RULE_EXTENSIONS for e in tree.findall(query)
        ):
            parts[path] = parts[path].replace(
                b"</worksheet>", b"<extLst>%s</extLst></worksheet>" % rules
            )
    manifest.Default = list({default.Extension: default for default in manifest.Default}.values())
    parts[ARC_CONTENT_TYPES] = tostring(manifest.to_tree())
    with zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return result.getvalue()


def _find_sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    parser = WorkbookParser(archive, ARC_WORKBOOK)
    parser.parse()
    return {sheet.name: link.target for sheet, link in parser.find_sheets()}


def _read_links(archive: zipfile.ZipFile, path: str) -> Any:
    has_links = get_rels_path(path) in archive.namelist()
    return get_dependents(archive, get_rels_path(path)) if has_links else RelationshipList()


def _iter_linked_parts(archive: zipfile.ZipFile, path: str) -> Iterator[str]:
    """Yield `path` and the parts that it needs, such as images and charts."""
    yield from {path, get_rels_path(path)} & {*archive.namelist()}
    for link in _read_links(archive, path):
        if link.TargetMode != "External":
            yield from _iter_linked_parts(archive, link.target)
