"""The lab's generative model: each pixel of each class is an independent Gaussian.

Means and variances have shape (classes, pixels). Functions with an `ops` argument take ``numpy``
or ``keras.ops``, so both backends run the same lines. `reference.py` is the plain version.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array

_CANCELLATION_THRESHOLD = 1e-4  # below this fraction of mean², E[x²] − mean² loses over 4 digits
_MAX_CANCELLED_TERM = 1e8  # terms this large still cancel to eight decimals in float64


@np.errstate(invalid="ignore")
def compute_class_statistics(
    X: Array, labels: Array, classes: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Return the mean and the variance of each pixel in each class, and the range of all pixels."""
    X = np.ascontiguousarray(X)  # else `take` would copy all of a data frame for each class
    means, variances = np.empty((2, len(classes), X.shape[1]))
    extremes = []
    for k, label in enumerate(classes):
        rows = np.flatnonzero(labels == label)
        images = X.take(rows, axis=0)
        extremes += [images.min(), images.max()]  # while these images are in the cache
        row_weights = np.ones(len(rows)) if weights is None else weights[rows]
        weighted_images = images if weights is None else images * row_weights[:, None]
        total = row_weights.sum()
        means[k] = row_weights @ images / total
        variances[k] = np.einsum("ij,ij->j", weighted_images, images) / total - means[k] ** 2
        # E[x²] − mean² is fast, but inaccurate where a pixel hardly varies. Centring on one image
        # gives a constant pixel a variance of exactly zero.
        is_imprecise = variances[k] < _CANCELLATION_THRESHOLD * means[k] ** 2
        if is_imprecise.any():
            deviations = images[:, is_imprecise] - images[0, is_imprecise]
            deviations -= row_weights @ deviations / total
            variances[k, is_imprecise] = row_weights @ deviations**2 / total
    return means, variances, np.array([np.min(extremes), np.max(extremes)])


def replace_zero_variances(variances: Any, ops: Any = np) -> Any:
    """Replace variances of zero, for which there is no density, by 1, as the lab does."""
    return ops.where(variances > 0, variances, ops.ones_like(variances))


def compute_log_densities(X: Any, means: Any, variances: Any, ops: Any = np) -> Any:
    """Return log p(x | class) = −1/2 Σ [log(2π v) + (x − m)² / v], shape (rows, classes)."""
    precisions = 1 / replace_zero_variances(variances, ops)
    normalisers = ops.sum(ops.log(precisions / (2 * math.pi)), axis=1)
    if ops is np:
        return -0.5 * (_compute_fast_distances(X, means, precisions) - normalisers)
    return -0.5 * (_compute_distances(X, means, precisions, ops) - normalisers)


def _compute_fast_distances(X: Array, means: Array, precisions: Array) -> Array:
    """Return `_compute_distances` by matrix products, except in the columns where they cancel."""
    origin = (precisions * means).sum(axis=0) / precisions.sum(axis=0)
    is_unstable = ((means - origin) ** 2 * precisions).max(axis=0) > _MAX_CANCELLED_TERM
    stable_precisions = np.where(is_unstable, 0, precisions)
    distances = _compute_expanded_distances(X - origin, means - origin, stable_precisions)
    if is_unstable.any():
        columns = (array[:, is_unstable] for array in (X, means, precisions))
        distances += _compute_distances(*columns)
    return distances


def _compute_distances(X: Any, means: Any, precisions: Any, ops: Any = np) -> Any:
    """Return Σ (x − m)² / v for each row and class, directly."""
    classes = range(means.shape[0])
    return ops.stack([ops.matmul(ops.square(X - means[k]), precisions[k]) for k in classes], 1)


def _compute_expanded_distances(x: Array, m: Array, precisions: Array) -> Array:
    """Return Σ (x − m)² / v as x²/v − 2 x m/v + m²/v, by two matrix products. `x` is overwritten.

    These terms cancel, so the caller centres the pixels on the classes with the smallest v.
    """
    cross_terms = x @ (m * precisions).T
    x *= x
    return x @ precisions.T - 2 * cross_terms + (m * m * precisions).sum(axis=1)


def transform_noise(
    means: Any, variances: Any, noise: Any, low: Any, high: Any, ops: Any = np
) -> Any:
    """Turn standard normal noise, one value per pixel, into images within [low, high]."""
    return ops.clip(means + ops.sqrt(variances) * noise, low, high)


def learnGauss(X: ArrayLike, Y: ArrayLike) -> Array:
    """Return the lab's theta, shape (classes, 2, pixels): means, then variances without zeros.

    Examples
    --------
    >>> learnGauss([[0, 1], [4, 1], [5, 5]], [0, 0, 1])[0].tolist()
    [[2.0, 1.0], [4.0, 1.0]]
    """
    images, labels = validate_images(X), np.asarray(Y)
    if labels.shape != (len(images),) or (labels != labels).any():
        raise ValueError(f"Y must hold {len(images)} labels and no NaN, got shape {labels.shape}")
    means, variances, _ = compute_class_statistics(images, labels, np.unique(labels))
    return np.stack((means, replace_zero_variances(variances)), axis=1)


def logpobs(X: ArrayLike, theta: ArrayLike) -> Array:
    """Return log p(x | class) for every class and image, shape (classes, images)."""
    images, models = validate_images(X), np.asarray(theta, np.float64)
    if models.shape[1:] != (2, images.shape[1]):
        raise ValueError(
            f"theta must have shape (classes, 2, {images.shape[1]}), got {models.shape}"
        )
    return compute_log_densities(images, models[:, 0], models[:, 1]).T


def validate_images(X: ArrayLike) -> Array:
    """Return X as a float64 matrix, or raise a ValueError."""
    images = np.asarray(X, np.float64)
    if images.ndim != 2 or images.size == 0:
        raise ValueError(f"X must have shape (images, pixels), got {images.shape}")
    if not np.isfinite(images).all():
        raise ValueError("X contains NaN or infinity")
    return images
