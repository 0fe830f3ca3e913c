"""Keep each version of each submission, so that it can be checked again without the class's zip."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tp_common.atomic_write import sanitize_filename, write_files
from tp_common.errors import UserError
from tp_common.exercise.discovery import Files
from tp_common.i18n import _
from tp_course.grading.inputs.archives import IMAGE_SUFFIXES, REPORT_SUFFIXES

_HASH_LENGTH = 24
_INDEX_MEMBER = "index.json"
_MAX_LINKED_IMAGES = 20
_READ_ERRORS = OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError


@dataclass(frozen=True)
class SubmissionFiles:
    """The files that were read, the problems met, and the error that prevented reading any."""

    files: Files
    problems: list[str]
    error: str = ""

    def compute_hashes(self) -> tuple[str, str]:
        """Return the hash of the paths and contents, and that of the contents alone, if any."""
        digests = {str(path): compute_hash(content) for path, content in self.files.items()}
        # The messages depend on the language, so they count only if there is nothing else.
        identity = sorted(digests.items()) or (self.problems, self.error)
        files_hash = compute_hash(ascii(identity).encode())
        content_hash = compute_hash("".join(sorted(digests.values())).encode())
        return files_hash, content_hash if digests else ""

    def get_reports(self) -> dict[str, bytes]:
        """Return the documents and the first images, under names that every system accepts."""
        paths = sorted(path for path in self.files if path.suffix.lower() in REPORT_SUFFIXES)
        images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
        paths = sorted({*paths} - {*images}) + images[:_MAX_LINKED_IMAGES]
        return {
            f"{number}-{sanitize_filename(path.stem)}{path.suffix.lower()}": self.files[path]
            for number, path in enumerate(paths, start=1)
        }


def compute_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HASH_LENGTH]


class SubmissionStore:
    """A directory with ``HASH.zip`` for each version, and its reports under ``HASH/``.

    `backup_directory` has a second copy of each zip.
    """

    def __init__(self, directory: Path, backup_directory: Path) -> None:
        self._directory, self._backup_directory = directory, backup_directory

    def add(self, files_hash: str, submission: SubmissionFiles) -> None:
        """Store `submission`, unless this version is already stored and intact."""
        reports = {f"{files_hash}/{name}": data for name, data in submission.get_reports().items()}
        write_files(self._directory, reports, replace=False)
        if zipfile.is_zipfile(self._directory / f"{files_hash}.zip"):
            return
        index = {"paths": list(map(str, submission.files)), "problems": submission.problems}
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_INDEX_MEMBER, json.dumps(index | {"error": submission.error}))
            for number, data in enumerate(submission.files.values()):
                archive.writestr(str(number), data)
        write_files(self._directory, {f"{files_hash}.zip": content.getvalue()})

    def verify_and_back_up(self, files_hash: str) -> None:
        """Raise a `UserError` if a version is missing or truncated. Otherwise ensure its backup."""
        name = f"{files_hash}.zip"
        if not zipfile.is_zipfile(self._directory / name):
            raise self._build_error(name)
        if not zipfile.is_zipfile(self._backup_directory / name):
            write_files(self._backup_directory, {name: (self._directory / name).read_bytes()})

    def load(self, files_hash: str) -> SubmissionFiles:
        try:
            with zipfile.ZipFile(self._directory / f"{files_hash}.zip") as archive:
                index = json.loads(archive.read(_INDEX_MEMBER))
                paths = map(PurePosixPath, index["paths"])
                files = {path: archive.read(str(number)) for number, path in enumerate(paths)}
        except _READ_ERRORS:
            raise self._build_error(f"{files_hash}.zip") from None
        return SubmissionFiles(files, index["problems"], index["error"])

    def _build_error(self, name: str) -> UserError:
        message = _("{file} is missing or damaged. Copy its backup, {backup}, to it.")
        if not (self._backup_directory / name).exists():
            message = _("{file} is missing or damaged. Delete it, and give that submission again.")
        return UserError(
            message.format(file=self._directory / name, backup=self._backup_directory / name)
        )
