"""The ``release`` command: build the student edition from the installed packages.

A file is included only if its package's ``student_files.txt`` lists it. Each answer key is replaced
by its values on the student's cases, and the catalog keeps only the messages in use.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path, PurePosixPath

from tp_common import __version__
from tp_common.atomic_write import write_new_files
from tp_common.exercise.checks import stored_key
from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import LAB_PACKAGES
from tp_common.i18n import _
from tp_course import lesson
from tp_course.release.message_catalog import CATALOG_PATH, extract_messages, filter_catalog
from tp_course.release.wheel_builder import build_wheel, read_package_files, read_requirements
from tp_course.start import build_exercise_files

# The student edition imports none of these.
_EXCLUDED_REQUIREMENTS = ("joblib", "openpyxl", "scipy", "wheel")
_INSTALL_COMMANDS = """```sh
python3 -m venv .venv
. .venv/bin/activate
pip install {wheel}
cd lab
pytest
```"""
_KEY_MODULE = '''"""The answer key: its values on the student's cases."""

from tp_common.exercise.checks.stored_key import load_keys

KEYS, LARGE_CASES, REFERENCE_FUNCTIONS = load_keys(__file__)
'''


def build_edition_files() -> dict[str, bytes]:
    """Return the student edition of the packages, by path."""
    all_files = read_package_files()
    files = {
        name: content for name, content in all_files.items() if _is_for_students(name, all_files)
    }
    key_files = {name: content for name, content in all_files.items() if "/exercise/key/" in name}
    messages = extract_messages(files | key_files)
    for package in LAB_PACKAGES:
        messages |= extract_lesson_messages(import_module(f"{package}.exercise").LAB)
        key = import_module(f"{package}.exercise.key")
        files[f"{package}/exercise/key/__init__.py"] = _KEY_MODULE.encode()
        files[f"{package}/exercise/key/{stored_key.STORED_KEY_FILENAME}"] = (
            stored_key.serialize_keys(key)
        )
    return files | {CATALOG_PATH: filter_catalog(all_files[CATALOG_PATH], messages)}


def _is_for_students(name: str, all_files: dict[str, bytes]) -> bool:
    """Return whether the file `name` matches a line of its package's ``student_files.txt``."""
    package, _slash, relative_path = name.partition("/")
    lines = all_files[f"{package}/student_files.txt"].decode().splitlines()
    depth = len(PurePosixPath(relative_path).parts)
    patterns = [line for line in lines if len(PurePosixPath(line).parts) == depth]
    return any(fnmatchcase(relative_path, pattern) for pattern in patterns)


def extract_lesson_messages(lab: Lab) -> set[str]:
    """Return the paragraphs, comments and docstrings of a lesson that need a translation."""
    messages: set[str] = set()
    list(lesson.iter_cells(lab, lambda text: messages.add(text) or text))  # type: ignore[func-returns-value]
    return messages


def write_release(lab: Lab, directory: Path) -> None:
    """Write the student wheel, the exercise in ``directory/lab``, and installation instructions."""
    requires = read_requirements(excluded=_EXCLUDED_REQUIREMENTS)
    # Not a local version such as 1.0+student: Moodle and browsers mangle a + in a file's name.
    name, content = build_wheel(build_edition_files(), f"{__version__}.dev0", requires)
    instructions = _(
        "With Python 3.13 or later, in this directory:\n\n{commands}\n\n"
        "On Windows, write `py` for `python3`, and `.venv\\Scripts\\activate` as the second line."
        "\n\n"
        "Then work in either {stem}.py or {stem}.ipynb, and hand that file in. The notebook needs "
        "Jupyter (`pip install notebook`) or an editor that opens notebooks.\n\n"
        "On Colab, open {stem}.ipynb and run its first cell. It asks for the .whl file."
    )
    commands = _INSTALL_COMMANDS.format(wheel=name)
    readme = (
        f"# {lesson.get_title(lab)}\n\n{instructions.format(commands=commands, stem=lab.stem)}\n"
    )
    files = {name: content, "README.md": readme.encode()}
    files |= {f"lab/{path}": text for path, text in build_exercise_files(lab, True, True).items()}
    write_new_files(directory, files)
    print(_("Wrote the student edition. Hand out all of {directory}.", directory=directory))
