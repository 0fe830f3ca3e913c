"""The files of a grading, which are all named after ``--out``."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tp_common.atomic_write import check_writable, create_unique_directory, write_files
from tp_common.errors import UserError
from tp_common.i18n import _


class OutputPaths:
    """Each attribute except `directory` is the name of a file or directory inside it."""

    def __init__(self, output_path: Path) -> None:
        self.directory, self.csv = output_path.parent, output_path.name
        self._stem = stem = output_path.stem
        self.gradebook, self.scheme = f"{stem}_records.json", f"{stem}_scheme.toml"
        self.workbook, self.teacher_csv = f"{stem}_teacher.xlsx", f"{stem}_teacher.csv"
        self.xlsx, self.page = f"{stem}_marks.xlsx", f"{stem}_class.html"
        self.feedback, self.submissions = f"{stem}_feedback", f"{stem}_submissions"
        self.worksheet, self.feedback_zip = f"{stem}_moodle.csv", f"{stem}_moodle.zip"
        self.comments, self.backup = f"{stem}_moodle_comments.csv", f"{stem}_backup"
        self.gradebook_backup = f"{self.backup}/{self.gradebook}"
        self._file_names = [self.csv, self.gradebook, self.scheme, self.workbook, self.xlsx]
        self._file_names += [self.page, self.worksheet, self.feedback_zip, self.comments]

    def is_output_path(self, path: Path) -> bool:
        """Return whether `path` is a top-level output or a backup directory."""
        names = *self._file_names, self.teacher_csv, self.feedback, self.submissions, self.backup
        is_backup = re.fullmatch(rf"{re.escape(self._stem)}_previous(-\d+)?", path.name)
        is_output = path.name in names or bool(is_backup)
        return is_output and path.parent.resolve() == self.directory.resolve()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other run uses these files, and exclude others within the block."""
        check_writable(self.directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.directory / f".{self._stem}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print(_("Waiting for another run on this gradebook."), flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def check_writable(self) -> None:
        """Raise a `UserError` if an output is unwritable, or was not written by a grading."""
        csv_path = self.directory / self.csv
        paths = [self.directory / name for name in self._file_names]
        conflicting_paths = []
        if csv_path.exists():
            is_gradebook_csv = csv_path.is_file() and b"_reason" in csv_path.read_bytes()[:2000]
            conflicting_paths = [] if is_gradebook_csv else [csv_path]
        elif not (self.directory / self.gradebook).exists():
            conflicting_paths = list(filter(Path.exists, paths))
        if conflicting_paths:
            raise UserError(
                _("{} is not from an earlier grading. Choose another --out.").format(
                    *conflicting_paths
                )
            )
        check_writable(self.directory, [*paths, *(self.directory / self.feedback).glob("*.txt")])

    def find_gradebook_backup(self) -> Path | None:
        """Return the most recent copy of the gradebook, if there is one."""
        directories = (p for p in self.directory.iterdir() if self.is_output_path(p) and p.is_dir())
        copies = filter(Path.is_file, (directory / self.gradebook for directory in directories))
        return max(
            copies, key=lambda p: (p.parent.name == self.backup, p.stat().st_mtime), default=None
        )

    def get_modified_time(self, name: str) -> float:
        return (self.directory / name).stat().st_mtime if (self.directory / name).exists() else 0.0

    def read_previous(self, name: str) -> bytes | None:
        """Return the current content of the output `name`, or None if it does not exist."""
        path = self.directory / name
        return path.read_bytes() if path.is_file() else None

    def write_with_backup(self, files: dict[str, bytes]) -> None:
        """Write the files that change, in order, after copying them to a backup directory."""
        previous = {name: self.read_previous(name) for name in files}
        changed = {name: content for name, content in files.items() if content != previous[name]}
        previous[self.gradebook_backup] = None  # it is a copy already
        if replaced := {name: content for name in changed if (content := previous[name])}:
            backup_directory = create_unique_directory(self.directory, f"{self._stem}_previous")
            write_files(backup_directory, replaced)
            print(_("The earlier grades are kept in {directory}", directory=backup_directory))
        write_files(self.directory, changed)
