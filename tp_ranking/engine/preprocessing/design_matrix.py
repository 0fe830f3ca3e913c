"""The scaled feature matrix that the solver multiplies, without a copy of X."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tp_common import products
from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.piecewise_linear import PiecewiseLinear
from tp_ranking.engine.preprocessing import row_sample, sparse_products
from tp_ranking.engine.preprocessing.encoded_matrix import EncodedMatrix
from tp_ranking.engine.preprocessing.matrix_statistics import MatrixStatistics
from tp_ranking.engine.preprocessing.row_space import RowSpace
from tp_ranking.engine.preprocessing.scaling import RARE_FRACTION, compute_robust_scales
from tp_ranking.engine.preprocessing.segments import MAIN_SLOPE, Segments
from tp_ranking.engine.preprocessing.training_set import TrainingSet

_MAX_UNCENTRED_GRAM_RATIO = 10.0  # of the squared offset to the variance
_ROW_SPACE_EPS = 1e-12  # covers the jitter of the factorisation
_CHUNK_ENTRIES = 2**18  # fits in a processor's cache
# Rows further from the origin than this many standard deviations are centred before a product.
_MAX_OFFSET_RATIO = {"float32": 30.0, "float64": 1e4}


class DesignMatrix:
    """Represents the features of X, divided by their scales. Only differences in a query matter.

    Parameters
    ----------
    training_set : TrainingSet
    robust : bool
        If False, every scale is 1 and no column is split at a gap.

    Attributes
    ----------
    X : ndarray, CSR matrix or EncodedMatrix
        The features, which are the columns of the training matrix unless it has a gap or NaN.
    is_dense : bool
    rare_column_count : int
    variance : float
        The mean squared distance from a row to its query's mean, over the usable queries.
    column_variances : ndarray
        The terms of `variance`.
    radius : float
        The root mean square norm of the rows as they enter a product.
    eps : float
        The precision of the products.
    """

    def __init__(self, training_set: TrainingSet, robust: bool) -> None:
        self.training_set, self._matrix = training_set, MatrixStatistics(training_set)
        self._segments = segments = Segments.fit(self._matrix, split_at_gaps=robust)
        self.X: Any = self._matrix.X
        self.is_dense = isinstance(self.X, np.ndarray)
        statistics, varying_fraction = self._matrix.statistics, segments.varying_fraction
        self._main_features: IndexArray | slice = slice(None)
        if not segments.are_linear:
            self.X = EncodedMatrix(self.X, segments)
            statistics = self.X.compute_statistics(self._matrix)
            self._main_features = np.flatnonzero(self.X.kinds == MAIN_SLOPE)
            varying_fraction = np.ones(self.X.shape[1])  # the other features keep their own scales
            varying_fraction[self._main_features] = segments.varying_fraction
        if not np.isfinite(statistics.variance + statistics.mean_squared_offset).all():
            raise ValueError("X contains values too large to square: rescale it")

        self.eps = float(np.finfo(self.X.dtype).eps)
        is_constant = statistics.find_constant_columns(self.eps)
        self.rare_column_count = np.count_nonzero(~is_constant & (varying_fraction < RARE_FRACTION))
        self._scales = np.ones(self.X.shape[1])
        if robust:
            self._scales = compute_robust_scales(statistics, varying_fraction, is_constant)
        self._multipliers = 1 / self._scales
        self.column_variances = np.where(is_constant, 0, statistics.variance) * self._multipliers**2
        self.variance = float(self.column_variances.sum())

        # A large value common to a query's rows, such as a date, causes catastrophic cancellation.
        # Dense rows are then centred on one row of their query. Sparse rows would become dense.
        squared_offset = float(statistics.mean_squared_offset @ self._multipliers**2)
        max_ratio = _MAX_OFFSET_RATIO[self.X.dtype.name]
        has_large_offset = squared_offset > max_ratio**2 * self.variance
        self._origin_rows: IndexArray | None = None
        self._row_space: RowSpace | None = None
        self._squared_offset = squared_offset
        if has_large_offset and isinstance(self.X, np.ndarray):
            self._origin_rows, squared_offset = _find_origin_rows(training_set), 0.0
        if not isinstance(self.X, np.ndarray):  # the other products always compute in float64
            self.eps = float(np.finfo(np.float64).eps)
        self.radius = math.sqrt(squared_offset + self.variance)

    def switch_to_row_space(self) -> None:
        """Replace a wide dense X by the square matrix that gives the same problem."""
        origin_rows, self._origin_rows = None, None
        if self._squared_offset > _MAX_UNCENTRED_GRAM_RATIO * self.variance:
            origin_rows = _find_origin_rows(self.training_set)
            self.radius = math.sqrt(2 * self.variance)  # the distance between two rows
        self._row_space = RowSpace(self.X, origin_rows, self._multipliers)
        self.X, self.eps = self._row_space.factor, max(self.eps, _ROW_SPACE_EPS)
        self._multipliers = np.ones(len(self.X))
        self.column_variances = np.full(len(self.X), self.variance / len(self.X))

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def unscale_weights(self, w: FloatArray) -> FloatArray:
        """Return the weights of the unscaled features that correspond to `w`."""
        if self._row_space:
            w = self._row_space.expand_weights(w)
        return w / self._scales

    def build_function(self, w: FloatArray) -> PiecewiseLinear:
        """Return the function that gives unencoded rows the scores that `w` gives here."""
        function = self._segments.build_function(self.unscale_weights(w))
        if not self._segments.are_linear:
            self._segments.extend_main_lines(function)
        fill_values = 0.0, [[-np.inf], [np.inf]], 0.0, 0.0
        return PiecewiseLinear(*map(self._matrix.expand_columns, function, fill_values))

    def get_scales(self) -> FloatArray:
        """Return the scale of each column's main segment, which is infinite for a constant one."""
        return self._matrix.expand_columns(self._scales[self._main_features], np.inf)

    def compute_scores(self, w: FloatArray) -> FloatArray:
        """Return X @ w, up to a constant for each query."""
        if isinstance(self.X, EncodedMatrix):
            return self.X.compute_scores(w * self._multipliers)
        if not self.is_dense:
            return sparse_products.compute_scores(self.X, w * self._multipliers)
        coefficients = (w * self._multipliers).astype(self.X.dtype, copy=False)
        if self._origin_rows is None:
            scores = self.X @ coefficients
        else:
            chunks = map(self._centre_rows, self._iter_chunks())
            scores = np.concatenate([chunk @ coefficients for chunk in chunks])
        return scores.astype(np.float64, copy=False)

    def sum_weighted_rows(self, row_weights: Array) -> FloatArray:
        """Return row_weights @ X, for weights that sum to zero in each query."""
        if isinstance(self.X, EncodedMatrix):
            return self.X.sum_weighted_rows(row_weights) * self._multipliers
        if not self.is_dense:
            return sparse_products.sum_weighted_rows(self.X, row_weights) * self._multipliers
        row_weights = row_weights.astype(self.X.dtype, copy=False)
        if self._origin_rows is None:
            return products.sum_weighted_rows(self.X, row_weights) * self._multipliers
        total = np.zeros(self.X.shape[1])
        for rows in self._iter_chunks():
            total += row_weights[rows] @ self._centre_rows(rows)
        return total * self._multipliers

    def sample_rows(self, row_weights: FloatArray, max_count: int) -> Array:
        """Return a matrix S of at most `max_count` rows, for a dense X of one query.

        SᵀS estimates the sum of weight × z zᵀ, where z is a row minus the medians, followed by 1.
        """
        rows, weights = row_sample.select_weighted_rows(row_weights, max_count)
        X, origin, column_count = self.X, self._segments.median, self.shape[1]
        sample = np.empty((len(rows), column_count + 1), X.dtype)
        if isinstance(X, EncodedMatrix):  # its features are already centred
            X.copy_rows(rows, out=sample)
            X, rows, origin = sample, np.arange(len(rows)), np.zeros(column_count)
        origin, multipliers = origin.astype(X.dtype), self._multipliers.astype(X.dtype)
        row_sample.fill_weighted_rows(X, rows, weights, origin, multipliers, sample)
        return sample

    def copy_rows(self, rows: IndexArray) -> Array:
        """Return the scaled `rows`, for a dense X."""
        if isinstance(self.X, EncodedMatrix):
            selected = self.X.copy_rows(rows)
        elif self._origin_rows is None and self.X.flags.c_contiguous:
            selected = self.X.take(rows, axis=0)  # faster than indexing
        else:
            selected = self._centre_rows(rows)
        selected *= self._multipliers.astype(selected.dtype)
        return selected

    def _centre_rows(self, rows: IndexArray | slice) -> Array:
        if self._origin_rows is None:
            return self.X[rows]
        origin_rows = self._origin_rows[rows] if len(self._origin_rows) > 1 else self._origin_rows
        return self.X[rows] - self.X[origin_rows]

    def _iter_chunks(self) -> Iterator[slice]:
        row_count, column_count = self.X.shape
        chunk_size = max(1, _CHUNK_ENTRIES // column_count)
        return (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size))


def _find_origin_rows(training_set: TrainingSet) -> IndexArray:
    """Return, for each row, its query's first row of non-zero weight; one index for one query."""
    rows, ends = training_set.rows_by_query
    weighted_positions = np.flatnonzero(training_set.repeat_counts[rows])
    starts = np.r_[0, ends[:-1]]
    first = np.searchsorted(weighted_positions, starts).clip(max=len(weighted_positions) - 1)
    origin_rows = rows[weighted_positions[first]]
    return origin_rows if training_set.query is None else origin_rows[training_set.query]
