"""The checks of `ground_truth`. Any ranking with the positives first is correct."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.complexity import check_complexity
from tp_common.exercise.checks.images import draw_small_images
from tp_common.exercise.checks.snippets import format_function_call
from tp_common.exercise.judging import case
from tp_common.exercise.spec import Call, Wrong
from tp_common.i18n import _
from tp_ranking.exercise.checks.outputs import draw_labels, iter_label_patterns, validate_output

_MAX_DIAGNOSTIC_LENGTH = 5  # a diagnosis tries all label patterns up to this length
_MISTAKES: dict[str, Callable[[Array, Array], bool]] = {
    "labels_ignored": lambda labels, order: bool((np.diff(order) == 1).all()),
    "positives_last": (lambda labels, order: bool((np.diff(labels[order]) >= 0).all())),
    "ranks_returned": (lambda labels, order: _has_positives_first(labels, np.argsort(order))),
    "only_first_relevant": (lambda labels, order: bool(labels[order[0]])),
}


def _has_positives_first(labels: Array, order: Array) -> bool:
    return bool((np.diff(labels[order]) <= 0).all())


def _call_ground_truth(call: Call, labels: Array) -> Array:
    """Return the ranking that the answer gives for `labels`."""
    return validate_output(call("ground_truth", labels=labels), labels)


def _verify_order(call: Call, labels: Array, order: Array) -> None:
    """Raise `Wrong` unless `order` puts the positives first, naming a mistake that matches."""
    if _has_positives_first(labels, order):
        return
    evidence = {_("actual"): order, _("its labels"): labels[order]}
    observed = [
        (labels, order),
        *((y, _call_ground_truth(call, y)) for y in iter_label_patterns(_MAX_DIAGNOSTIC_LENGTH)),
    ]
    matching_ids = [
        mistake_id
        for mistake_id, matches in _MISTAKES.items()
        if all(matches(*pair) for pair in observed)
    ]
    reason = _("The relevant documents are not all first.")
    raise Wrong(reason, evidence, mistake_ids=tuple(matching_ids[:1]))


def check_ground_truth(call: Call, seed: int) -> None:
    """Check the answer on all short label patterns, on random ones and on real labels."""
    rng = np.random.default_rng(seed)
    random_patterns = [draw_labels(rng, n) for n in (7, 12, 25)]
    eights = (draw_small_images(rng, 300)[1] == 8).astype(int)
    for labels in (*iter_label_patterns(4), *random_patterns, eights):
        with case(format_function_call("ground_truth", {"labels": labels}), labels=labels):
            _verify_order(call, labels, _call_ground_truth(call, labels))


def check_ground_truth_at_scale(call: Call, seed: int) -> None:
    """Check that `ground_truth` takes less than quadratic time."""

    def prepare(row_count: int) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        labels = draw_labels(np.random.default_rng(row_count), row_count, row_count // 2)
        return lambda: _call_ground_truth(call, labels), lambda order: _verify_order(
            call, labels, order
        )

    check_complexity(
        call, prepare, _("`x in a_list` and `a_list.index(x)` read the whole list each time.")
    )
