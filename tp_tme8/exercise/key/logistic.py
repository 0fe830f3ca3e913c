"""The cases and the known incorrect implementations of `log_likelihood` and `gradient`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Inputs, InputTransform, Outputs
from tp_common.exercise.checks.images import draw_small_images
from tp_common.i18n import N_
from tp_tme8 import reference
from tp_tme8.exercise.key import inputs as changes

_SATURATED = N_("a logit is so large that f rounds to 0 or 1")

VARIATIONS: dict[str, InputTransform] = {
    "y": lambda inputs: {"y": 1 - inputs["y"]},
    "w": lambda inputs: {"w": inputs["w"] + 0.25},
    "b": lambda inputs: {"b": inputs["b"] + 0.5},
}


def build_inputs(X: Any, y: Any, w: Any, b: float) -> Inputs:
    """Return the inputs of a binary logistic problem as float arrays."""
    return {"X": np.array(X, float), "y": np.array(y, float), "w": np.array(w, float), "b": b}


def generate_inputs(rng: np.random.Generator) -> Iterator[Inputs]:
    """Yield one handpicked problem, then random ones of several shapes."""
    yield build_inputs([[1], [2]], [1, 0], [0.5], 0.25)
    for n, d in ((2, 2), (3, 2), (3, 5), (8, 3), (20, 6)):
        X, y = rng.uniform(0, 2, (n, d)).round(1), rng.permutation(np.arange(n) % 3 == 0)
        b = round(rng.uniform(0.2, 1), 2) * (-1) ** n
        yield build_inputs(X, y, rng.uniform(-0.6, 0.6, d).round(2), b)


def draw_image_inputs(rng: np.random.Generator) -> Inputs:
    """Return the problem of the digit 2 against the rest, on real images."""
    X, digits = draw_small_images(rng, 100)
    return build_inputs(X, digits == 2, rng.uniform(-0.3, 0.3, X.shape[1]), -1.0)


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield small problems, real images and saturated logits."""
    yield from map(Case, generate_inputs(rng))
    # Confident and wrong, yet far from 0 or 1.
    yield Case(build_inputs([[1], [-1.5]], [0, 1], [4], 0.5))
    yield Case(build_inputs([[1], [2]], [0, 1], [0], 0.0))  # logits of 0, where every ascent starts
    # f is just above 1e-5. The tolerance accepts an answer that adds 1e-5 to it.
    yield Case(build_inputs([[1]], [1], [-10.5], 0.0), _SATURATED, atol=0.4)
    yield Case(draw_image_inputs(rng), has_real_images=True, atol=1e-4)
    for y in ([1, 0], [0, 1]):
        yield Case(build_inputs([[1], [-1]], y, [800], 0.0), _SATURATED, atol=1e-3)


def _run_likelihood_mistakes(
    X: Array, y: Array, w: Array, b: float
) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the output of each known mistake in `log_likelihood`."""
    z = X @ w + b
    f, log_f, log_complement = (
        1 / (1 + np.exp(-z)),
        reference.log_sigmoid(z),
        reference.log_sigmoid(-z),
    )
    correct = reference.log_likelihood(X, y, w, b)
    for mistake_id, value in (
        ("mean_over_images", correct / len(y)),
        ("bias_missing", reference.log_likelihood(X, y, w, 0)),
        ("bias_sign", reference.log_likelihood(X, y, w, -b)),
        ("probabilities_swapped", reference.log_likelihood(X, 1 - y, w, b)),
        ("positives_only", y @ log_f),
        ("negatives_only", (1 - y) @ log_complement),
        ("log_outside_complement", y @ log_f + (1 - y) @ (1 - log_f)),
        ("log_of_zero", np.sum(y * np.log(f) + (1 - y) * np.log(1 - f))),
        ("exp_overflow", np.sum(y * z - np.log(1 + np.exp(z)))),
    ):
        yield mistake_id, {"L": np.array(value)}


LOG_LIKELIHOOD = ComputedKey(
    lambda **inputs: {"L": np.array(reference.log_likelihood(**inputs))},
    _generate_cases,
    _run_likelihood_mistakes,
    VARIATIONS,
    changes.iter_reduced_inputs,
)


def _solve_gradient(**inputs: Any) -> Outputs:
    """Return the expected derivatives by name."""
    dw, db = reference.gradient(**inputs)
    return {"dL/dw": dw, "dL/db": np.array(db)}


def _run_gradient_mistakes(X: Array, y: Array, w: Array, b: float) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the outputs of each known mistake in `gradient`."""

    def sigmoid(z: Array) -> Array:
        return np.exp(reference.log_sigmoid(z))

    z = X @ w + b
    f = sigmoid(z)
    shared_id = "shared_probability"
    for mistake_id, residuals in (
        ("mean_over_images", (y - f) / len(y)),
        ("residual_sign", f - y),
        ("bias_missing", y - sigmoid(X @ w)),
        ("bias_sign", y - sigmoid(X @ w - b)),
        ("logit_sign", y - sigmoid(-z)),
        ("residual_from_logit", y - z),
        ("residual_from_prediction", y - (z > 0)),
        ("residual_extra_factor", (y - f) * f * (1 - f)),
        *(
            (shared_id, y - probability)
            for probability in (f[0], f[-1], f.mean(), sigmoid(X.sum(axis=0) @ w + b))
        ),
    ):
        yield mistake_id, {"dL/dw": residuals @ X, "dL/db": np.array(residuals.sum())}
    yield "axes_confused", {"dL/dw": (y - f) * X.sum(axis=1)}


GRADIENT = ComputedKey(
    _solve_gradient,
    _generate_cases,
    _run_gradient_mistakes,
    VARIATIONS,
    changes.iter_reduced_inputs,
)
