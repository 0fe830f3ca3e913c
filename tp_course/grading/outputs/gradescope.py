"""Write a Gradescope autograder, and the results file that it produces."""

import io
import json
import zipfile
from pathlib import Path

from tp_common.atomic_write import write_new_files
from tp_common.exercise.spec import Lab, Status
from tp_common.i18n import _, get_language
from tp_course.grading.marks import Grade
from tp_course.grading.scheme import parse_scheme, read_scheme_text
from tp_course.release.wheel_builder import read_package_files, read_requirements

_SETUP_SCRIPT = """#!/usr/bin/env bash
# Runs once, when Gradescope builds the image. uv installs the pinned Python version.
set -euo pipefail
python3 -m pip install --quiet --target /opt/uv uv
UV_PYTHON_INSTALL_DIR=/opt/python /opt/uv/bin/uv venv --python 3.14 /opt/tp-labs
/opt/uv/bin/uv pip install --python /opt/tp-labs --compile-bytecode \\
    -r /autograder/source/requirements.txt
chmod -R a+rX /opt/tp-labs
[ ! -d /opt/python ] || chmod -R a+rX /opt/python
"""
_RUN_SCRIPT = """#!/usr/bin/env bash
# Starts as root. The submission runs as `nobody`, who can enter nothing under /autograder.
set -euo pipefail
chmod 700 /autograder
cd /autograder/source
/opt/tp-labs/bin/python -m {package}.exercise grade /autograder/submission \\
    --as-user nobody --jobs 1 --memory {memory_mb} --lang {language} --scheme scheme.toml \\
    --out /autograder/grading/grades.csv --gradescope /autograder/results/results.json
"""


def write_autograder(lab: Lab, directory: Path, scheme_path: Path | None, memory_mb: int) -> None:
    """Write the autograder's files, and the zip of them. It holds the solutions."""
    parse_scheme(lab, read_scheme_text(scheme_path) if scheme_path else "", scheme_path)
    requirement_lines = read_requirements(excluded=())
    scripts = {
        "setup.sh": _SETUP_SCRIPT,
        "run_autograder": _RUN_SCRIPT.format(
            package=lab.package, language=get_language(), memory_mb=memory_mb
        ),
    }
    files = {name: text.encode() for name, text in scripts.items()}
    files["requirements.txt"] = "\n".join([*requirement_lines, ""]).encode()
    files["scheme.toml"] = scheme_path.read_bytes() if scheme_path else b"total = 20\n"
    files |= read_package_files()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    write_new_files(directory, files | {"autograder.zip": buffer.getvalue()})
    for name in scripts:
        Path(directory, name).chmod(0o755)
    print(
        _("Upload {zip} to Gradescope. It holds the solutions.", zip=directory / "autograder.zip")
    )


def render_results(lab: Lab, grade: Grade) -> bytes:
    """Return results.json, in the points of the scheme: Gradescope does not rescale them."""
    record, scheme = grade.record, grade.scheme
    tests = []
    for task in lab.tasks:
        status = record.statuses[task.name]
        max_points = scheme.compute_task_points(task.name, Status.PASSED) * (not task.bonus_of)
        points = scheme.compute_task_points(task.name, status)
        tests.append(
            {
                "name": task.name,
                "score": round(points, 4),
                "max_score": round(max_points, 4),
                "status": "passed" if status is Status.PASSED else "failed",
                "output": record.details[task.name] or record.reasons[task.name],
                "output_format": "text",
            }
        )
    report = {"score": grade.mark, "output": record.feedback, "output_format": "text"}
    return json.dumps(report | {"tests": tests}, indent=2).encode()
