"""The mean, variance and range of each column of X, computed in one pass."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from tp_common.arrays import Array, BoolArray, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

_ORIGIN_ROWS = 1024  # sampled to estimate a query's mean
_MAX_ORIGIN_ERROR = 0.2  # in standard deviations; the absolute deviations are from that estimate
_CONSTANT_ULPS = 2  # a column that varies by fewer units in the last place is constant
_MEAN_RELATIVE_ERROR = 1e-10  # of a float64 mean over a million rows

# The columns of `sums`: the fields of `ColumnStatistics`, then temporary values for a sparse X.
_VARIANCE, _DEVIATION, _OFFSET, _MINIMUM, _MAXIMUM, _ENTRY_COUNT, _SUM, _WEIGHT = range(8)

# A dense X is read in tiles of adjacent columns. Their running sums are at constant offsets in one
# buffer, which lets the compiler vectorise the loop over the columns.
_TILE_WIDTH = 1024
_COLUMN_MAJOR_TILE_WIDTH = 8  # the processor prefetches only a few columns at once
_TILE_SIZE = 6 * _TILE_WIDTH
_ORIGIN, _SIGNED, _SQUARES, _ABSOLUTES, _LOW, _HIGH = range(0, _TILE_SIZE, _TILE_WIDTH)


@dataclass(frozen=True)
class ColumnStatistics:
    """Weighted statistics, each of shape (features,). Deviations are from the query's mean.

    The variance of a column that contains NaN or infinity is not finite. The minimum and the
    maximum ignore NaN. The last two fields describe a sparse X's stored values, whatever their
    weights; for a dense X, they are 1 and 0.
    """

    variance: FloatArray
    mean_absolute_deviation: FloatArray
    mean_squared_offset: FloatArray  # the mean square of the query's mean
    minimum: FloatArray
    maximum: FloatArray
    nonzero_fraction: FloatArray
    min_nonzero: FloatArray

    def find_constant_columns(self, eps: float) -> BoolArray:
        """Return which columns vary by rounding error only, at the precision `eps`."""
        relative_error = max(_CONSTANT_ULPS * eps, _MEAN_RELATIVE_ERROR)
        return self.variance <= relative_error**2 * self.mean_squared_offset


def compute_column_statistics(
    X: Any, rows: IndexArray, ends: IndexArray, row_weights: FloatArray
) -> ColumnStatistics:
    """Measure a dense or CSR matrix. `rows` is sorted by query, and `ends` has each query's end."""
    sums = np.zeros((X.shape[1], _WEIGHT + 1))
    minimum, maximum = sums[:, _MINIMUM], sums[:, _MAXIMUM]
    minimum[:], maximum[:] = np.inf, -np.inf
    if not row_weights.all():  # skip the rows of weight 0
        kept_positions = np.flatnonzero(row_weights[rows])
        ends = np.unique(np.searchsorted(kept_positions, ends))
        rows, ends = rows[kept_positions], ends[ends > 0]
        with np.errstate(invalid="ignore", over="ignore"):  # propagate NaN and inf from those rows
            sums[:, _VARIANCE] = 0 * np.ravel(X.sum(axis=0, dtype=np.float64))
    if isinstance(X, np.ndarray):
        tile_width = _TILE_WIDTH if X.strides[1] <= X.strides[0] else _COLUMN_MAJOR_TILE_WIDTH
        _accumulate_dense(X, rows, ends, row_weights, tile_width, np.empty(_TILE_SIZE), sums)
        nonzero_fraction, min_nonzero = np.ones(X.shape[1]), np.zeros(X.shape[1])
    else:
        buffer = np.empty(X.shape[1] + 1, np.int64)
        _accumulate_sparse(X.data, X.indices, X.indptr, rows, ends, row_weights, buffer, sums)
        nonzero_fraction, min_nonzero = sums[:, _ENTRY_COUNT] / len(rows), minimum.copy()
        has_implicit_zero = nonzero_fraction < 1
        np.minimum(minimum, 0, out=minimum, where=has_implicit_zero)
        np.maximum(maximum, 0, out=maximum, where=has_implicit_zero)
    variance, deviation, offset = np.maximum(sums.T[:_MINIMUM], 0, order="C") / row_weights.sum()
    return ColumnStatistics(
        variance, deviation, offset, minimum, maximum, nonzero_fraction, min_nonzero
    )


@register_jitable
def _get_row(
    rows: IndexArray, row_weights: FloatArray, position: int, last: int
) -> tuple[np.uint64, float]:
    """Return the row at `position` and its weight, which is 0 beyond the position `last`."""
    row = np.uint64(rows[position if position < last else last])
    return row, row_weights[row] * (position <= last)


@compile_lazily(fastmath={"contract"})
def _accumulate_dense(
    X: Array,
    rows: IndexArray,
    ends: IndexArray,
    row_weights: FloatArray,
    tile_width: int,
    tile: FloatArray,
    sums: FloatArray,
) -> None:
    """Fill `sums` with the fields of `ColumnStatistics`, before division by the total weight.

    Every query must have a row, and every row in `rows` a positive weight.

    To avoid cancellation, deviations are taken from an origin. A first pass, over a sample of the
    query, moves the origin from one row to the sample's mean, which is exact for a constant column.
    The second pass reads all rows. A third is needed only if the sample was biased, as when a
    column is periodic.
    """
    for first in range(0, X.shape[1], tile_width):
        width = tile_width if first + tile_width < X.shape[1] else X.shape[1] - first
        for query in range(len(ends)):
            start, last = ends[query - 1] if query else 0, ends[query] - 1
            for j in range(width):
                tile[_ORIGIN + j] = X[rows[start], first + j]

            total_weight, stride = 0.0, 1 + (last - start) // _ORIGIN_ROWS
            for pass_index in range(3):
                for j in range(width):
                    tile[_ORIGIN + j] += tile[_SIGNED + j] / total_weight if total_weight else 0.0
                    tile[_SIGNED + j] = tile[_SQUARES + j] = tile[_ABSOLUTES + j] = 0.0
                    tile[_LOW + j], tile[_HIGH + j] = math.inf, -math.inf
                total_weight = 0.0
                for position in range(start, last + 1, 4 * stride):
                    batch = (  # four rows for each access to the running sums
                        _get_row(rows, row_weights, position, last),
                        _get_row(rows, row_weights, position + stride, last),
                        _get_row(rows, row_weights, position + 2 * stride, last),
                        _get_row(rows, row_weights, position + 3 * stride, last),
                    )
                    total_weight += batch[0][1] + batch[1][1] + batch[2][1] + batch[3][1]
                    for j in range(width):
                        origin, low, high = tile[_ORIGIN + j], tile[_LOW + j], tile[_HIGH + j]
                        shift, squares = tile[_SIGNED + j], tile[_SQUARES + j]
                        absolutes = tile[_ABSOLUTES + j]
                        for row, weight in batch:
                            x = X[row, np.uint64(first + j)]
                            deviation = weight * (x - origin)
                            shift += deviation
                            squares += deviation * (x - origin)
                            absolutes += abs(deviation)
                            low = x if x < low else low
                            high = x if x > high else high
                        tile[_SIGNED + j], tile[_SQUARES + j] = shift, squares
                        tile[_ABSOLUTES + j], tile[_LOW + j], tile[_HIGH + j] = absolutes, low, high
                is_origin_close, stride = pass_index > 0, 1
                for j in range(width):
                    max_squared_sum = _MAX_ORIGIN_ERROR**2 * total_weight * tile[_SQUARES + j]
                    if tile[_SIGNED + j] * tile[_SIGNED + j] > max_squared_sum:
                        is_origin_close = False
                if is_origin_close:
                    break

            for j in range(width):
                error = tile[_SIGNED + j] / total_weight
                mean, low, high = tile[_ORIGIN + j] + error, tile[_LOW + j], tile[_HIGH + j]
                sums[first + j, _VARIANCE] += tile[_SQUARES + j] - total_weight * error * error
                sums[first + j, _DEVIATION] += tile[_ABSOLUTES + j]
                sums[first + j, _OFFSET] += total_weight * mean * mean
                if low < sums[first + j, _MINIMUM]:
                    sums[first + j, _MINIMUM] = low
                if high > sums[first + j, _MAXIMUM]:
                    sums[first + j, _MAXIMUM] = high


@compile_lazily()
def _accumulate_sparse(
    data: Array,
    columns: Array,
    row_pointers: Array,
    rows: IndexArray,
    ends: IndexArray,
    row_weights: FloatArray,
    used_columns: IndexArray,
    sums: FloatArray,
) -> None:
    """Do as `_accumulate_dense` for CSR arrays, and count each column's stored entries.

    `used_columns` is a buffer for the columns in which the current query has an entry. To avoid a
    branch, every entry writes its column to the next free index, so the buffer has a spare one.
    """
    for query in range(len(ends)):
        start, total_weight, used_count = ends[query - 1] if query else 0, 0.0, 0
        for position in range(start, ends[query]):
            row, weight = rows[position], row_weights[rows[position]]
            total_weight += weight
            for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
                j = used_columns[used_count] = np.uint64(columns[entry])
                used_count += sums[j, _WEIGHT] == 0
                sums[j, _SUM] += weight * data[entry]
                sums[j, _WEIGHT] += weight

        for position in range(start, ends[query]):
            row, weight = rows[position], row_weights[rows[position]]
            for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
                j, x = np.uint64(columns[entry]), data[entry]
                deviation = abs(x - sums[j, _SUM] / total_weight)
                sums[j, _VARIANCE] += weight * deviation * deviation
                sums[j, _DEVIATION] += weight * deviation
                sums[j, _MINIMUM] = x if x < sums[j, _MINIMUM] else sums[j, _MINIMUM]
                sums[j, _MAXIMUM] = x if x > sums[j, _MAXIMUM] else sums[j, _MAXIMUM]
                sums[j, _ENTRY_COUNT] += 1

        for index in range(used_count):  # add the implicit zeros, and reset the temporary values
            j = np.uint64(used_columns[index])
            zero_weight, mean = total_weight - sums[j, _WEIGHT], sums[j, _SUM] / total_weight
            sums[j, _VARIANCE] += zero_weight * mean * mean
            sums[j, _DEVIATION] += zero_weight * abs(mean)
            sums[j, _OFFSET] += total_weight * mean * mean
            sums[j, _SUM] = sums[j, _WEIGHT] = 0.0
