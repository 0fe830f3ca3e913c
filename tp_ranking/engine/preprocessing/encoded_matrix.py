"""The features of a matrix that has gaps or NaN. They are computed on demand, and never stored."""

from dataclasses import astuple
from typing import Any

import numpy as np
from numba.extending import register_jitable

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.piecewise_linear import ABOVE, BELOW, MISSING
from tp_ranking.engine.preprocessing.column_statistics import ColumnStatistics
from tp_ranking.engine.preprocessing.matrix_statistics import MatrixStatistics, measure_columns
from tp_ranking.engine.preprocessing.segments import (
    FIRST_INDICATOR,
    FIRST_SLOPE,
    MAIN_SLOPE,
    SHARED_SLOPE,
    Segments,
)

# A feature is (x − origin) × slope + intercept for x from low to high, and 0 for any other number.
_LOW, _HIGH, _ORIGIN, _SLOPE, _INTERCEPT, _VALUE_AT_NAN = _FIELDS = range(6)
_BLOCK_ROWS = 256  # the cache lines of their values stay in the first-level cache
_MIN_BY_ROW_FRACTION = 0.25  # of the columns; a kind in more is summed along the rows of X
_MEASURED_FRACTION = 0.125  # of the size of X, that is encoded at once to be measured


class EncodedMatrix:
    """The features of `segments` for a dense or CSR matrix, in the order of their source columns.

    A sparse feature is shifted so that it is 0 where X is. That changes no ranking.
    """

    def __init__(self, X: Any, segments: Segments) -> None:
        self._X, self._segments = X, segments
        self.sources, self.kinds = map(np.ascontiguousarray, np.nonzero(segments.has_feature.T))
        features_by_kind = _define_features(segments)
        self._features = features_by_kind[self.kinds, :, self.sources].T
        is_row_major = isinstance(X, np.ndarray) and X.strides[1] <= X.strides[0]
        self._is_by_row = is_row_major & (segments.has_feature.mean(axis=1) > _MIN_BY_ROW_FRACTION)
        self._features_by_row = features_by_kind[self._is_by_row]
        self._feature_pointers = np.searchsorted(self.sources, np.arange(X.shape[1] + 1))
        self.shape, self.dtype = (X.shape[0], len(self.sources)), X.dtype

    def compute_statistics(self, matrix: MatrixStatistics) -> ColumnStatistics:
        """Return the statistics of the features. A column with one feature keeps its own."""
        fields = np.array(astuple(matrix.statistics))[:, self.sources]
        statistics = ColumnStatistics(*fields)
        changed = np.flatnonzero(self._segments.has_feature.sum(axis=0)[self.sources] > 1)
        chunk_size = _MEASURED_FRACTION * matrix.statistics.nonzero_fraction.sum() or 1.0
        chunk_ids = statistics.nonzero_fraction[changed].cumsum() // chunk_size
        for chunk in np.split(changed, np.flatnonzero(np.diff(chunk_ids)) + 1):
            measured = measure_columns(self.copy_columns(chunk), matrix.training_set)
            fields[:, chunk] = astuple(measured)
        # The rounding error of a value depends on its magnitude before the origin is subtracted.
        statistics.mean_squared_offset[changed] += np.square(self._features[_ORIGIN, changed])
        return statistics

    def compute_scores(self, w: FloatArray) -> FloatArray:
        """Return ``features @ w``, up to a constant."""
        return self._segments.build_function(w).compute_scores(self._X)

    def sum_weighted_rows(self, row_weights: FloatArray) -> FloatArray:
        """Return ``row_weights @ features``."""
        X, total = self._X, np.zeros(self.shape[1])
        if isinstance(X, np.ndarray):
            by_row = self._is_by_row[self.kinds]
            if by_row.any():
                sums = np.zeros((len(self._features_by_row), X.shape[1]))
                _sum_by_row(X, self._features_by_row, row_weights, sums)
                total[by_row] = sums.T[self._segments.has_feature[self._is_by_row].T]
            _sum_by_column(
                X, np.flatnonzero(~by_row), self.sources, self._features, row_weights, total
            )
        else:
            pointers, features = self._feature_pointers, self._features
            _sum_sparse_rows(X.data, X.indices, X.indptr, pointers, features, row_weights, total)
        return total

    def copy_rows(self, rows: IndexArray, out: Array | None = None) -> Array:
        """Return the features of `rows`, for a dense X. They fill the first columns of `out`."""
        result = np.empty((len(rows), self.shape[1]), self.dtype) if out is None else out
        _encode_dense(self._X, rows, self.sources, self._features, result)
        return result

    def copy_columns(self, indices: IndexArray | slice) -> Any:
        """Return the features at `indices`, in the format of X."""
        sources, features = self.sources[indices], self._features[:, indices]
        if isinstance(self._X, np.ndarray):
            result = np.empty((self.shape[0], len(sources)), self.dtype, order="F")
            _encode_dense(self._X, np.arange(self.shape[0]), sources, features, result)
        else:
            result = self._X[:, sources]
            _encode_entries(result.indices, features, result.data)
        return result


def _define_features(segments: Segments) -> FloatArray:
    """Return the fields of every kind of feature, shape (kinds, fields, columns)."""
    features = np.zeros((len(segments.has_feature), len(_FIELDS), len(segments.median)))
    main, indicators = features[MAIN_SLOPE], features[FIRST_INDICATOR:FIRST_SLOPE]
    slopes, (lower, upper) = features[FIRST_SLOPE:], segments.bounds
    main[_LOW], main[_HIGH], main[_ORIGIN], main[_SLOPE] = lower, upper, segments.median, 1.0
    features[SHARED_SLOPE] = main
    features[SHARED_SLOPE, _LOW], features[SHARED_SLOPE, _HIGH] = -np.inf, np.inf
    for sides in (indicators, slopes):
        sides[BELOW, _LOW], sides[BELOW, _HIGH] = -np.inf, np.nextafter(lower, -np.inf)
        sides[ABOVE, _LOW], sides[ABOVE, _HIGH] = np.nextafter(upper, np.inf), np.inf
    slopes[:, _ORIGIN], slopes[:, _SLOPE] = segments.side_quantiles[1], 1.0
    indicators[:MISSING, _INTERCEPT] = indicators[MISSING, _VALUE_AT_NAN] = 1.0
    return features


@register_jitable(forceinline=True)
def _load_feature(features: FloatArray, k: int) -> tuple[float, ...]:
    """Return the fields of feature `k`. Once they are loaded, a value needs no branch."""
    return (
        features[_LOW, k],
        features[_HIGH, k],
        features[_ORIGIN, k],
        features[_SLOPE, k],
        features[_INTERCEPT, k],
        features[_VALUE_AT_NAN, k],
    )


@register_jitable(forceinline=True)
def _encode_value(feature: tuple[float, ...], x: float) -> float:
    low, high, origin, slope, intercept, value_at_nan = feature
    value = (x - origin) * slope + intercept if (x >= low) & (x <= high) else 0.0
    return value_at_nan if x != x else value


@compile_lazily()
def _encode_dense(
    X: Array, rows: IndexArray, sources: IndexArray, features: FloatArray, result: Array
) -> None:
    for start in range(0, len(rows), _BLOCK_ROWS):
        for k in range(len(sources)):
            j, feature = np.uint64(sources[k]), _load_feature(features, k)
            for i in range(np.uint64(start), np.uint64(min(start + _BLOCK_ROWS, len(rows)))):
                result[i, k] = _encode_value(feature, np.float64(X[np.uint64(rows[i]), j]))


@compile_lazily()
def _encode_entries(columns: Array, features: FloatArray, data: Array) -> None:
    for entry in range(len(data)):
        feature, x = _load_feature(features, columns[entry]), np.float64(data[entry])
        data[entry] = _encode_value(feature, x) - _encode_value(feature, 0.0)


@compile_lazily(fastmath={"reassoc", "contract"})
def _sum_by_row(X: Array, features: FloatArray, row_weights: FloatArray, sums: FloatArray) -> None:
    """Fill `sums`, shape (kinds, columns), from `features`, shape (kinds, fields, columns)."""
    for row in range(len(X)):
        weight = row_weights[row]
        for kind in range(len(features) if weight else 0):
            fields, kind_sums = features[kind], sums[kind]
            for j in range(X.shape[1]):
                kind_sums[j] += weight * _encode_value(
                    _load_feature(fields, j), np.float64(X[row, j])
                )


@compile_lazily(fastmath={"reassoc", "contract"})
def _sum_by_column(
    X: Array,
    indices: IndexArray,
    sources: IndexArray,
    features: FloatArray,
    row_weights: FloatArray,
    total: FloatArray,
) -> None:
    """Fill ``total[indices]``, one feature at a time."""
    for start in range(0, len(X), _BLOCK_ROWS):
        for k in indices:
            j, feature, block_sum = np.uint64(sources[k]), _load_feature(features, k), 0.0
            for row in range(np.uint64(start), np.uint64(min(start + _BLOCK_ROWS, len(X)))):
                block_sum += row_weights[row] * _encode_value(feature, np.float64(X[row, j]))
            total[k] += block_sum


@compile_lazily()
def _sum_sparse_rows(
    data: Array,
    columns: Array,
    row_pointers: Array,
    feature_pointers: IndexArray,
    features: FloatArray,
    row_weights: FloatArray,
    total: FloatArray,
) -> None:
    for row in range(len(row_weights)):
        weight = row_weights[row]
        if weight:
            for entry in range(row_pointers[row], row_pointers[row + 1]):
                j, x = columns[entry], np.float64(data[entry])
                for k in range(feature_pointers[j], feature_pointers[j + 1]):
                    feature = _load_feature(features, k)
                    value = _encode_value(feature, x) - _encode_value(feature, 0.0)
                    total[k] += weight * value
