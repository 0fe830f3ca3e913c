"""Extract a student's answers to the written questions, in either language.

A lesson encloses each answer between two markers (see `lesson.py`). Elsewhere, an answer starts at
a heading such as "Answer 2.". Lessons of version 0.2 have no markers: ``lesson_0_2.json`` holds
their questions and the start of their other paragraphs, which end an answer.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from tp_common.encoding import decode_text
from tp_common.exercise.discovery import CODE_SUFFIXES, Files, exclude_project_files
from tp_common.exercise.source import Source, read_source
from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import LAB_PACKAGES
from tp_course.lesson import ANSWER_END_PATTERN, ANSWER_START_PATTERN

_HEADING = re.compile(
    r"[ \t#>*_]*(?:Answer|R[ée]ponse|Question|Q)\s*(\d+)\b[ \t*_]*[.:)]?[ \t*_]*", re.I
)
_QUESTION = re.compile(r"> \*\*Question (\d+)\.")
_PARAGRAPH_PREFIX_LENGTH = 40
_CODE_LINE = "\0"  # stands for code among the lines of prose


def extract_written_answers(lab: Lab, sources: list[Source], files: Files) -> dict[str, str]:
    """Return the written answers by question number. The first non-empty one of each counts.

    `sources` are searched in order, and then the other `files` of the submission.
    """
    answers: dict[str, str] = {}
    for passages in _iter_documents(lab, sources, files):
        lines = [line for passage in passages for line in passage.splitlines() or [_CODE_LINE]]
        marked_answers, other_lines = _split_marked_answers(lab, lines)
        for number, answer_lines in (*marked_answers, *_find_unmarked_answers(lab, other_lines)):
            if text := "\n".join(answer_lines).strip():
                answers.setdefault(number, text)
    return answers


def _belongs_to_other_lab(lab: Lab, path: PurePosixPath, content: bytes) -> bool:
    """Return whether a file's path, or else its content, names only another lab."""
    stems = {package.removeprefix("tp_") for package in LAB_PACKAGES}
    named = {stem for stem in stems if stem in str(path).lower()}
    named = named or {stem for stem in stems if f"tp_{stem}".encode() in content}
    return bool(named) and lab.stem not in named


def _iter_documents(lab: Lab, sources: list[Source], files: Files) -> Iterator[tuple[str, ...]]:
    """Yield the prose passages of each source, script, notebook and text file of `lab`."""
    yield from (source.prose for source in sources)
    source_paths = {source.path for source in sources}
    for path, content in exclude_project_files(files).items():
        if str(path) in source_paths or _belongs_to_other_lab(lab, path, content):
            continue
        with suppress(ValueError):
            if any(suffix.lower() in CODE_SUFFIXES for suffix in path.suffixes):
                yield read_source(str(path), content).prose
            elif path.suffix.lower() in (".md", ".txt"):
                yield (decode_text(content),)


def _split_marked_answers(
    lab: Lab, lines: list[str]
) -> tuple[list[tuple[str, list[str]]], list[str]]:
    """Return the (number, lines) of each answer between markers, and all the other lines.

    If an end marker was deleted, its answer ends at the next line of code.
    """
    starts = [index for index, line in enumerate(lines) if ANSWER_START_PATTERN.match(line)]
    answers = []
    other_lines = lines[: starts[0]] if starts else lines
    for start, next_start in zip(starts, [*starts[1:], len(lines)], strict=False):
        marker = ANSWER_START_PATTERN.match(lines[start])
        assert marker
        section = [lines[start][marker.end() :], *lines[start + 1 : next_start], _CODE_LINE]
        ends = (index for index, line in enumerate(section) if ANSWER_END_PATTERN.search(line))
        end = next(ends, section.index(_CODE_LINE))
        text_before_end_marker = ANSWER_END_PATTERN.split(section[end])[0]
        if marker["lab"] == lab.stem:
            prose = (
                line for line in (*section[:end], text_before_end_marker) if line != _CODE_LINE
            )
            number = marker["number"]
            answers.append((number, [_remove_heading(line, number) for line in prose]))
        other_lines += [_CODE_LINE, *section[end + 1 :]]
    return answers, other_lines


def _remove_heading(line: str, number: str) -> str:
    heading = _HEADING.match(line)
    return (line[heading.end() :] if heading and heading[1] == number else line).rstrip()


@cache
def _load_version_0_2_paragraphs(stem: str) -> list[str]:
    return json.loads(Path(__file__).with_name("lesson_0_2.json").read_bytes()).get(stem, [])


def _find_unmarked_answers(lab: Lab, lines: list[str]) -> list[tuple[str, list[str]]]:
    """Return the (number, lines) of the text under each heading or question.

    An answer ends at the next heading or question, at code, at an end marker, or at a paragraph of
    a version 0.2 lesson.
    """
    paragraphs = _load_version_0_2_paragraphs(lab.stem)
    terminators = (_CODE_LINE, *(text[:_PARAGRAPH_PREFIX_LENGTH] for text in paragraphs))
    question_text = " ".join(filter(_QUESTION.match, paragraphs))
    answers: list[tuple[str, list[str]]] = []
    number = ""  # of the answer being read
    is_in_question = False
    for line in lines:
        is_in_question = is_in_question and _continues_question(line.strip(), question_text)
        heading, question = _HEADING.match(line), _QUESTION.match(line)
        if heading and heading[1] != number and not question:
            number = heading[1]
            answers.append((number, [_remove_heading(line, number)]))
        elif question:
            number, is_in_question = question[1], True
            answers.append((number, []))
        elif line.startswith(terminators) or ANSWER_END_PATTERN.search(line):
            number = ""
        elif number and not is_in_question:
            answers[-1][1].append(_remove_heading(line, number))
    return answers


def _continues_question(line: str, question_text: str) -> bool:
    """Return whether `line` is the continuation of a wrapped question."""
    return line.startswith(">") or (bool(line) and line in question_text)
