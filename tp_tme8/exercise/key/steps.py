"""The cases and the solutions of the optional steps."""

from collections.abc import Iterator

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Outputs
from tp_common.exercise.checks.steps import RESULT


def _generate_gradient_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases with a large h, at which one-sided differences give another result."""
    for size in (1, 2, 3, 5):
        a, w = rng.integers(1, 4, (2, size)) / 2
        yield from (Case({"a": a, "w": w, "h": h}) for h in (0.5, 0.001))


def _solve_gradient(a: Array, w: Array, h: float) -> Outputs:
    """Return the central differences of v -> <a, v>³ at w."""
    return {RESULT: ((a @ w + h * a) ** 3 - (a @ w - h * a) ** 3) / (2 * h)}


def _generate_layer_cases(rng: np.random.Generator) -> Iterator[Case]:
    for row_count, pixel_count in ((2, 1), (3, 2), (4, 5)):
        X = rng.integers(0, 5, (row_count, pixel_count)) / 2
        yield Case({"X": X, "w": rng.choice([-1, -0.5, 0.5, 1], pixel_count), "b": 0.5})


def _solve_layer(X: Array, w: Array, b: float) -> Outputs:
    return {
        "f": 1 / (1 + np.exp(-(X @ w + b))),
        "the output once the trainable weights are set to 0": np.full(len(X), 0.5),
    }


def _generate_density_cases(rng: np.random.Generator) -> Iterator[Case]:
    for row_count, pixel_count in ((1, 1), (3, 2), (2, 3), (4, 4)):
        factor = rng.integers(-2, 3, (pixel_count, pixel_count))
        X = rng.integers(0, 5, (row_count, pixel_count)) / 2
        covariance = factor @ factor.T + 2 * np.eye(pixel_count)
        yield Case({"X": X, "mean": rng.integers(0, 5, pixel_count) / 2, "covariance": covariance})
    # As on USPS, the determinant underflows.
    X = rng.integers(0, 2, (2, 200)) / 8
    yield Case({"X": X, "mean": X[0], "covariance": np.eye(200) / 100}, has_real_images=True)


def _solve_density(X: Array, mean: Array, covariance: Array) -> Outputs:
    deviations = X - mean
    distances = np.vecdot(deviations, np.linalg.solve(covariance, deviations.T).T)
    return {RESULT: -0.5 * (np.linalg.slogdet(2 * np.pi * covariance).logabsdet + distances)}


KEYS = {
    "estimate_gradient": ComputedKey(_solve_gradient, _generate_gradient_cases),
    "build_logistic_layer": ComputedKey(_solve_layer, _generate_layer_cases),
    "compute_full_log_density": ComputedKey(_solve_density, _generate_density_cases),
}
