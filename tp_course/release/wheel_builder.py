"""Read the installed packages' files and requirements, and build a wheel."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from tp_common.atomic_write import write_files
from tp_common.exercise.rpc.process import PACKAGE_ROOT
from tp_common.exercise.worker import PACKAGES

MIN_PYTHON_VERSION = "3.13"
_DISTRIBUTION = "tp-labs"
_SUFFIXES = (".py", ".md", ".html", ".json", ".npz", ".po", ".txt", ".typed")
_WHEEL_METADATA = (
    "Wheel-Version: 1.0\nGenerator: tp-labs\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
)


def read_package_files() -> dict[str, bytes]:
    """Return the source and the data of the packages, by path."""
    paths = sorted(path for name in PACKAGES for path in (PACKAGE_ROOT / name).rglob("*"))
    return {
        path.relative_to(PACKAGE_ROOT).as_posix(): path.read_bytes()
        for path in paths
        if path.suffix in _SUFFIXES
    }


def read_requirements(excluded: Collection[str]) -> list[str]:
    """Return the project's requirements, except its extras and the distributions in `excluded`."""
    if (PACKAGE_ROOT / "pyproject.toml").exists():  # a checkout, which may not be installed
        lines = (PACKAGE_ROOT / "requirements.txt").read_text("utf-8").splitlines()
    else:
        lines = metadata.requires(_DISTRIBUTION) or []
    required = [line for line in lines if line[:1].isalpha() and "extra ==" not in line]
    return [line for line in required if re.split(r"[^\w-]", line)[0] not in excluded]


def build_wheel(files: dict[str, bytes], version: str, requires: list[str]) -> tuple[str, bytes]:
    """Return the name and the content of a wheel. Installing it replaces any other edition."""
    stem = f"tp_labs-{version}"
    fields = ["Metadata-Version: 2.1", f"Name: {_DISTRIBUTION}", f"Version: {version}"]
    fields.append(f"Requires-Python: >={MIN_PYTHON_VERSION}")
    fields += [f"Requires-Dist: {line}" for line in requires]
    dist_info = {"METADATA": "\n".join([*fields, ""]), "WHEEL": _WHEEL_METADATA}
    files = files | {f"{stem}.dist-info/{name}": text.encode() for name, text in dist_info.items()}
    with tempfile.TemporaryDirectory() as temp_directory:
        write_files(Path(temp_directory, "content"), files)
        command = [sys.executable, "-m", "wheel", "pack", "content"]
        subprocess.run(command, cwd=temp_directory, check=True, capture_output=True)
        (path,) = Path(temp_directory).glob("*.whl")
        return path.name, path.read_bytes()
