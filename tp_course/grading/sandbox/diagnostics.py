"""Explain why the sandbox is unavailable on this system, and how to enable it."""

import platform
import sys
from contextlib import suppress
from pathlib import Path

from tp_common.i18n import N_, _

_TRUSTED_ALTERNATIVE = N_(
    "Or pass --trusted to run submissions without a sandbox, if you trust them."
)


def explain_missing_bubblewrap() -> str:
    """Return the message for a system that has no ``bwrap``."""
    if sys.platform == "win32":
        cause = _("Windows cannot sandbox submissions. Grade in WSL 2 (wsl --install), which can.")
    elif sys.platform == "darwin":
        cause = _(
            "macOS cannot sandbox submissions. Grade in a Linux virtual machine, such as Lima's."
        )
    else:
        cause = _(
            "bubblewrap is missing, so submissions cannot be sandboxed: install that package."
        )
    return f"{cause}\n{_(_TRUSTED_ALTERNATIVE)}"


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
        fix = _("WSL 1 has no user namespaces: run `wsl --set-version DISTRIBUTION 2`.")
    elif not is_permission_error:
        fix = _(
            "Python does not start inside it: try a virtual environment of the system's Python."
        )
    elif (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        fix = _(
            "This container forbids user namespaces: start it with "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
        )
    elif read_sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
        fix = _(
            "AppArmor forbids user namespaces, as on Ubuntu 24.04: run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` (until the next boot)."
        )
    elif read_sysctl("kernel/unprivileged_userns_clone") == "0":
        fix = _("User namespaces are off: run `sudo sysctl kernel.unprivileged_userns_clone=1`.")
    elif read_sysctl("user/max_user_namespaces") == "0":
        fix = _("User namespaces are off: run `sudo sysctl user.max_user_namespaces=10000`.")
    else:
        fix = _("This system forbids user namespaces: ask its administrator to allow them.")
    cause = _("bubblewrap cannot sandbox submissions here ({reason}).", reason=reason)
    return f"{cause}\n{fix} {_(_TRUSTED_ALTERNATIVE)}"
