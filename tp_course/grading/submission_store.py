"""Keep each version of each submission, so that it can be checked again without the class's zip."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tp_common.atomic_write import sanitize_filename, write_files
from tp_common.exercise.discovery import Files
from tp_course.grading.inputs.archives import REPORT_SUFFIXES

_HASH_LENGTH = 24
_INDEX_MEMBER = "index.json"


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
        """Return the PDF and Word files, under distinct names that every system accepts."""
        paths = sorted(path for path in self.files if path.suffix.lower() in REPORT_SUFFIXES)
        return {
            f"{number}-{sanitize_filename(path.stem)}{path.suffix.lower()}": self.files[path]
            for number, path in enumerate(paths, start=1)
        }


def compute_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HASH_LENGTH]


class SubmissionStore:
    """A directory with ``HASH.zip`` for each version, and its reports under ``HASH/``."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def contains(self, files_hash: str) -> bool:
        return (self._directory / f"{files_hash}.zip").is_file()

    def add(self, files_hash: str, submission: SubmissionFiles) -> None:
        """Store `submission`, unless this version is already stored."""
        if self.contains(files_hash):
            return
        index = {"paths": list(map(str, submission.files)), "problems": submission.problems}
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_INDEX_MEMBER, json.dumps(index | {"error": submission.error}))
            for number, data in enumerate(submission.files.values()):
                archive.writestr(str(number), data)
        files = {f"{files_hash}/{name}": data for name, data in submission.get_reports().items()}
        write_files(self._directory, files | {f"{files_hash}.zip": content.getvalue()})

    def load(self, files_hash: str) -> SubmissionFiles:
        with zipfile.ZipFile(self._directory / f"{files_hash}.zip") as archive:
            index = json.loads(archive.read(_INDEX_MEMBER))
            files = {
                PurePosixPath(path): archive.read(str(number))
                for number, path in enumerate(index["paths"])
            }
        return SubmissionFiles(files, index["problems"], index["error"])
