"""Find the saved answer in an exercise directory."""

from pathlib import Path

from tp_common.errors import UserError
from tp_common.exercise.discovery import find_local_answers
from tp_common.exercise.source import Source
from tp_common.exercise.spec import Lab
from tp_common.i18n import _


def find_saved_answers(lab: Lab, directory: Path) -> list[Source]:
    """Return the candidate answers in `directory`, or raise a `UserError`."""
    try:
        return find_local_answers(lab, directory.resolve())
    except ValueError as error:
        raise UserError(_("cannot read your answer: {error}", error=error)) from error
