"""The scaled feature matrix that the solver multiplies, without a copy of X."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tp_common import products
from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.preprocessing import sparse_products
from tp_ranking.engine.preprocessing.measured_matrix import MeasuredMatrix
from tp_ranking.engine.preprocessing.row_sample import sample_weighted_rows
from tp_ranking.engine.preprocessing.row_space import RowSpace
from tp_ranking.engine.preprocessing.scaling import compute_robust_scales
from tp_ranking.engine.preprocessing.training_set import TrainingSet

_MAX_UNCENTRED_GRAM_RATIO = 10.0  # of the squared offset to the variance
_ROW_SPACE_EPS = 1e-12  # covers the jitter of the factorisation
_CHUNK_ENTRIES = 2**18  # fits in a processor's cache
# Rows further from the origin than this many standard deviations are centred before a product.
_MAX_OFFSET_RATIO = {"float32": 30.0, "float64": 1e4}


class DesignMatrix:
    """Represents ``encoder.transform(X) / scales``. Only differences within a query matter.

    Parameters
    ----------
    training_set : TrainingSet
    robust : bool
        If False, every scale is 1 and only NaN is encoded.

    Attributes
    ----------
    encoder : OutlierEncoder
    has_large_offset : bool
        Whether the rows are so far from the origin that their scores need float64.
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
        matrix = MeasuredMatrix(training_set)
        self.encoder, cells = matrix.fit_outlier_encoder(has_bounds=robust)
        if cells and cells.rows.size:
            training_set = replace(training_set, X=self.encoder.encode_cells(training_set.X, cells))
            matrix = MeasuredMatrix(training_set)
        statistics = matrix.statistics
        if not np.isfinite(statistics.variance + statistics.mean_squared_offset).all():
            raise ValueError("X contains values too large to square: rescale it")

        self.training_set, self._matrix, self.X = training_set, matrix, matrix.X
        self.eps = float(np.finfo(self.X.dtype).eps)
        is_constant = statistics.find_constant_columns(self.eps)
        self._scales = np.ones(self.X.shape[1])
        if robust:
            self._scales = compute_robust_scales(matrix.sample, statistics, is_constant)
        self._multipliers = 1 / self._scales
        self.column_variances = np.where(is_constant, 0, statistics.variance) * self._multipliers**2
        self.variance = float(self.column_variances.sum())

        # A large value common to a query's rows, such as a date, causes catastrophic cancellation.
        # Dense rows are then centred on one row of their query. Sparse rows would become dense.
        squared_offset = float(statistics.mean_squared_offset @ self._multipliers**2)
        max_ratio = _MAX_OFFSET_RATIO[self.X.dtype.name]
        self.has_large_offset = squared_offset > max_ratio**2 * self.variance
        self._origin_rows: IndexArray | None = None
        self._row_space: RowSpace | None = None
        self._squared_offset = squared_offset
        if self.has_large_offset and isinstance(self.X, np.ndarray):
            self._origin_rows, squared_offset = _find_origin_rows(training_set), 0.0
        if not isinstance(self.X, np.ndarray):  # `sparse_products` always computes in float64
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
        """Return the coefficients that give the same scores on the encoded X as `w` gives here."""
        if self._row_space:
            w = self._row_space.expand_weights(w)
        return self._matrix.expand_columns(w / self._scales, 0.0)

    def get_scales(self) -> FloatArray:
        """Return the scale of each original column, which is infinite for a constant one."""
        return self._matrix.expand_columns(self._scales, np.inf)[: len(self.encoder.medians)]

    def compute_scores(self, w: FloatArray) -> FloatArray:
        """Return X @ w, up to a constant for each query."""
        if not isinstance(self.X, np.ndarray):
            return sparse_products.compute_scores(self.X, w * self._multipliers)
        coefficients = (w * self._multipliers).astype(self.X.dtype, copy=False)
        if self._origin_rows is None:
            scores = self.X @ coefficients
        else:
            chunks = map(self._centre_rows, self._iterate_chunks())
            scores = np.concatenate([chunk @ coefficients for chunk in chunks])
        return scores.astype(np.float64, copy=False)

    def sum_weighted_rows(self, row_weights: Array) -> FloatArray:
        """Return row_weights @ X, for weights that sum to zero in each query."""
        if not isinstance(self.X, np.ndarray):
            return sparse_products.sum_weighted_rows(self.X, row_weights) * self._multipliers
        row_weights = row_weights.astype(self.X.dtype, copy=False)
        if self._origin_rows is None:
            return products.sum_weighted_rows(self.X, row_weights) * self._multipliers
        total = np.zeros(self.X.shape[1])
        for rows in self._iterate_chunks():
            total += row_weights[rows] @ self._centre_rows(rows)
        return total * self._multipliers

    def sample_rows(self, row_weights: FloatArray, max_count: int) -> Array:
        """Return a matrix S of at most `max_count` rows, for a dense X of one query.

        SᵀS estimates the sum of weight × z zᵀ, where z is a row minus the medians, followed by 1.
        """
        row_count, column_count = self.shape
        interval = row_weights.sum() / max_count if max_count < row_count else 0.0
        sample = np.empty((min(max_count, row_count), column_count + 1), self.X.dtype)
        origin = self._matrix.sample.median.astype(sample.dtype)
        multipliers = self._multipliers.astype(sample.dtype)
        count = sample_weighted_rows(self.X, origin, multipliers, row_weights, interval, sample)
        return sample[:count]

    def copy_rows(self, rows: IndexArray) -> Array:
        """Return the scaled `rows`, for a dense X."""
        if self._origin_rows is None and self.X.flags.c_contiguous:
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

    def _iterate_chunks(self) -> Iterator[slice]:
        row_count, column_count = self.X.shape
        chunk_size = max(1, _CHUNK_ENTRIES // column_count)
        return (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size))


def _find_origin_rows(training_set: TrainingSet) -> IndexArray:
    """Return, for each row, its query's first row of non-zero weight; one index for one query."""
    rows, ends = training_set.sort_by_query()
    weighted_positions = np.flatnonzero(training_set.repeat_counts[rows])
    starts = np.r_[0, ends[:-1]]
    first = np.searchsorted(weighted_positions, starts).clip(max=len(weighted_positions) - 1)
    origin_rows = rows[weighted_positions[first]]
    return origin_rows if training_set.query is None else origin_rows[training_set.query]
