"""List the submissions in a class's directory or zip, by student or group."""

import errno
import re
import shutil
import tempfile
import textwrap
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tp_common.atomic_write import sanitize_filename
from tp_common.errors import UserError
from tp_common.exercise.discovery import is_ignored_name
from tp_common.i18n import _
from tp_course.grading.inputs.archives import (
    ARCHIVE_ERRORS,
    ARCHIVE_SUFFIX,
    REPORT_SUFFIXES,
    iter_zip_members,
)

# Moodle's directories, or the prefixes of its flat files. The default group has no id.
_MOODLE = re.compile(r"((.+?)(?:_(\d+))?)_assignsubmission_([a-z0-9]+)_?(.*)", re.S)
# What its PARAM_FILE removes, and what that leaves of a group's name once it is escaped for HTML.
_MOODLE_REMOVED_TEXT = re.compile(r"[\x00-\x1f\x7f&<>\"`|':\\/]|(?:amp|lt|gt|quot|#0?39);")
_MAX_NAME_BYTES, _KEPT_SUFFIX_BYTES = 240, 40
_MAX_CLASS_BYTES, _MAX_CLASS_FILES = 2**34, 500_000


@dataclass(frozen=True)
class Submission:
    """One student's or group's files. `key` is unique; `parts` maps paths to original names."""

    key: str
    name: str
    moodle_id: str
    parts: dict[Path, str]


@cache
def clean_moodle_name(name: str) -> str:
    """Return a student's or group's name without what Moodle alters in the name of a file."""
    return _MOODLE_REMOVED_TEXT.sub("", _normalize_unicode(name).replace("_", " ")).strip()


def extract_class(
    source: Path, temp_directory: Path, is_submission: Callable[[Path], bool]
) -> tuple[Path, list[Path]]:
    """Return the directory of submissions, and the members of a zip that cannot be extracted.

    A zip's only directory holds the submissions, unless Moodle named it or `is_submission`.
    """
    if source.is_dir():
        return source, []
    failed_paths = []
    if not zipfile.is_zipfile(source):
        raise UserError(_("{path} is neither a directory nor a zip of submissions.", path=source))
    try:
        with zipfile.ZipFile(source) as archive:
            members = list(iter_zip_members(archive))
            size = sum(member.file_size for _path, member in members)
            if size > _MAX_CLASS_BYTES or len(members) > _MAX_CLASS_FILES:
                raise UserError(
                    _(
                        "{file} exceeds the limit of 16 GiB or 500,000 files. Unpack it.",
                        file=source,
                    )
                )
            for path, member in members:
                destination = temp_directory.joinpath(*map(_shorten_name, path.parts))
                if not _extract_member(archive, member, destination):
                    failed_paths.append(destination)
    except (*ARCHIVE_ERRORS, RuntimeError) as error:
        raise UserError(
            _("cannot unpack {} ({}). Download it again.").format(source, error)
        ) from error
    entries = list(temp_directory.iterdir())
    is_wrapped = (
        len(entries) == 1 and entries[0].is_dir() and not _MOODLE.fullmatch(entries[0].name)
    )
    return entries[0] if is_wrapped and not is_submission(
        entries[0]
    ) else temp_directory, failed_paths


def _shorten_name(name: str) -> str:
    """Remove the middle of a name that is too long for a file system."""
    encoded = name.encode(errors="replace")
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    kept = encoded[: _MAX_NAME_BYTES - _KEPT_SUFFIX_BYTES] + encoded[-_KEPT_SUFFIX_BYTES:]
    return kept.decode(errors="ignore")


def _extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, destination: Path) -> bool:
    """Write `member` to `destination`, and return whether that succeeded."""
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file, archive.open(member) as content:
            shutil.copyfileobj(content, file)
    except (*ARCHIVE_ERRORS, RuntimeError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise UserError(
                _("{path} is full. Free some space, or set TMPDIR.", path=tempfile.gettempdir())
            ) from error
        return False
    return True


def is_one_submission(directory: Path, stem: str) -> bool:
    """Return whether an extracted zip has the lesson at its top level, as ``submit`` puts it."""
    names = [entry.name for entry in directory.iterdir()]
    has_lesson = f"{stem}.py" in names or f"{stem}.ipynb" in names
    return has_lesson and not any(map(_MOODLE.fullmatch, names))


def list_submissions(directory: Path, is_output: Callable[[Path], bool]) -> list[Submission]:
    """Return one submission per entry, joining Moodle's entries and ``NAME.pdf`` to their owner."""
    entries = sorted(
        p for p in directory.iterdir() if not is_ignored_name(p.name) and not is_output(p)
    )
    groups: dict[str | Path, list[Path]] = {}
    reports = [entry for entry in entries if entry.suffix.lower() in REPORT_SUFFIXES]
    others = [entry for entry in entries if entry not in reports]
    by_stem = {entry.name if entry.is_dir() else _remove_suffix(entry): entry for entry in others}
    for entry in (*others, *reports):
        match = _MOODLE.fullmatch(entry.name)
        owner = by_stem.get(entry.stem, entry) if entry in reports else entry
        groups.setdefault(match[1] if match else owner, []).append(entry)
    submissions = list(map(_build_submission, groups.values()))
    id_counts = Counter(submission.moodle_id for submission in submissions)
    if clashing := [s.key for s in submissions if s.moodle_id and id_counts[s.moodle_id] > 1]:
        raise UserError(_("{} and {} have the same Moodle id. Remove one.").format(*clashing))
    keys = disambiguate_names(
        [s.key for s in submissions], [group[0].name for group in groups.values()]
    )
    return [
        Submission(
            _normalize_unicode(key),
            _normalize_unicode(s.name if s.name != s.key else key),
            s.moodle_id,
            s.parts,
        )
        for key, s in zip(keys, submissions, strict=True)
    ]


def _build_submission(entries: list[Path]) -> Submission:
    """Return the submission made of `entries`, with the name and id that Moodle put in them."""
    first = entries[0]
    if not (match := _MOODLE.fullmatch(first.name)):
        name = first.name if first.is_dir() else _remove_suffix(first)
        return Submission(name, name, "", {entry: entry.name for entry in entries})
    key = first.name if first.is_dir() else f"{match[1]}_assignsubmission_{match[4]}"
    parts = {entry: _MOODLE.sub(r"\5", entry.name) or entry.name for entry in entries}
    return Submission(key, match[2], match[3] or "", parts)


def _remove_suffix(path: Path) -> str:
    """Return a file's name without its extension, such as ``.py`` or ``.tar.gz``."""
    return ARCHIVE_SUFFIX.sub("", path.name) if ARCHIVE_SUFFIX.search(path.name) else path.stem


def _normalize_unicode(name: str) -> str:
    """Return `name` in NFC. macOS stores accents as separate code points."""
    return unicodedata.normalize("NFC", name)


def disambiguate_names(names: list[str], fallback_names: list[str]) -> list[str]:
    """Replace each name that has a case-insensitive duplicate by its entry in `fallback_names`."""
    keys = [_normalize_unicode(name).casefold() for name in names]
    counts = Counter(keys)
    return [
        a if counts[key] == 1 else b for a, b, key in zip(names, fallback_names, keys, strict=True)
    ]


def build_file_stems(keys: list[str]) -> list[str]:
    """Return a different file name for each key."""
    stems = [sanitize_filename(key) for key in keys]
    return disambiguate_names(stems, [f"{stem} ({row})" for row, stem in enumerate(stems, 1)])


def find_submission(name: str, submissions: list[Submission]) -> Submission:
    """Return the one submission whose key, student name, entry or Moodle id is `name`."""
    query = _normalize_unicode(name).casefold().removeprefix("'")
    matches = [s for s in submissions if query == s.key.casefold()] or [
        s
        for s in submissions
        if query in (s.name.casefold(), s.moodle_id, *(p.name.casefold() for p in s.parts))
    ]
    if len(matches) != 1:
        key_list = textwrap.shorten(", ".join(s.key for s in matches or submissions), 400)
        message = _("{name!r} names {count} submissions. Give one of: {keys}")
        raise UserError(message.format(name=name, count=len(matches), keys=key_list))
    return matches[0]
