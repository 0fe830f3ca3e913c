"""Reject the images on which the one-against-all models are uncertain."""

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import BoolArray, FloatArray


def _compute_top_and_gap(probabilities: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return each image's highest probability, and its difference from the second highest."""
    values = np.asarray(probabilities, np.float64)
    if values.ndim != 2 or len(values) < 2 or np.isnan(values).any():
        raise ValueError(f"expected shape (classes >= 2, images) and no NaN, got {values.shape}")
    second, top = np.sort(values, axis=0)[-2:]
    return top, top - second


def reject(probabilities: ArrayLike, min_top: float = 0.5, min_gap: float = 0.0) -> BoolArray:
    """Return True for each image that matches no class, or two classes equally.

    `probabilities` has shape (classes, images). An image is rejected if none exceeds `min_top`,
    or if the best two are less than `min_gap` apart.

    Examples
    --------
    >>> reject([[0.9, 0.3, 0.8], [0.1, 0.2, 0.7]], min_top=0.5, min_gap=0.2).tolist()
    [False, True, True]
    """
    top, gap = _compute_top_and_gap(probabilities)
    return (top <= min_top) | (gap < min_gap)
