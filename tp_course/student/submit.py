"""The ``submit`` command: check the saved files as the grader will, and zip them."""

import ast
import io
import zipfile
from pathlib import Path, PurePosixPath

from tp_common.atomic_write import write_files
from tp_common.exercise.discovery import Files, find_candidate_answers, is_ignored_name
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab
from tp_common.i18n import _
from tp_course import lesson
from tp_course.grading.inputs.written_answers import extract_written_answers
from tp_course.student.answers import find_saved_answers

_DOCUMENT_SUFFIXES = (".md", ".txt", ".pdf", ".docx", ".odt")
_OLDEST_GRADER_VERSION = (3, 13)


def submit_answer(lab: Lab, directory: Path) -> None:
    """Report on the files to hand in, and write them to a zip in `directory`."""
    files = _collect_files(lab, directory)
    sources = find_candidate_answers(lab, files, [])
    print(check_best_answer(lab, sources).format_report(has_next_step=False), end="\n\n")
    for source in filter(_needs_newer_python, sources):
        print(_("{file} uses syntax that the grader's Python may lack.", file=source.name))
    answers = extract_written_answers(lab, sources, files)
    if blank_numbers := [number for number in lesson.get_questions(lab) if number not in answers]:
        print(_("Blank written answers: {numbers}.", numbers=", ".join(blank_numbers)))
    else:
        print(_("Every question has a written answer."))

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(str(path), data)
    name = f"{lab.stem}_submission.zip"
    write_files(directory, {name: content.getvalue()})
    print(_("Hand in {zip}. It holds: {files}.", zip=name, files=", ".join(map(str, files))))


def _collect_files(lab: Lab, directory: Path) -> Files:
    """Return the lesson's script and notebook, other answers, their dependencies, and documents."""
    sources = find_saved_answers(lab, directory)
    names = {name for source in sources for name in (source.path, *source.files)}
    names |= {f"{lab.stem}.py", f"{lab.stem}.ipynb"}
    names |= {
        path.name for path in directory.iterdir() if path.suffix.lower() in _DOCUMENT_SUFFIXES
    }
    names -= {f"{lab.stem}_handout.md", "lesson.html"}
    return {
        PurePosixPath(name): (directory / name).read_bytes()
        for name in sorted(names)
        if (directory / name).is_file() and not is_ignored_name(name)
    }


def _needs_newer_python(source: Source) -> bool:
    """Return whether a cell of `source` parses here, but not in the oldest supported Python."""

    def can_parse(text: str, version: tuple[int, int] | None) -> bool:
        try:
            ast.parse(text, feature_version=version)
        except SyntaxError:
            return False
        return True

    return any(
        can_parse(text, None) and not can_parse(text, _OLDEST_GRADER_VERSION)
        for text in source.cells.values()
    )
