"""Initial estimates of the inverse Hessian, which save L-BFGS iterations.

A row's weight in the loss's gradient depends mostly on its own score. The slope of that dependence
is the row's *curvature*, and the Hessian is close to the covariance of the rows weighted by it.
"""

from functools import partial

import numpy as np
from scipy.linalg import get_blas_funcs

from tp_common.arrays import Array, FloatArray
from tp_common.logistic.lbfgs import Preconditioner
from tp_ranking.engine.histogram import ScoreHistogram
from tp_ranking.engine.optimization.line_search import Loss, Point
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

_MAX_FEATURES = 2048  # past this, factorising costs more than the iterations that it saves
_MIN_ROWS_PER_FEATURE = 12
_MIN_SAMPLES, _MIN_SAMPLES_PER_FEATURE, _MAX_SAMPLES_PER_FEATURE = 3000, 3, 400
_SAMPLE_COST_RATIO = 16  # times rows / features: such a sample costs about one iteration
_SHRINKAGE = 0.3  # times features / samples, of the column variances that are added to a sample's

_CURVATURE_BINS = 32
_CURVATURE_AT_ZERO = 3.0  # at w = 0, per unit of a row's weight in the gradient
_SLOPE_SMOOTHING = 0.3  # the fraction of the curvature that is spread like the rows' weights
_SCALING_STEP = 0.2  # of the finite difference along w
_DIAGONAL_CURVATURE = 0.2  # per unit of variance; from 0.1 to 0.3 does as well
_INITIAL_CURVATURE = 0.1  # along the first step, relative to the rows' variance
_JITTER_FACTOR = 50  # times eps × trace
_MIN_RADIUS = 1e-12  # beyond this or its inverse, the squares of the rows could overflow float32
_MIN_DIVISOR = 1e-150


def build_diagonal_preconditioner(
    design: DesignMatrix, gradient: FloatArray, alpha: float
) -> Preconditioner:
    """Return a diagonal preconditioner, which helps when column variances differ, as for words.

    It ignores correlations between columns, so it is scaled down to give a safe first step.
    """
    inverse = 1 / (alpha + _DIAGONAL_CURVATURE * design.column_variances)
    safe_step = 1 / (alpha + _INITIAL_CURVATURE * design.variance)
    predicted_decrease = dot(gradient, inverse * gradient)
    scale = safe_step * dot(gradient, gradient) / predicted_decrease if predicted_decrease else 1.0
    return partial(np.multiply, scale * inverse)


def is_tall(design: DesignMatrix) -> bool:
    """Return whether X has so many rows per column that the hinge is almost smooth."""
    return design.shape[0] >= _MIN_ROWS_PER_FEATURE * design.shape[1]


def count_effective_features(design: DesignMatrix) -> float:
    """Return the participation ratio of the variances: all columns if equal, 1 if one dominates."""
    fractions = design.column_variances / (design.variance or 1.0)
    return 1 / (dot(fractions, fractions) or 1.0)


def can_estimate_hessian(design: DesignMatrix) -> bool:
    """Return whether X is one dense query with enough rows for a full preconditioner to help."""
    is_one_dense_query = design.is_dense and design.training_set.query is None
    has_few_columns = is_tall(design) and 1 < design.shape[1] <= _MAX_FEATURES
    return is_one_dense_query and has_few_columns and _MIN_RADIUS < design.radius < 1 / _MIN_RADIUS


def estimate_hessian(design: DesignMatrix, point: Point, loss: Loss) -> Array:
    """Return an estimate of the loss's Hessian in w at `point`."""
    if not point.squared_norm:
        return _estimate_covariance(design, _CURVATURE_AT_ZERO * np.abs(point.row_weights))
    hessian = _estimate_covariance(design, _estimate_curvatures(design, point))
    _correct_curvature_along_w(hessian, point, loss)
    return hessian


def factorize_hessian(hessian: Array, alpha: float) -> Preconditioner:
    """Return the product with the inverse of `hessian` + alpha I."""
    regularized = hessian.copy()
    regularized.flat[:: len(hessian) + 1] += alpha + _compute_jitter(hessian)
    upper = np.linalg.cholesky(regularized).T
    solve = get_blas_funcs("trsv", [upper])
    return lambda vector: solve(upper, solve(upper, vector, trans=1))


def _compute_jitter(matrix: Array) -> float:
    """Return a value for the diagonal that keeps `matrix` positive definite despite rounding."""
    return float(_JITTER_FACTOR * np.finfo(matrix.dtype).eps * matrix.trace())


def _estimate_curvatures(design: DesignMatrix, point: Point) -> FloatArray:
    """Return each row's curvature: the slope of the mean weight between the neighbouring bins."""
    histogram = ScoreHistogram(design.training_set.queries, point.scores, _CURVATURE_BINS)
    weight_sums, split = histogram.sum_by_bin(point.row_weights), histogram.positive_bin_count
    bin_count = len(weight_sums)
    above, below = np.arange(-1, bin_count - 1), np.arange(1, bin_count + 1)
    above[0], below[split - 1], above[split], below[-1] = 0, split - 1, split, bin_count - 1
    weights, means = weight_sums / histogram.counts, histogram.means
    slopes = (weights[above] - weights[below]) / (means[above] - means[below] + _MIN_DIVISOR)
    curvatures, magnitudes = np.abs(slopes) * histogram.counts, np.abs(weight_sums)
    magnitudes *= curvatures.sum() / (magnitudes.sum() + _MIN_DIVISOR)
    return histogram.distribute_to_rows(curvatures + _SLOPE_SMOOTHING * (magnitudes - curvatures))


def _estimate_covariance(design: DesignMatrix, curvatures: FloatArray) -> Array:
    """Return the sum over the rows of curvature × (x − mean)(x − mean)ᵀ, from a sample of them."""
    n, d = design.shape
    useful_count = min(_SAMPLE_COST_RATIO * n // d, _MAX_SAMPLES_PER_FEATURE * d)
    sample_count = max(useful_count, _MIN_SAMPLES_PER_FEATURE * d, _MIN_SAMPLES)
    rows = design.sample_rows(curvatures, sample_count)
    moments = rows.T @ rows
    weighted_sum, total = moments[d, :d], float(moments[d, d])
    covariance = moments[:d, :d] - weighted_sum[:, None] * (weighted_sum / (total or 1.0))
    covariance.flat[:: d + 1] += _compute_jitter(moments[:d, :d])  # the subtraction cancels
    if sample_count < n:  # a sample can miss the few rows in which a column varies
        covariance.flat[:: d + 1] += _SHRINKAGE * d / sample_count * total * design.column_variances
    return covariance


def _correct_curvature_along_w(hessian: Array, point: Point, loss: Loss) -> None:
    """Rescale `hessian` along w, in place. That direction changes no rank, so it is flatter."""
    scaled_weights = loss.evaluate((1 + _SCALING_STEP) * point.scores)[1]
    derivative_change = dot(scaled_weights, point.scores) - dot(point.row_weights, point.scores)
    product = hessian @ point.w
    actual, estimated = derivative_change / _SCALING_STEP, dot(product, point.w)
    if actual > _MIN_DIVISOR and estimated > _MIN_DIVISOR:
        product /= estimated
        hessian += product[:, None] * ((actual - estimated) * product)
