"""Isolate workers with bubblewrap: no network, and no files except Python's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tp_common.datasets.builtin import list_downloaded_files
from tp_common.errors import UserError
from tp_common.exercise.rpc.process import (
    MAX_PROCESSES,
    WORKER_MODULE,
    Launcher,
    list_site_directories,
)
from tp_common.exercise.spec import Lab, Limits
from tp_common.exercise.worker import PACKAGES
from tp_course.grading.sandbox import diagnostics
from tp_course.grading.sandbox.worker_bundle import write_worker_bundle

_SYSTEM_PATHS = (
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/alternatives",
)
_BUNDLE_MOUNT, _TEMP_MOUNT, _MAX_TEMP_BYTES = "/kit", "/scratch", 2**26
_DATA_MOUNT = "/data"


class BubblewrapLauncher(Launcher):
    """Starts workers that see, of this project, only the bundle written to `bundle_directory`.

    `private_paths` stay hidden even if they are inside a mounted directory.
    """

    def __init__(self, lab: Lab, bundle_directory: Path, private_paths: list[Path]) -> None:
        if not (bwrap := shutil.which("bwrap")):
            raise UserError(diagnostics.explain_missing_bubblewrap())
        write_worker_bundle(lab, bundle_directory)
        python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
        python_paths = [
            python,
            *(Path(sys.base_prefix, lib).resolve() for lib in ("lib", sys.platlibdir)),
        ]
        mounted_paths = [
            path for path in (*map(Path, _SYSTEM_PATHS), *python_paths) if path.exists()
        ]
        mounted_paths += map(Path, list_site_directories())
        hidden_paths = [
            *private_paths,
            *(Path(site, name) for site in list_site_directories() for name in PACKAGES),
        ]

        options = [bwrap, "--unshare-all", "--die-with-parent", "--new-session"]
        options += ["--cap-drop", "ALL"]
        for path in dict.fromkeys(mounted_paths):
            options += ["--ro-bind", str(path), str(path)]
        for path in _find_exposed_paths(mounted_paths, hidden_paths):
            options += ["--tmpfs", str(path), "--remount-ro", str(path)]
        options += ["--ro-bind", str(bundle_directory), _BUNDLE_MOUNT]
        for path in list_downloaded_files():
            options += ["--ro-bind", str(path), f"{_DATA_MOUNT}/{path.name}"]
        usage = subprocess.run([bwrap, "--help"], capture_output=True, text=True)
        has_size_option = "--size" in usage.stdout + usage.stderr  # from version 0.7 on
        size_options = ["--size", str(_MAX_TEMP_BYTES)] if has_size_option else []
        # Process pools keep their semaphores in /dev/shm.
        options += ["--dev", "/dev", *size_options, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
        options += [*size_options, "--tmpfs", _TEMP_MOUNT, "--chdir", _TEMP_MOUNT]
        options += _build_proc_options(bwrap)
        self._python_command = [*options, "--remount-ro", "/", str(python), "-S", "-P"]
        self._verify_startup()

    def build_command(self) -> list[str]:
        return [*self._python_command, "-m", WORKER_MODULE]

    def get_resource_limits(self, limits: Limits) -> dict[str, int]:
        return {**super().get_resource_limits(limits), "RLIMIT_NPROC": MAX_PROCESSES}

    def build_environment(self, temp_directory: str) -> dict[str, str]:
        environment = super().build_environment(_TEMP_MOUNT)
        # With no /proc, a Python such as uv's cannot find its library through $ORIGIN.
        libraries = [
            environment.get("LD_LIBRARY_PATH"),
            str(Path(sys.base_prefix, "lib").resolve()),
        ]
        return environment | {
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
            "PYTHONPATH": os.pathsep.join([_BUNDLE_MOUNT, *list_site_directories()]),
            "TP_DATA_DIR": _DATA_MOUNT,
        }

    def _verify_startup(self) -> None:
        """Raise a `UserError` if no worker can start, which would give every student zero."""
        process = subprocess.run(
            [*self._python_command, "-c", f"import {WORKER_MODULE}.__main__"],
            env=self.build_environment(_TEMP_MOUNT),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if process.returncode:
            reason = process.stderr.strip().rpartition("\n")[2]
            raise UserError(diagnostics.explain_bubblewrap_failure(reason))


def _build_proc_options(bwrap: str) -> list[str]:
    """Return the options that mount a /proc, which TensorFlow needs, if the kernel allows it.

    It shows the sandbox's own processes only. Many containers forbid mounting one.
    """
    options = ["--proc", "/proc", "--remount-ro", "/proc"]
    probe = [bwrap, "--unshare-all", "--ro-bind", "/", "/", *options, "true"]
    return [] if subprocess.run(probe, capture_output=True).returncode else options


def _find_exposed_paths(mounted_paths: list[Path], hidden_paths: list[Path]) -> set[Path]:
    """Return each location in the sandbox at which one of `hidden_paths` would be visible."""
    return {
        path / hidden.resolve().relative_to(path.resolve())
        for path in mounted_paths
        for hidden in hidden_paths
        if hidden.is_dir() and hidden.resolve().is_relative_to(path.resolve())
    }
