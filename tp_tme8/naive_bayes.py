"""Fit the Gaussian model with priors and smoothed variances, for the classifier and the layer."""

from typing import NamedTuple

import numpy as np

from tp_common.arrays import Array
from tp_common.validation import check_positive
from tp_tme8.gaussian import compute_class_statistics, compute_log_densities

_MAX_VARIANCE_RATIO = 4.0  # variances within this ratio are not shrunk
_DEFAULT_SHRINKAGE = 0.2  # much more would hide that classes differ in spread
_MIN_SHRINKAGE = 1e-6  # only removes variances of zero
_SELECTION_ROWS = 400  # enough to resolve a few points of accuracy
_MIN_CLASS_SIZE = 30  # smaller classes overfit, so they are excluded from the selection
_MIN_WITHIN_VARIANCE = 1e-7  # relative to the variance between classes
_RELATIVE_ROUNDING = 1e-14  # a smaller spread, relative to the mean, is rounding error


class GaussianParameters(NamedTuple):
    """A fitted model, in the order of `GaussianLayer`'s weights."""

    means: Array
    variances: Array  # smoothed, for classifying
    pixel_range: Array
    log_priors: Array  # zeros for the lab's model, which has no prior
    sampling_variances: Array


def fit_gaussians(
    X: Array, class_indices: Array, var_smoothing: float | str, weights: Array | None = None
) -> GaussianParameters:
    """Fit the model that `GaussianClassifier` documents. Every class must occur in the data."""
    class_sizes = np.bincount(class_indices, weights)
    classes = np.arange(len(class_sizes))
    means, variances, pixel_range = compute_class_statistics(X, class_indices, classes, weights)
    if not np.isfinite(pixel_range).all():  # saves a separate pass over X
        raise ValueError("X contains NaN or infinity")
    if var_smoothing != "auto":
        fraction = check_positive(var_smoothing, "var_smoothing, unless 'auto',", zero_allowed=True)
        smoothed = variances + fraction * variances.max()
        return GaussianParameters(means, smoothed, pixel_range, np.zeros(len(classes)), smoothed)

    priors = class_sizes / class_sizes.sum()
    is_eligible = class_sizes[class_indices] >= _MIN_CLASS_SIZE
    rows = _sample_rows(is_eligible if weights is None else is_eligible * weights)
    candidates = _list_smoothed_variances(means, variances, priors)
    smoothed = _select_variances(X[rows], class_indices[rows], means, candidates, np.log(priors))
    return GaussianParameters(means, smoothed, pixel_range, np.log(priors), variances)


def _sample_rows(repeat_counts: Array) -> Array:
    """Return a seeded sample of `_SELECTION_ROWS` row indices, as if each row were repeated."""
    cumulative_counts = np.cumsum(repeat_counts)
    total = int(cumulative_counts[-1])
    positions = np.random.default_rng(0).choice(total, min(total, _SELECTION_ROWS), replace=False)
    return np.searchsorted(cumulative_counts, positions, side="right")


def _select_variances(
    X: Array, class_indices: Array, means: Array, candidates: list[Array], log_priors: Array
) -> Array:
    """Return the first candidate, unless another classifies X significantly better."""
    scores = [compute_log_densities(X, means, variances) + log_priors for variances in candidates]
    is_correct = np.argmax(scores, axis=2) == class_indices
    gains = is_correct.sum(axis=1) - is_correct[0].sum()
    standard_errors = np.sqrt((is_correct != is_correct[0]).sum(axis=1))
    return candidates[np.argmax(gains - standard_errors)]


def _list_smoothed_variances(means: Array, variances: Array, priors: Array) -> list[Array]:
    """Return three shrinkages of each column's variances towards their mean, whatever its scale.

    The default comes first: without it, one unusual value excludes a class in which the column is
    nearly constant. The minimal shrinkage suits classes that differ by their spread. A pooled
    variance suits columns that are nearly always 0.
    """
    overall_means = priors @ means
    within, between = priors @ variances, priors @ (means - overall_means) ** 2
    min_variances = _MIN_WITHIN_VARIANCE * between
    # A constant column is uninformative, provided that all classes have the same variance.
    is_constant = within + between <= (_RELATIVE_ROUNDING * overall_means) ** 2
    constant_variances = np.where(overall_means == 0, 1, overall_means**2)

    def shrink(shrinkage: Array | float) -> Array:
        shrunk = variances + shrinkage * (within - variances)
        return np.where(is_constant, constant_variances, np.maximum(shrunk, min_variances))

    are_unequal = variances.max(axis=0) > _MAX_VARIANCE_RATIO * variances.min(axis=0)
    shrinkages = (_DEFAULT_SHRINKAGE * are_unequal, _MIN_SHRINKAGE * are_unequal, 1.0)
    return [shrink(shrinkage) for shrinkage in shrinkages]
