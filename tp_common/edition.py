"""Select implementations by edition. The student edition omits every solution and answer."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tp_common.errors import UserError
from tp_common.i18n import N_, _

_IS_FULL_EDITION = Path(__file__).with_name("student_files.txt").exists()
_UNAVAILABLE = N_("{feature} is not part of the student edition.")
_NEEDS_SOLUTION = N_("The student edition runs your own code: add --solution and your file.")


class _Feature(NamedTuple):
    """The ``module:name`` of a feature in each edition, and the error if students have none."""

    full: str
    student: str | None = None
    error: str = _UNAVAILABLE


_FEATURES = {
    "release": _Feature("tp_course.release.student_edition:write_release"),
    "grade": _Feature("tp_course.grading.grade:grade_class"),
    "gradescope": _Feature("tp_course.grading.outputs.gradescope:write_autograder"),
    "ranking solution": _Feature("tp_ranking.sranking:SRanking", error=_NEEDS_SOLUTION),
    "ranking explanations": _Feature("tp_ranking.lab.explanations:EXPLANATIONS"),
    "ground truth": _Feature(
        "tp_ranking.engine.ground_truth:sort_relevant_first",
        error=N_("The student edition has no RankingOutput.from_labels: write ground_truth."),
    ),
    "--model cnn": _Feature("tp_ranking.lab.cnn:train_network"),
    # The package's logistic solver contains the tasks of the USPS lab.
    "tuned logistic": _Feature(
        "tp_ranking.lab.tuned_logistic:tune_logistic",
        student="tp_ranking.lab.sklearn_logistic:tune_logistic",
    ),
    "usps solution": _Feature("tp_tme8.lab.package_adapter:PackageAdapter", error=_NEEDS_SOLUTION),
    "usps explanations": _Feature("tp_tme8.lab.explanations:EXPLANATIONS"),
    "usps extensions": _Feature("tp_tme8.lab.extensions:run_extensions"),
}


def _get_qualified_name(feature: str) -> str | None:
    return _FEATURES[feature].full if _IS_FULL_EDITION else _FEATURES[feature].student


def raise_unavailable(feature: str, message: str = _UNAVAILABLE) -> None:
    """Raise the `UserError` for a feature that the student edition omits."""
    raise UserError(_(message, feature=feature))


def check_available(feature: str) -> None:
    """Raise a `UserError` if this edition lacks `feature`. Nothing is imported."""
    if not _get_qualified_name(feature):
        raise_unavailable(feature, _FEATURES[feature].error)


def load_feature(feature: str) -> Any:
    """Import this edition's implementation of `feature`, or raise a `UserError`."""
    check_available(feature)
    return load_optional_feature(feature)


def load_optional_feature(feature: str) -> Any:
    """Import this edition's implementation of `feature`. Return None if it has none."""
    qualified_name = _get_qualified_name(feature)
    return resolve_name(qualified_name) if qualified_name else None


def get_explanation(lab: str, topic: str) -> str:
    """Return a report's explanation of `topic`. It answers a question, so students get ``""``."""
    explanations = load_optional_feature(f"{lab} explanations")
    return _(explanations[topic]) if explanations else ""
