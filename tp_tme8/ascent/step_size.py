"""The initial weights and the default step size of the gradient ascent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tp_common.arrays import Array

LAB_STEP, LAB_ITERATIONS = 5e-5, 120
_LAB_STEP_MULTIPLIER = 36.0  # the lab's step, times `_estimate_max_curvature` on USPS
_SAFE_STEP_MULTIPLIER = 4.0  # f (1 − f) <= 1/4, so up to here every update raises the likelihood
_POWER_ITERATIONS = 8


def find_default_step(
    X: Array, diverges_at: Callable[[float], bool], sample_weight: Array | None = None
) -> float:
    """Return a step size for X, which on USPS is the lab's.

    The first candidate has the same ratio to the curvature as the lab's step on USPS. It is halved
    while the ascent diverges, as it does when classes overlap more.
    """
    curvature = _estimate_max_curvature(X, 1.0 if sample_weight is None else sample_weight)
    step_multiplier = _LAB_STEP_MULTIPLIER
    while True:
        step = float(f"{step_multiplier / curvature:.1g}")
        if step_multiplier <= _SAFE_STEP_MULTIPLIER or not diverges_at(step):
            return step
        step_multiplier /= 2


def _estimate_max_curvature(X: Array, row_weights: Array | float) -> float:
    """Return the largest eigenvalue of Σ weight (x, 1)(x, 1)ᵀ, by the power method."""
    vector = np.random.default_rng(0).uniform(0.5, 1, X.shape[1] + 1)
    for _ in range(_POWER_ITERATIONS):
        products = row_weights * (X @ vector[:-1] + vector[-1])
        vector = np.append(products @ X, products.sum())
        norm = float(np.linalg.norm(vector))
        vector /= norm
    return norm


def draw_initial_weights(
    problem_count: int, pixel_count: int, step: float, rng: Any
) -> tuple[Array, Array]:
    """Return W and b drawn uniformly from [−step, step], as the lab advises."""
    values = step * rng.uniform(-1, 1, (problem_count, pixel_count + 1))
    return values[:, :-1], values[:, -1]
