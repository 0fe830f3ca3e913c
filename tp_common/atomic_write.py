"""Write a set of files so that a failure or a concurrent run never leaves a partial set."""

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from tp_common.errors import UserError
from tp_common.i18n import _
from tp_common.interrupts import defer_sigint


@contextmanager
def _wrap_write_errors(directory: Path) -> Iterator[None]:
    """Convert an `OSError` into a `UserError` that names `directory`."""
    try:
        yield
    except OSError as error:
        raise UserError(
            _("cannot write to {}: {}. Free some space, or choose another directory.").format(
                directory, error.strerror
            )
        ) from error


@contextmanager
def _create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory. On Windows, `tempfile` retries forever without permission."""
    directory = parent / f".writing-{secrets.token_hex(8)}"
    directory.mkdir()
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def check_writable(directory: Path, files: Iterable[Path] = ()) -> None:
    """Raise a `UserError` if `directory`, or any of `files` that exists, is not writable."""
    with _wrap_write_errors(directory):
        existing_ancestor = next(
            p for p in (directory, *directory.absolute().parents) if p.exists()
        )
        with _create_staging_directory(existing_ancestor):
            pass
    for file in filter(Path.is_file, files):
        try:
            file.open("r+b").close()
        except OSError as error:
            raise UserError(
                _("cannot replace {}: {}. Close it if it is open in a program.").format(
                    file, error.strerror
                )
            ) from error


def _create_lock() -> AbstractContextManager[object]:
    """Return the per-user file lock. It covers only a few renames, so all directories share it."""
    from filelock import FileLock

    user_hash = hashlib.sha256(os.fsencode(Path("~").expanduser())).hexdigest()
    return FileLock(Path(tempfile.gettempdir(), f"tp-labs-{user_hash[:20]}.lock"))


def write_files(directory: Path, files: Mapping[str, bytes], replace: bool = True) -> list[str]:
    """Write `files`, keyed by their paths relative to `directory`, and return the names written.

    All files are first written under temporary names, then renamed under a lock. If one rename
    fails, the others are rolled back. With ``replace=False``, existing files are kept.
    """
    with _wrap_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with _create_staging_directory(directory) as staging:
            staged = {name: staging / str(i) for i, name in enumerate(files)}
            for name, content in files.items():
                if (directory / name).is_dir():
                    raise UserError(
                        _("{} is a directory. Move it or choose another directory.").format(
                            directory / name
                        )
                    )
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                staged[name].write_bytes(content)
            with _create_lock(), defer_sigint():
                names = [name for name in files if replace or not os.path.lexists(directory / name)]
                _commit_staged_files({directory / name: staged[name] for name in names})
    return names


def write_new_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` into `directory`, or raise a `UserError` if any of them exists."""
    if existing := next((name for name in files if os.path.lexists(directory / name)), None):
        raise UserError(
            _("{} exists already. Choose a new directory.").format(directory / existing)
        )
    write_files(directory, files, replace=False)


def _commit_staged_files(staged: dict[Path, Path]) -> None:
    """Move each staged file to its destination, in order. If one fails, roll back the others.

    Each destination is replaced by a single rename, so it exists even if the process is killed.
    """
    with ExitStack() as rollback:
        for destination, staged_file in staged.items():
            backup = staged_file.with_suffix(".old")
            if os.path.lexists(destination):
                shutil.copy2(destination, backup, follow_symlinks=False)
            staged_file.replace(destination)
            if os.path.lexists(backup):
                rollback.callback(backup.replace, destination)
            else:
                rollback.callback(destination.unlink)
        rollback.pop_all()


def sanitize_filename(text: str) -> str:
    """Return `text` as a short file name that every system accepts."""
    return re.sub(r"[^\w. -]", "_", text)[:60].strip(". ") or "_"


def create_unique_directory(parent: Path, name: str) -> Path:
    """Create and return ``parent/name``, or ``name-2``, ``name-3`` and so on if it exists."""
    directory, attempt = parent / name, 1
    with _wrap_write_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                directory.mkdir()
            except FileExistsError:
                attempt += 1
                directory = parent / f"{name}-{attempt}"
            else:
                return directory
