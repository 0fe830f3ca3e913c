"""The cases of `lai`. Ties allow several rankings, so each case defines the objective to reach."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Inputs, MistakeIds, Outputs
from tp_common.i18n import N_
from tp_ranking import reference
from tp_ranking.exercise.checks.outputs import draw_labels, get_labels, iter_label_patterns
from tp_ranking.exercise.key import inputs as changes
from tp_ranking.exercise.key.inputs import build_truth_inputs, draw_labelled_images
from tp_ranking.exercise.key.lai_mistakes import iter_incorrect_rankings

_TIES = N_("some scores are equal")
_OTHER_TRUTH = N_("Y is not the ground truth that the model was built with")
_FIXED_CASES = (
    ([1, 1, 0], [0.25, 0.2, 0.0]),  # every gain is negative, and the best of them is not the last
    ([1, 1, 1, 0], [0.23, 0.22, 0.21, 0.0]),
    # a negative gain first, then larger positive ones
    ([1, 1, 1, 1, 0], [0.13, 0.128, 0.126, 0.124, 0.0]),
    ([0, 1, 0, 1], [-3.0, 5.0, -4.0, 6.0]),
    ([0, 1, 0, 1], [3.0, -5.0, 4.0, -6.0]),
)


def _build_inputs(labels: Any, scores: Any, rng: np.random.Generator | None = None) -> Inputs:
    """Return the inputs of a case with one feature and w = [1], so that X holds the scores."""
    return {
        "X": np.array(scores)[:, None],
        "w": np.ones(1),
        **build_truth_inputs(np.array(labels), rng),
    }


def _generate_boundary_cases() -> Iterator[Case]:
    """Yield cases in which a gain is barely positive or negative, so that any rounding fails.

    With one positive and one negative, the negative passes if it trails by less than 1/4.
    """
    for negative_score in (0.0, 0.0044, 0.0456):
        for margin in (0.2496, 0.2504):
            yield Case(_build_inputs([1, 0], [round(negative_score + margin, 4), negative_score]))
    # Two nearly equal scores of one class, with a document of the other class between them.
    yield Case(_build_inputs([1, 0, 0], [0.3, -0.2004, -0.1996]))
    yield Case(_build_inputs([0, 1, 1], [0.0, 0.1664, 0.2504]))


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield handpicked, random, tied and real-image cases."""

    def draw_case(labels: Array, spread: float) -> Case:
        steps = rng.choice(np.arange(-40, 41), len(labels), replace=False) + 20 * labels
        scores = (steps * spread / 40).round(3) + 0.0007 * labels
        return Case(_build_inputs(labels, scores.round(4), rng))

    yield from (Case(_build_inputs(*handpicked)) for handpicked in _FIXED_CASES)
    yield from (
        draw_case(labels, spread) for labels in iter_label_patterns(4) for spread in (0.2, 1.0)
    )
    yield from _generate_boundary_cases()
    for n in (5, 6, 7, 8, 10, 13, 17, 24, 40, 70):
        yield from (draw_case(draw_labels(rng, n), spread) for spread in (0.1, 0.3, 0.6, 2))
    for n, d, positives in ((4, 4, 2), (5, 3, 3), (9, 2, 1), (9, 2, 8), (20, 3, 6), (30, 3, 20)):
        X, truth = (
            rng.normal(size=(n, d)).round(3),
            build_truth_inputs(draw_labels(rng, n, positives)),
        )
        yield Case({"X": X, "w": rng.uniform(0.1, 0.4, d).round(3) * (-1) ** np.arange(d), **truth})
        yield Case({"X": X.round(), "w": np.ones(d) / 4, **truth}, edge_case=_TIES)
    yield Case({"X": X, "w": np.zeros(d), **truth}, edge_case=_TIES)
    yield Case(_build_inputs([1, 0, 1, 0], [0.0, 0.0, 0.0, 0.0]), edge_case=_TIES)
    yield Case(_build_inputs([0, 1, 1, 0, 0], [0.5, 0.5, 0.5, 0.5, 0.1]), edge_case=_TIES)

    four_documents = _build_inputs([1, 0, 1, 0], [3.0, 1.0, 2.0, 0.0])
    yield Case(four_documents | {"again": True})
    yield Case(
        four_documents | {"w": np.array([0.01]), "built_for": np.array([1, 3, 0, 2])}, _OTHER_TRUTH
    )
    X, labels = draw_labelled_images(rng)
    w = X[labels == 1].mean(axis=0) - X.mean(axis=0) + rng.normal(size=X.shape[1]) / 100
    yield Case({"X": X, "w": w / 2, **build_truth_inputs(labels)}, has_real_images=True)


def _solve_lai(**inputs: Any) -> Outputs:
    """Return an optimal ranking, and the score term of each (positive, negative) pair."""
    scores, labels = inputs["X"] @ inputs["w"], get_labels(inputs)
    positives, negatives = reference.split_classes(labels)
    best = reference.lai(scores, labels)
    # What each pair adds to the objective when it is in the correct order.
    pair_scores = np.subtract.outer(scores[positives], scores[negatives]) / (
        len(positives) * len(negatives)
    )
    return {"ranking": np.array(best), "pair_scores": pair_scores}


def _run_mistakes(**inputs: Any) -> Iterator[tuple[MistakeIds, Outputs]]:
    """Yield the ids and the ranking of each known mistake, on a case without ties."""
    scores, labels = inputs["X"] @ inputs["w"], get_labels(inputs)
    if len(set(scores)) == len(scores):  # with ties, a mistake has no unique ranking
        for mistake_id, ranking in iter_incorrect_rankings(scores, labels):
            yield mistake_id, {"ranking": ranking}
        built_for = get_labels(inputs | {"truth": inputs.get("built_for", inputs["truth"])})
        yield "relevance_from_constructor", {"ranking": np.array(reference.lai(scores, built_for))}


KEY = ComputedKey(
    _solve_lai,
    _generate_cases,
    _run_mistakes,
    variations={"self.w": lambda inputs: {"w": -inputs["w"]}},
    pad_inputs=changes.pad_features,
    reduce_inputs=changes.reduce_documents,
)
