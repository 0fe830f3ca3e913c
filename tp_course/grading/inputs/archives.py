"""Read one submission into memory, from a file, a directory or an archive."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from tp_common.exercise.discovery import (
    CODE_SUFFIXES,
    MAX_CODE_BYTES,
    MAX_DATA_BYTES,
    Files,
    is_ignored_name,
    iter_files,
)
from tp_common.i18n import _

MAX_FILES = 1000
MAX_UNPACKED_BYTES = 2**31  # of everything that has to be read through to reach the code
_MAX_TOTAL_DATA_BYTES = 2**24
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic")  # photographs of handwritten answers
REPORT_SUFFIXES = (".pdf", ".docx", ".doc", ".odt", *IMAGE_SUFFIXES)
_MAX_TOTAL_REPORT_BYTES = 2**26
_MAX_DEPTH = 3
_MAX_MEMBERS = 200_000
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz)|gz|rar|7z)$", re.I)
_UNSUPPORTED_FORMATS = {b"Rar!": "RAR", b"7z\xbc\xaf": "7-Zip"}
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
)


class _CodeLimitError(ValueError):
    """The code exceeds the limits, so the whole submission is rejected."""


class _DataLimitError(Exception):
    """An archive exceeds the limits. The files read so far are kept."""


def read_submission_files(parts: dict[Path, str]) -> tuple[Files, list[str]]:
    """Return the files of one submission and what could not be read, or raise a ValueError.

    `parts` maps each of its entries to the name that the student gave it.
    """
    reader = _SubmissionReader()
    for part, given_name in parts.items():
        if part.is_symlink():
            raise ValueError(_("it is a link, and links are not followed"))
        try:
            for file in iter_files(part) if part.is_dir() else filter(Path.is_file, [part]):
                name = file.relative_to(part).as_posix() if part.is_dir() else given_name
                with file.open("rb") as stream:
                    reader.add_file(PurePosixPath(name), stream, file.stat().st_size)
        except OSError as error:
            raise ValueError(error.strerror) from error
    if online_text := reader.files.pop(
        PurePosixPath("onlinetext.html"), None
    ):  # from Moodle's text editor
        from bs4 import BeautifulSoup

        lines = re.sub(rb"<br\s*/?>|</p>|</div>", b"\n", online_text)
        text = BeautifulSoup(lines, "html.parser", from_encoding="utf-8").get_text()
        reader.files[PurePosixPath("onlinetext.txt")] = text.replace("\xa0", " ").encode()
    return reader.files, reader.problems


def sanitize_member_path(name: str) -> PurePosixPath | None:
    """Return an archive member's path made safe to extract, or None if it is to be ignored."""
    parts = [part for part in re.split(r"[/\\:]", name) if part not in ("", ".", "..")]
    return PurePosixPath(*parts) if parts and not any(map(is_ignored_name, parts)) else None


def iter_zip_members(archive: zipfile.ZipFile) -> Iterator[tuple[PurePosixPath, zipfile.ZipInfo]]:
    """Yield the sanitised path and the metadata of each file in `archive` that is not ignored."""
    for info in archive.infolist():
        if not info.is_dir() and (path := sanitize_member_path(info.filename)):
            yield path, info


class _SubmissionReader:
    """Collects code and small data files, within the limits."""

    def __init__(self) -> None:
        self.files: Files = {}
        self.problems: list[str] = []
        self._code_files = self._code_bytes = self._data_bytes = self._report_bytes = 0
        self._unpacked_bytes = self._member_count = 0

    def add_file(self, path: PurePosixPath, stream: IO[bytes], size: int, depth: int = 0) -> None:
        """Store a code file, a report or a small data file, or read the members of an archive."""
        if path.suffix.lower() in CODE_SUFFIXES:
            self._add_code(path, stream)
        elif ARCHIVE_SUFFIX.search(path.name):
            if depth >= _MAX_DEPTH:
                problem = _("{name} is nested in more than {count} archives")
                self.problems.append(problem.format(name=path.name, count=_MAX_DEPTH - 1))
            elif not path.name.endswith(".pkl.zip"):
                self._add_archive(path, stream, depth)
        elif path.suffix.lower() in REPORT_SUFFIXES:
            self._add_report(path, stream, size)
        elif size <= MAX_DATA_BYTES and self._data_bytes < _MAX_TOTAL_DATA_BYTES:
            self.files[path] = stream.read(MAX_DATA_BYTES)
            self._data_bytes += len(self.files[path])

    def _add_report(self, path: PurePosixPath, stream: IO[bytes], size: int) -> None:
        """Store a report, unless the submission's reports exceed their limit."""
        if self._report_bytes + size > _MAX_TOTAL_REPORT_BYTES:
            problem = _("{name} exceeds the limit of {size} MiB for reports")
            self.problems.append(problem.format(name=path.name, size=_MAX_TOTAL_REPORT_BYTES >> 20))
            return
        self.files[path] = stream.read(size)
        self._report_bytes += size

    def _add_code(self, path: PurePosixPath, stream: IO[bytes]) -> None:
        """Store a code file, or raise `_CodeLimitError`."""
        self.files[path] = stream.read(MAX_CODE_BYTES - self._code_bytes + 1)
        self._code_bytes += len(self.files[path])
        self._code_files += 1
        if self._code_bytes > MAX_CODE_BYTES or self._code_files > MAX_FILES:
            raise _CodeLimitError(
                _(
                    "it exceeds the limit of {size} MiB or {count} code files",
                    size=MAX_CODE_BYTES >> 20,
                    count=MAX_FILES,
                )
            )

    def _add_archive(self, path: PurePosixPath, stream: IO[bytes], depth: int) -> None:
        """Add each member of an archive. If it cannot be read, record the cause in `problems`."""
        try:
            if kind := _UNSUPPORTED_FORMATS.get(stream.read(4)):
                raise NotImplementedError(kind)
            stream.seek(0)
            for name, member, size in self._iter_members(path, stream):
                self.add_file(path / name, member, size, depth + 1)
        except _CodeLimitError:
            raise
        except _DataLimitError:
            problem = _("{name} unpacks to more than the limit of {size} GiB or {count} files")
            limits = {"size": MAX_UNPACKED_BYTES >> 30, "count": _MAX_MEMBERS}
            self.problems.append(problem.format(name=path.name, **limits))
        except NotImplementedError as kind:
            problem = _(
                "{name} is compressed with {kind}, which cannot be read; ask for a plain zip"
            )
            self.problems.append(problem.format(name=path.name, kind=kind))
        except RuntimeError:
            self.problems.append(_("{name} has a password", name=path.name))
        except (*ARCHIVE_ERRORS, ValueError):
            self.problems.append(_("{name} is corrupt", name=path.name))

    def _iter_members(
        self, path: PurePosixPath, stream: IO[bytes]
    ) -> Iterator[tuple[PurePosixPath, IO[bytes], int]]:
        """Yield the path, stream and size of each file in a zip, gzip or tar archive."""
        is_zip = stream.read(2) == b"PK"
        stream.seek(0)
        if is_zip:
            with zipfile.ZipFile(stream) as archive:
                for name, info in iter_zip_members(archive):
                    self._count_member(
                        info.file_size if ARCHIVE_SUFFIX.search(info.filename) else 0
                    )
                    if not (method := _get_unsupported_compression(info)):
                        with archive.open(info) as member:
                            yield name, member, info.file_size
                    elif name.suffix.lower() in CODE_SUFFIXES:
                        raise NotImplementedError(method)
        elif path.suffix == ".gz" and not path.stem.endswith(".tar"):
            if PurePosixPath(path.stem).suffix in CODE_SUFFIXES:
                yield PurePosixPath(path.stem), gzip.open(stream), 0  # type: ignore[misc]  # noqa: SIM115
        else:
            with tarfile.open(fileobj=stream) as tar:
                for entry in tar:
                    self._count_member(entry.size)
                    member_path = sanitize_member_path(entry.name)
                    if member_path and entry.isfile() and (file := tar.extractfile(entry)):
                        yield member_path, file, entry.size

    def _count_member(self, size: int) -> None:
        """Count an archive member of `size` bytes against the limits."""
        self._member_count += 1
        self._unpacked_bytes += size
        if self._unpacked_bytes > MAX_UNPACKED_BYTES or self._member_count > _MAX_MEMBERS:
            raise _DataLimitError


def _get_unsupported_compression(info: zipfile.ZipInfo) -> str:
    """Return the name of a member's compression method if Python cannot read it, else ``""``."""
    return {9: "Deflate64", 98: "PPMd", 99: "AES"}.get(info.compress_type, "")
