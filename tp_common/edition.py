"""Select implementations by edition. The student edition omits every solution and answer."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tp_common.errors import UserError
from tp_common.i18n import N_, _

NEEDS_SOLUTION = N_("The student edition runs your own code: add --solution and your file.")
_UNAVAILABLE = N_("{feature} is not part of the student edition.")
_IS_FULL_EDITION = Path(__file__).with_name("student_files.txt").exists()


def raise_unavailable(feature: str, message: str = _UNAVAILABLE) -> None:
    """Raise the `UserError` for a feature that the student edition omits."""
    raise UserError(_(message, feature=feature))


class Feature(NamedTuple):
    """The ``module:name`` of a feature in each edition, and the error if students have none."""

    name: str
    full: str
    student: str | None = None
    error: str = _UNAVAILABLE

    def check_available(self) -> None:
        """Raise a `UserError` if this edition lacks the feature. Nothing is imported."""
        if not (_IS_FULL_EDITION or self.student):
            raise_unavailable(self.name, self.error)

    def load(self) -> Any:
        """Import this edition's implementation, or raise a `UserError`."""
        self.check_available()
        return self.load_if_available()

    def load_if_available(self) -> Any:
        """Import this edition's implementation. Return None if it has none."""
        qualified_name = self.full if _IS_FULL_EDITION else self.student
        return resolve_name(qualified_name) if qualified_name else None


def get_explanation(feature: Feature, topic: str) -> str:
    """Return a report's explanation of `topic`. It answers a question, so students get ``""``."""
    explanations = feature.load_if_available()
    return _(explanations[topic]) if explanations else ""
