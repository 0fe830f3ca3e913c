"""The grading scheme: the points of each task, bonus and written question."""

import math
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tp_common.encoding import decode_text
from tp_common.errors import UserError
from tp_common.exercise.spec import Lab, Status
from tp_common.i18n import _
from tp_course import lesson

Points = dict[str, float]


@dataclass(frozen=True)
class Scheme:
    """Points by name. All are scaled by one factor, so that tasks and questions sum to `total`."""

    total: float
    edge_case: float  # the fraction of its points that a task keeps if only an edge case fails
    tasks: Points
    bonus: Points
    questions: Points

    @property
    def scale(self) -> float:
        """The factor from the scheme's points to the final mark."""
        return self.total / (sum(self.tasks.values()) + sum(self.questions.values()))

    def select_graded_tasks(self, lab: Lab) -> Lab:
        """Return `lab` without the steps to which this scheme gives no points."""
        tasks = (task for task in lab.tasks if not task.step_of or self.tasks.get(task.name))
        return replace(lab, tasks=tuple(tasks))

    def compute_task_points(self, task: str, status: Status) -> float:
        """Return the scaled points that a task or bonus earns with `status`."""
        fraction = {Status.PASSED: 1.0, Status.EDGE: self.edge_case}.get(status, 0.0)
        return self.scale * fraction * self.get_max_points(task)

    def get_max_points(self, task: str) -> float:
        """Return the unscaled points of a task or a bonus."""
        return (self.tasks | self.bonus).get(task, 0.0)


def read_scheme_text(path: Path) -> str:
    """Return the text of a scheme's TOML file."""
    try:
        return decode_text(path.read_bytes())
    except ValueError as error:
        raise UserError(_("cannot use the scheme {}: {}.").format(path, error)) from error


def parse_scheme(lab: Lab, text: str, origin: Path | str | None) -> Scheme:
    """Return the scheme in TOML `text`. By default, the scored tasks share 20 points equally."""
    try:
        return _build_scheme(lab, tomllib.loads(text))
    except ValueError as error:
        raise UserError(_("cannot use the scheme {}: {}.").format(origin, error)) from error


def _build_scheme(lab: Lab, settings: dict[str, Any]) -> Scheme:
    """Validate the parsed TOML `settings`, and return their scheme."""
    keys = ("total", "edge_case", "tasks", "bonus", "questions")
    if unknown := [key for key in settings if key not in keys]:
        raise ValueError(_("{} is not one of {}").format(unknown[0], ", ".join(keys)))
    scored = [task.name for task in lab.tasks if task.scored]
    warm_ups = [task.name for task in lab.tasks if task.warm_up or task.step_of]
    bonuses = [task.name for task in lab.tasks if task.bonus_of]
    total = _parse_number(settings.get("total", 20), "total")
    questions = _parse_points(
        "questions", settings.get("questions", 0), list(lesson.get_questions(lab))
    )
    remaining_points = total - sum(questions.values())
    if remaining_points < 0 and "tasks" not in settings:
        raise ValueError(_("the questions sum to more than total={total:g}", total=total))
    scheme = Scheme(
        total,
        _parse_number(settings.get("edge_case", 0.5), "edge_case"),
        _parse_points("tasks", settings.get("tasks", remaining_points), scored, warm_ups),
        _parse_points("bonus", settings.get("bonus", 0), bonuses),
        questions,
    )
    if missing := [name for name in scored if name not in scheme.tasks]:
        raise ValueError(_("[tasks] lacks {task}; give it 0 to leave it out", task=missing[0]))
    if scheme.edge_case > 1:
        raise ValueError(_("edge_case must be a fraction from 0 to 1"))
    if not total or not any((*scheme.tasks.values(), *scheme.questions.values())):
        raise ValueError(_("tasks and questions must total more than 0 points"))
    return scheme


def _parse_points(
    section: str, setting: Any, names: list[str], optional: list[str] | None = None
) -> Points:
    """Read a table of points by name, or one number for `names` to share equally."""
    if not isinstance(setting, dict):
        points = _parse_number(setting, section)
        if points and not names:
            raise ValueError(_("this lab has no {section}", section=section))
        return dict.fromkeys(names, points / max(len(names), 1))
    valid_names = names + (optional or [])
    if unknown := [name for name in setting if name not in valid_names]:
        raise ValueError(
            _("[{}] has {}, but this lab has: {}").format(
                section, unknown[0], ", ".join(valid_names) or "-"
            )
        )
    return {name: _parse_number(points, name) for name, points in setting.items()}


def _parse_number(value: Any, name: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(_("{} must be a number from 0 up, got {!r}").format(name, value))
    return float(value)
