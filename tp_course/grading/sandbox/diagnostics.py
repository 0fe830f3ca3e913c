"""Explain why the sandbox is unavailable on this system, and how to enable it."""

import platform
import sys
from contextlib import suppress
from pathlib import Path

_TRUSTED_ALTERNATIVE = "Or pass --trusted to run submissions without a sandbox, if you trust them."


def explain_missing_bubblewrap() -> str:
    """Return the message for a system that has no ``bwrap``."""
    if sys.platform == "win32":
        cause = "Windows cannot sandbox submissions. Grade in WSL 2 (wsl --install), which can."
    elif sys.platform == "darwin":
        cause = (
            "macOS cannot sandbox submissions. Grade in a Linux virtual machine, such as Lima's."
        )
    else:
        cause = "bubblewrap is missing, so submissions cannot be sandboxed: install that package."
    return f"{cause}\n{_TRUSTED_ALTERNATIVE}"


def explain_bubblewrap_failure(reason: str, root: Path = Path("/")) -> str:
    """Return the cause and the fix for a ``bwrap`` that failed with the message `reason`."""

    def read_sysctl(name: str) -> str:
        with suppress(OSError):
            return (root / "proc/sys" / name).read_text().strip()
        return ""

    is_permission_error = any(
        word in reason for word in ("namespace", "ermission", "ermitted", "uid map")
    )
    if platform.release().endswith("-Microsoft"):
        fix = "WSL 1 has no user namespaces: run `wsl --set-version DISTRIBUTION 2`."
    elif not is_permission_error:
        fix = "Python does not start inside it: try a virtual environment of the system's Python."
    elif (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        fix = (
            "This container forbids user namespaces: start it with "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
        )
    elif read_sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
        fix = (
            "AppArmor forbids user namespaces, as on Ubuntu 24.04: run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` (until the next boot)."
        )
    elif read_sysctl("kernel/unprivileged_userns_clone") == "0":
        fix = "User namespaces are off: run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    elif read_sysctl("user/max_user_namespaces") == "0":
        fix = "User namespaces are off: run `sudo sysctl user.max_user_namespaces=10000`."
    else:
        fix = "This system forbids user namespaces: ask its administrator to allow them."
    return f"bubblewrap cannot sandbox submissions here ({reason}).\n{fix} {_TRUSTED_ALTERNATIVE}"
