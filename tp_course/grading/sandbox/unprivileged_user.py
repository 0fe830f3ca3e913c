"""Isolate workers as an unprivileged user, for a root without user namespaces (Gradescope).

File permissions are then the only isolation, so they are verified before grading starts.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from tp_common.errors import UserError
from tp_common.exercise.rpc.process import (
    MAX_PROCESSES,
    PACKAGE_ROOT,
    WORKER_MODULE,
    Launcher,
    list_site_directories,
)
from tp_common.exercise.spec import Lab, Limits
from tp_common.i18n import _
from tp_course.grading.sandbox.worker_bundle import write_worker_bundle

_ACCESS_PROBE = """import os, sys, {worker}.__main__
print(*(path for path in sys.argv[1:] if os.access(path, os.R_OK) or os.access(path, os.W_OK)),
      sep="\\n")"""


class UnprivilegedUserLauncher(Launcher):
    """Starts workers as `user`, who must have no access to the solutions or to `private_paths`."""

    def __init__(
        self, lab: Lab, bundle_directory: Path, private_paths: list[Path], user: str
    ) -> None:
        if sys.platform == "win32" or os.geteuid():
            raise UserError(_("--as-user needs to be run as root, on Linux or macOS."))
        import pwd

        try:
            account = pwd.getpwnam(user)
        except KeyError:
            raise UserError(_("--as-user: there is no user named {user}.", user=user)) from None
        self._bundle_directory, self._uid, self._gid = (
            bundle_directory,
            account.pw_uid,
            account.pw_gid,
        )
        write_worker_bundle(lab, bundle_directory)
        for path in (bundle_directory, *bundle_directory.rglob("*")):
            path.chmod(0o755)
        self._verify_isolation(user, [*(PACKAGE_ROOT / lab.package).rglob("*.py"), *private_paths])

    def get_resource_limits(self, limits: Limits) -> dict[str, int]:
        return {**super().get_resource_limits(limits), "RLIMIT_NPROC": MAX_PROCESSES}

    def build_environment(self, temp_directory: str) -> dict[str, str]:
        return super().build_environment(temp_directory) | {
            "PYTHONPATH": os.pathsep.join([str(self._bundle_directory), *list_site_directories()])
        }

    def prepare_process(self, temp_directory: str) -> dict[str, Any]:
        shutil.chown(temp_directory, self._uid, self._gid)
        return self._get_credentials()

    def _get_credentials(self) -> dict[str, Any]:
        """Return the arguments of `subprocess.Popen` that switch to the user."""
        return {"user": self._uid, "group": self._gid, "extra_groups": []}

    def _verify_isolation(self, user: str, private_paths: list[Path]) -> None:
        """Raise a `UserError` if `user` cannot start a worker, or can access a private path."""
        command = [sys.executable, "-P", "-c", _ACCESS_PROBE.format(worker=WORKER_MODULE)]
        try:
            accessible_path = subprocess.run(
                [*command, *(str(path.resolve()) for path in private_paths)],
                env=self.build_environment(str(self._bundle_directory)),
                cwd=self._bundle_directory,
                capture_output=True,
                text=True,
                check=True,
                **self._get_credentials(),
            ).stdout.partition("\n")[0]
        except (OSError, subprocess.CalledProcessError):
            raise UserError(
                _("{} cannot run {}. Install Python where all may read.").format(
                    user, sys.executable
                )
            ) from None
        if accessible_path:
            raise UserError(
                _("{} can reach {}.\nClose it, as with `chmod 700` on a directory above.").format(
                    user, accessible_path
                )
            )
