"""Bundled MNIST images, downsampled so that answers written in plain loops stay fast."""

from functools import cache

import numpy as np

from tp_common.arrays import Array, FloatArray
from tp_common.datasets.builtin import BUNDLED_FILE

_MAX_PIXEL = 2.0  # as in USPS
_LEVELS = 2**20  # pixels are multiples of a power of two, so sums of equal ones are exact


@cache
def _load_downsampled_images() -> tuple[FloatArray, Array]:
    """Return the bundled training images at 8 × 8 pixels, and their digits."""
    with np.load(BUNDLED_FILE) as arrays:
        images, digits = arrays["x_train"].reshape(-1, 28, 28), arrays["y_train"]
    small = images[:, 2:26, 2:26].reshape(-1, 8, 3, 8, 3).mean(axis=(2, 4)).reshape(-1, 64) / 255
    # Squaring makes stroke edges as faint as in USPS, whose smallest variance is 1e-9.
    return np.round(_MAX_PIXEL * small**2 * _LEVELS) / _LEVELS, digits.astype(int)


def draw_small_images(
    rng: np.random.Generator, count: int, class_count: int = 10
) -> tuple[FloatArray, Array]:
    """Draw `count` 8 × 8 images, equally from the first `class_count` digits, and their labels."""
    images, digits = _load_downsampled_images()
    indices_by_class = [
        rng.permutation(np.flatnonzero(digits == k))[: count // class_count]
        for k in range(class_count)
    ]
    rows = rng.permutation(np.concatenate(indices_by_class))
    return images[rows], digits[rows]


def pad_columns(values: Array, column_count: int, fill_value: float = 0.0) -> Array:
    """Insert constant columns in the middle, so that the first and the last remain informative."""
    middle = values.shape[-1] // 2
    return np.insert(values, [middle] * (column_count - values.shape[-1]), fill_value, axis=-1)
