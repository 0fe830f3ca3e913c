"""The ``start`` command: write the student's file, its test file and the handout."""

from pathlib import Path

from tp_common.atomic_write import write_files
from tp_common.exercise.spec import Lab
from tp_common.i18n import _, get_language
from tp_course import lesson
from tp_course.lesson_page import render_page

_TEST_FILE = '''"""{advice}"""

from {package}.exercise import LAB  # noqa: F401

pytest_plugins = ["tp_common.exercise.pytest_plugin"]
TP_LANG = "{language}"


def test_task(check_task, task):
    check_task(task)
'''
_PYTEST_CONFIGURATION = """[pytest]
testpaths = test_{stem}.py
addopts = -p tp_common.exercise.pytest_plugin --import-mode=importlib
"""


def build_exercise_files(lab: Lab, with_script: bool, with_notebook: bool) -> dict[str, bytes]:
    """Return the files of an exercise directory by name. The test file records the language."""
    message = _(
        "Run `pytest` in this directory to check your answer. There is nothing to edit here."
    )
    files = {f"{lab.stem}.py": lesson.render_script(lab)} if with_script else {}
    files |= {f"{lab.stem}.ipynb": lesson.render_notebook(lab)} if with_notebook else {}
    files[f"test_{lab.stem}.py"] = _TEST_FILE.format(
        advice=message, package=lab.package, language=get_language()
    )
    files["pytest.ini"] = _PYTEST_CONFIGURATION.format(stem=lab.stem)
    files[f"{lab.stem}_handout.md"] = lesson.render_handout(lab)
    files["lesson.html"] = render_page(lab)
    return {name: text.encode() for name, text in files.items()}


def start_exercise(lab: Lab, directory: Path, with_notebook: bool) -> None:
    """Write the exercise files that `directory` lacks. Existing files are never modified."""
    files = build_exercise_files(lab, not with_notebook, with_notebook)
    written = write_files(directory, files, replace=False)
    for name in files:
        print((_("Wrote {}") if name in written else _("Kept your {}")).format(directory / name))
    message = _(
        "Next: read lesson.html, fill in the first stub of {file}, and run pytest in {directory}."
    )
    print(message.format(file=next(iter(files)), directory=directory))
