"""The cases and the known incorrect implementations of `one_against_all` and `reject`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Inputs, Outputs
from tp_common.exercise.checks.images import draw_small_images
from tp_common.i18n import N_
from tp_tme8 import reference
from tp_tme8.exercise.key import inputs as changes
from tp_tme8.exercise.key.inputs import generate_labelled_cases

_TINY_STEP = 1e-9  # L then hardly moves, so any tol but 0 stops the ascent at once
_TINY_STEP_ROWS = 120
_REJECTION_MASK = N_("the result")


def _generate_training_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield small labelled sets, a case that detects early stopping, and real images."""
    for number, case in enumerate(generate_labelled_cases(rng)):
        settings = {"step": (0.1, 0.05)[number % 2], "max_iter": 2 + number % 3}
        yield replace(case, inputs=case.inputs | settings)
    # It is the largest small case, so that it is only displayed if no other fails.
    two_classes = {
        "X": np.resize([0.0, 1, 2], (_TINY_STEP_ROWS, 1)),
        "Y": np.resize([0, 0, 1], _TINY_STEP_ROWS),
    }
    yield Case(two_classes | {"step": _TINY_STEP, "max_iter": 3}, atol=_TINY_STEP / 100)
    X, Y = draw_small_images(rng, 60, class_count=3)
    yield Case({"X": X, "Y": Y, "step": 0.005, "max_iter": 3}, has_real_images=True)


def _solve_one_against_all(**inputs: Any) -> Outputs:
    """Return the expected W and b by name."""
    return dict(zip("Wb", reference.one_against_all(**inputs), strict=True))


def _run_training_mistakes(
    X: Array, Y: Array, step: float, max_iter: int
) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the outputs of each known mistake in `one_against_all`."""
    classes = np.unique(Y)

    def train(
        problems: Iterable[tuple[Array, Array]], tol: float = 0, warm_start: bool = False
    ) -> Outputs:
        w, b, models = np.zeros(X.shape[1]), 0.0, []
        for images, y in problems:
            models.append(reference.ascend(images, 1.0 * y, w, b, step, max_iter, tol)[:2])
            w, b = models[-1] if warm_start else (w, b)
        return {"W": np.array([w for w, _ in models]), "b": np.array([b for _, b in models])}

    binary = [(X, c == Y) for c in classes]
    correct = train(binary)
    yield "gaussian_parameters", {"W": reference.learnGauss(X, Y)[:, 0]}
    yield "labels_not_binary", train((X, Y) for _ in classes)
    yield "signed_labels", train((X, 2 * y - 1) for _, y in binary)
    yield "labels_swapped", train((X, ~y) for _, y in binary)
    yield "own_class_only", train((X[y], y[y]) for _, y in binary)
    yield "weights_carried_over", train(binary, warm_start=True)
    yield "classes_from_range", train((X, np.equal(c, Y)) for c in range(len(classes)))
    yield "classes_from_range", train((X, np.equal(c, Y)) for c in range(Y.max() + 1))
    for tol in (1e-2, 1e-3, 1e-4):
        yield "stops_early", train(binary, tol)
    yield "last_bias_only", correct | {"b": correct["b"][-1]}
    yield "class_order", train(binary[k] for k in np.argsort(np.unique(Y, return_index=True)[1]))


ONE_AGAINST_ALL = ComputedKey(
    _solve_one_against_all,
    _generate_training_cases,
    _run_training_mistakes,
    variations={
        "step": lambda inputs: {"step": inputs["step"] / 2},
        "max_iter": lambda inputs: {"max_iter": inputs["max_iter"] + 1},
    },
    reduce_inputs=changes.iter_reduced_inputs,
)


def _generate_rejection_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases with no value on a threshold, where either result would be correct."""

    def build_inputs(probabilities: Any, min_top: float, min_gap: float) -> Inputs:
        return {"probabilities": np.array(probabilities), "min_top": min_top, "min_gap": min_gap}

    yield Case(build_inputs([[0.9, 0.3, 0.2], [0.1, 0.2, 0.8]], 0.5, 0.0))
    yield Case(build_inputs([[0.9, 0.8, 0.2], [0.1, 0.7, 0.8]], 0.5, 0.2))
    for classes, n in ((3, 4), (3, 3), (4, 9), (10, 12)):
        for min_top, min_gap in ((0.505, 0.0), (0.005, 0.105), (0.705, 0.205), (0.305, 0.305)):
            hundredths = [
                rng.choice(rng.integers(30, 99), classes, replace=False) for _ in range(n)
            ]
            yield Case(build_inputs((np.transpose(hundredths) + 1) / 100, min_top, min_gap))
    X, Y = draw_small_images(rng, 100)
    logits = np.array([X @ (X[c == Y].mean(axis=0) - X.mean(axis=0)) for c in range(10)]) - 1
    yield Case(build_inputs(np.exp(reference.log_sigmoid(logits)), 0.5, 0.1), has_real_images=True)
    tie_description = N_("the two highest probabilities are equal")
    yield Case(build_inputs([[0.9, 0.1], [0.1, 0.9], [0.9, 0.2]], 0.5, 0.2), tie_description)
    yield Case(build_inputs([[0.9], [0.1]], 0.5, 0.2), N_("there is one image"))


def _run_rejection_mistakes(
    probabilities: Array, min_top: float, min_gap: float
) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the output of each known mistake in `reject`."""
    ordered = np.sort(probabilities, axis=0)
    second, top = ordered[-2:]
    is_unlikely, is_ambiguous = top <= min_top, top - second < min_gap
    normalised = probabilities / probabilities.sum(axis=0)
    lowest_id = "gap_to_lowest"
    for mistake_id, mask in (
        ("gap_rule_missing", is_unlikely),
        ("top_rule_missing", is_ambiguous),
        ("mask_inverted", ~(is_unlikely | is_ambiguous)),
        ("rules_conjoined", is_unlikely & is_ambiguous),
        (lowest_id, is_unlikely | (top - ordered[0] < min_gap)),
        ("gap_ratio", is_unlikely | ((top - second) / top < min_gap)),
        ("two_lowest", (ordered[0] <= min_top) | (ordered[0] - ordered[1] < min_gap)),
        ("probabilities_normalised", reference.reject(normalised, min_top, min_gap)),
        ("indices_returned", np.flatnonzero(is_unlikely | is_ambiguous)),
        ("images_filtered", probabilities[:, ~(is_unlikely | is_ambiguous)]),
    ):
        yield mistake_id, {_REJECTION_MASK: mask}
    if probabilities.shape[1] > 1:
        yield (
            "rows_as_images",
            {_REJECTION_MASK: reference.reject(probabilities.T, min_top, min_gap)},
        )


def _select_images(inputs: Inputs, columns: slice) -> Inputs:
    """Keep only the probabilities of the images in `columns`."""
    return {"probabilities": inputs["probabilities"][:, columns]}


REJECT = ComputedKey(
    lambda **inputs: {_REJECTION_MASK: reference.reject(**inputs).astype(int)},
    _generate_rejection_cases,
    _run_rejection_mistakes,
    variations={
        "min_top": lambda inputs: {"min_top": 0.995},
        "min_gap": lambda inputs: {"min_gap": 0.995},
    },
    reduce_inputs=lambda inputs: (
        _select_images(inputs, slice(k, k + 4)) for k in range(0, 100, 4)
    ),
)
