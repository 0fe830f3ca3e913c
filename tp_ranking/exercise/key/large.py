"""Large cases for the bonus, whose expected results the plain reference can still compute."""

from functools import cache

import numpy as np

from tp_common.exercise.checks.answer_key import Case
from tp_ranking import reference
from tp_ranking.exercise.checks.outputs import build_large_inputs, get_labels

_BLOCK_COUNT = 20
_FIRST_NEGATIVES = (1, 2, 5)  # their gains have several local maxima
_RANDOM_NEGATIVE_COUNT = 3
_TOLERANCE = 1e-4  # of the objective, shared among the negatives


@cache
def build_psi_case(row_count: int) -> Case:
    """Return a small case. Repeating each document equally, in place, does not change its psi."""
    rng = np.random.default_rng(row_count)
    labels = np.arange(_BLOCK_COUNT) < _BLOCK_COUNT // 2
    X = rng.normal(size=(_BLOCK_COUNT, 3))
    order = np.argsort(X[:, 0] - labels)
    return Case({"X": X, "order": order}, expected={"psi": reference.psi(X, labels, order)})


@cache
def build_lai_case(row_count: int) -> Case:
    """Return the optimal slots of a few negatives, which suffice to expose an inexact method."""
    inputs = build_large_inputs(row_count)
    scores, labels = inputs["X"][:, 0], get_labels(inputs)
    s, t = (np.sort(scores[labels == label])[::-1].tolist() for label in (1, 0))
    random_negatives = np.random.default_rng(row_count).integers(1, len(t), _RANDOM_NEGATIVE_COUNT)
    best_slots = {}
    for j in (*_FIRST_NEGATIVES, *random_negatives.tolist()):
        gains = np.array(reference.compute_slot_gains(j, s, t))
        best_slots[str(j)] = np.flatnonzero(gains >= gains.max() - _TOLERANCE / len(t))
    return Case({}, expected=best_slots)
