"""Validate hyperparameters, and arguments that have one value per row."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, FloatArray


def check_positive(value: Any, name: str, zero_allowed: bool = False) -> float:
    """Return `value` as a float, or raise if it is not a finite number above 0."""
    is_finite = isinstance(value, Real) and math.isfinite(value)
    if not is_finite or value < 0 or (value == 0 and not zero_allowed):
        comparison = "at least" if zero_allowed else "above"
        raise ValueError(f"{name} must be a finite number {comparison} 0, got {value!r}")
    return float(value)


def check_count(value: Any, name: str, minimum: int) -> int:
    """Return `value` as an int, or raise a `ValueError` unless it is an integer >= `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer from {minimum} up, got {value!r}")
    return int(value)


def validate_vector(values: ArrayLike, name: str, row_count: int | None = None) -> Array:
    """Return `values`, which may be a single column, as an array of shape (row_count,)."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or row_count not in (None, len(array)):
        raise ValueError(
            f"{name} has an inconsistent shape, {array.shape}: it needs one value per row"
        )
    return array


def validate_numbers(values: ArrayLike, name: str, row_count: int | None = None) -> FloatArray:
    """Return `values` as one finite float64 per row."""
    array = validate_vector(values, name, row_count)
    try:
        array = array.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be one number per row: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def validate_weights(weights: ArrayLike | None, name: str, row_count: int) -> FloatArray | None:
    """Return one non-negative weight per row, or None if `weights` is None."""
    if weights is None:
        return None
    if np.isscalar(weights):
        weights = np.full(row_count, weights)
    array = validate_numbers(weights, name, row_count)
    if (array < 0).any() or not array.any():
        raise ValueError(f"{name} must not be negative, and not all weights may be zero")
    return array
