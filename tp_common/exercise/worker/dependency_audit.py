"""Detect dependencies that a grader may lack: external files and extra libraries."""

import ast
import os
import sys
from pathlib import Path
from typing import Any

from tp_common.exercise.worker import PACKAGES
from tp_common.exercise.worker.loader.effects import find_imported_modules
from tp_common.exercise.worker.tracebacks import is_library_file

_INSTALLED_LIBRARIES = {
    "numpy",
    "scipy",
    "sklearn",
    "matplotlib",
    "numba",
    "tqdm",
    "IPython",
    "keras",
    "tensorflow",
    *PACKAGES,
}
_SYSTEM_DIRECTORIES = ("/dev", "/proc", "/sys", "/etc", "/usr", "/lib")


class FileAccessAudit:
    """Records the files opened outside Python's directories and the working directory."""

    def __init__(self, *directories: str) -> None:
        allowed = [
            *sys.path,
            sys.prefix,
            sys.base_prefix,
            str(Path.cwd()),
            *_SYSTEM_DIRECTORIES,
            *directories,
        ]
        self._allowed_prefixes = tuple(
            os.path.realpath(directory) + os.sep for directory in allowed if directory
        )
        self.external_files: set[str] = set()
        self._module_prefixes: tuple[str, ...] = ()
        sys.addaudithook(self._handle_audit_event)

    def allow_modules_in(self, directory: str) -> None:
        """Do not record the Python modules under `directory`."""
        self._module_prefixes += (os.path.realpath(directory) + os.sep,)

    def _handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Record the path of an ``open`` event, if it is an external file."""
        if event == "open" and isinstance(arguments[0], str | Path):
            path = os.path.realpath(arguments[0])
            is_own_module = path.endswith((".py", ".pyc")) and path.startswith(
                self._module_prefixes
            )
            if (
                not (is_own_module or path.startswith(self._allowed_prefixes))
                and Path(path).is_file()
            ):
                self.external_files.add(path)


def find_extra_libraries(nodes: list[ast.AST]) -> set[str]:
    """Return the libraries that `nodes` have imported and that the labs do not install."""
    names = find_imported_modules(nodes)
    packages = (
        {name.partition(".")[0] for name in names} - _INSTALLED_LIBRARIES - sys.stdlib_module_names
    )
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in packages}
    return {name for name, file in files.items() if file and is_library_file(file)}
