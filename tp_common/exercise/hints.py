"""Show where the mistake in a task is, and one more of its hints each time."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tp_common.exercise.checker import Checker
from tp_common.exercise.checks.error_patterns import format_location
from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.locating import locate_mistake
from tp_common.exercise.rpc.messages import CodeLocation
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab, Status, Task
from tp_common.i18n import _

_STATE_DIRECTORY = ".hints"  # holds an empty file for each hint that has been shown
_LINE_WIDTH = 88


def show_hints(lab: Lab, task: Task, sources: Sequence[Source], directory: Path) -> None:
    """Print the location of the mistake in `task`, if one is found, and then its hints."""
    if sources and (text := _describe_mistake(lab, task, sources)):
        print(escape_control_characters(text), end="\n\n", flush=True)
    hints = lab.progressive_hints[task.name]
    (directory / _STATE_DIRECTORY).mkdir(exist_ok=True)
    for number, hint in enumerate(hints, start=1):
        label = _("Hint {number} of {count}:", number=number, count=len(hints))
        print(textwrap.fill(f"{label} {_(hint)}", _LINE_WIDTH, subsequent_indent="  "))
        marker = directory / _STATE_DIRECTORY / f"{task.name}-{number}"
        if not marker.exists() and number < len(hints):
            marker.touch()
            print(_("Run this command again for a stronger hint."))
            return


def _describe_mistake(lab: Lab, task: Task, sources: Sequence[Source]) -> str:
    """Return the outcome of the search, or "" if the task is not started or passes."""
    task = lab.get_task(task.bonus_of or task.name)
    path = check_best_answer(lab, sources).answer if len(sources) > 1 else sources[0].path
    source = next(source for source in sources if source.path == path)
    with Checker(lab, source) as checker:
        if checker.check_task(task).status not in (Status.WRONG, Status.EDGE):
            return ""
        others = (t for t in lab.tasks if not (t.bonus_of or t.needs_keras))
        correct_names = [other.name for other in others if checker.check_task(other).passed]
        locations = locate_mistake(checker, task, correct_names)
    if not locations:
        return _(
            "No small change was found that makes {task} pass. A part may be missing, or there may "
            "be several mistakes.",
            task=task.name,
        )
    title = _("A small change of the marked code makes {task} pass every case:", task=task.name)
    return "\n".join([title, *_format_locations(locations)])


def _format_locations(locations: list[CodeLocation]) -> list[str]:
    """Return, for each line of code, its position, its text and marks under the expressions."""
    columns: dict[tuple[str, int, str], set[int]] = defaultdict(set)
    for location in locations:
        end = min(location.end, len(location.source_line))
        key = location.file, location.line_number, location.source_line.replace("\t", " ")
        columns[key].update(range(max(location.start, 0), end))
    lines = []
    for (file, line_number, text), marked in sorted(columns.items()):
        indentation = len(text) - len(text.lstrip())
        marks = "".join("^" if index in marked else " " for index in range(indentation, len(text)))
        lines += [
            f"  {format_location(file, line_number)}",
            f"    {text.lstrip()}",
            f"    {marks.rstrip()}",
        ]
    return lines
