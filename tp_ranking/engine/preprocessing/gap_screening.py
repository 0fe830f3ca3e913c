"""Find the few columns that may have a gap, without sorting any column.

Leaving values out can only widen an interval between consecutive values. So a sample that holds a
column's minimum and maximum has a gap wherever the column has one, provided that a cluster may be a
smaller fraction of the sample than of the column, to allow for sampling error.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from tp_common.arrays import Array, BoolArray, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.preprocessing import gaps
from tp_ranking.engine.preprocessing.gaps import (
    CLUSTER_FRACTION,
    MIN_CLUSTER_ROWS,
    measure_clusters,
)
from tp_ranking.engine.preprocessing.matrix_statistics import MatrixStatistics

_MAX_RANGE_RATIO = 20.0  # of a column's range to its densest quarter; a gap makes it 25 or more
# The cluster's fraction for each sample size. A long tail looks like a gap in the first sample.
_CLUSTER_FRACTIONS = {24: 0.25, 1024: 0.42}
_ROW_FRACTION = 0.25  # for a cluster of rows; a sample does not know how frequent the mode is
_MOSTLY_ZERO_VARYING_FRACTION = 0.025  # of a sample; a column of 10% practically never shows it
_SCATTERED_ROWS_PER_VALUE = 8  # rows from all over X are read first, in case X is sorted
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples, modulo 1, are evenly spread at any length
_KNOWN_COUNT = 4  # the minimum, the median, the maximum, and a sparse column's implicit zero
_BLOCK_ROWS = 1024  # of a column-major X, tested at once
_MIN_OPEN_FRACTION = 0.125  # of the columns, from which one vectorised test of a whole row pays


def find_gap_candidates(matrix: MatrixStatistics) -> IndexArray:
    """Return the columns that may have a gap."""
    statistics, sample = matrix.statistics, matrix.sample
    is_mostly_zero = (sample.median == 0) & (
        sample.varying_fraction < _MOSTLY_ZERO_VARYING_FRACTION
    )
    is_mostly_zero |= statistics.nonzero_fraction <= 1 - gaps.MOSTLY_ZERO_FRACTION
    with np.errstate(over="ignore"):
        column_ranges = statistics.maximum - statistics.minimum
        is_candidate = column_ranges > _MAX_RANGE_RATIO * sample.min_quarter_range
        max_without_gap = gaps.GAP_RATIO * gaps.MIN_WIDTH_PER_VALUE * statistics.min_nonzero
    is_candidate &= ~(
        is_mostly_zero & (statistics.minimum == 0) & (column_ranges < max_without_gap)
    )

    columns = np.flatnonzero(is_candidate)
    implicit_zero = np.where(statistics.nonzero_fraction < 1, 0.0, sample.median)
    known_values = statistics.minimum, sample.median, statistics.maximum, implicit_zero
    for size, fraction in _CLUSTER_FRACTIONS.items():
        if not columns.size:
            break
        known = np.array([values[columns] for values in known_values])
        values, sizes = _sample_other_values(matrix, columns, known, size)
        may_have_gap, buffers = np.empty(len(columns), np.bool_), np.empty((3, values.shape[1]))
        _test_samples(
            values, sizes, known, fraction, is_mostly_zero[columns], buffers, may_have_gap
        )
        columns = columns[may_have_gap]
    return columns


def _sample_other_values(
    matrix: MatrixStatistics, columns: IndexArray, known: FloatArray, size: int
) -> tuple[FloatArray, IndexArray]:
    """Return, for each column, up to `size` values that are not `known`, and how many there are.

    Each row of the first result is sorted, and also has the known values. NaN pads it.
    """
    X, usable_rows = matrix.X, matrix.training_set.usable_rows
    size = min(size, len(usable_rows))
    scattered_count = min(_SCATTERED_ROWS_PER_VALUE * size, len(usable_rows) // 2)
    fractions = np.modf(np.arange(scattered_count) * _GOLDEN_RATIO)[0]
    rows = np.concatenate((usable_rows[np.intp(fractions * len(usable_rows))], usable_rows))

    values = np.full((len(columns), size + _KNOWN_COUNT), np.nan)
    values[:, size:] = known.T
    sizes = np.zeros(len(columns), np.int64)
    slots, excluded = np.full(X.shape[1], -1), np.full((_KNOWN_COUNT, X.shape[1]), np.nan, X.dtype)
    slots[columns], excluded[:, columns] = np.arange(len(columns)), known
    if isinstance(X, np.ndarray):
        if X.strides[1] <= X.strides[0]:
            _collect_by_row(X, rows, columns.copy(), slots, excluded, values, sizes)
        else:
            _collect_by_column(X, rows, columns, slots, excluded, values, sizes)
    else:
        _collect_sparse(X.data, X.indices, X.indptr, rows, slots, excluded, values, sizes)
    values.sort(axis=1)
    return values, sizes


@register_jitable(forceinline=True)
def _is_other_value(excluded: Array, j: Any, x: Any) -> bool:
    """Return whether `x` is strictly inside the range of column `j`, and not its median."""
    return (x > excluded[0, j]) & (x != excluded[1, j]) & (x < excluded[2, j])


@register_jitable(forceinline=True)
def _append_value(
    x: Any, j: Any, slots: IndexArray, excluded: Array, values: FloatArray, sizes: IndexArray
) -> bool:
    """Add `x` to the sample of column `j`. If that is then full, close it and return True."""
    slot = slots[j]
    values[slot, sizes[slot]] = x
    sizes[slot] += 1
    is_full = sizes[slot] == values.shape[1] - _KNOWN_COUNT
    if is_full:
        excluded[0, j] = np.nan
    return is_full


@compile_lazily()
def _collect_by_row(
    X: Array,
    rows: IndexArray,
    open_columns: IndexArray,
    slots: IndexArray,
    excluded: Array,
    values: FloatArray,
    sizes: IndexArray,
) -> None:
    """Read `rows` until every sample is full. This overwrites `open_columns`."""
    open_count = len(open_columns)
    for row in rows:
        if not open_count:
            break
        if open_count > _MIN_OPEN_FRACTION * X.shape[1]:
            has_other_value = False
            for j in range(X.shape[1]):
                has_other_value |= _is_other_value(excluded, j, X[row, j])
            if not has_other_value:
                continue
        for index in range(open_count - 1, -1, -1):
            column = np.uint64(open_columns[index])
            x = X[np.uint64(row), column]
            if _is_other_value(excluded, column, x) and _append_value(
                x, column, slots, excluded, values, sizes
            ):
                open_count -= 1
                open_columns[index] = open_columns[open_count]


@compile_lazily()
def _collect_by_column(
    X: Array,
    rows: IndexArray,
    columns: IndexArray,
    slots: IndexArray,
    excluded: Array,
    values: FloatArray,
    sizes: IndexArray,
) -> None:
    """Do as `_collect_by_row`. A vectorised test first skips the columns of two or three values."""
    for j in columns:
        start, has_other_value = 0, False
        while start < len(X) and not has_other_value:
            for position in range(np.uint64(start), np.uint64(min(start + _BLOCK_ROWS, len(X)))):
                has_other_value |= _is_other_value(excluded, j, X[position, j])
            start += _BLOCK_ROWS
        for row in rows[: len(rows) * has_other_value]:
            x = X[row, j]
            if _is_other_value(excluded, j, x) and _append_value(
                x, j, slots, excluded, values, sizes
            ):
                break


@compile_lazily()
def _collect_sparse(
    data: Array,
    columns: Array,
    row_pointers: Array,
    rows: IndexArray,
    slots: IndexArray,
    excluded: Array,
    values: FloatArray,
    sizes: IndexArray,
) -> None:
    """Do as `_collect_by_row` for the stored values of CSR arrays."""
    open_count = len(sizes)
    for row in rows:
        if not open_count:
            break
        for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
            j = np.uint64(columns[entry])
            if _is_other_value(excluded, j, data[entry]):
                open_count -= _append_value(data[entry], j, slots, excluded, values, sizes)


@compile_lazily()
def _test_samples(
    values: FloatArray,
    sizes: IndexArray,
    known: FloatArray,
    cluster_fraction: float,
    is_mostly_zero: BoolArray,
    buffers: FloatArray,
    may_have_gap: BoolArray,
) -> None:
    """Fill `may_have_gap`. A known value may be frequent, so it counts as half of a full sample."""
    distinct, counts, widths = buffers[0], buffers[1], buffers[2]
    capacity = values.shape[1] - _KNOWN_COUNT
    known_count = max(capacity / 2, MIN_CLUSTER_ROWS)
    for slot in range(len(sizes)):
        end = 0
        for x in values[slot, : sizes[slot] + _KNOWN_COUNT]:
            if end == 0 or x != distinct[end - 1]:
                distinct[end], counts[end] = x, 0.0
                end += 1
            is_known = False
            for known_value in known[:, slot]:
                is_known |= x == known_value
            counts[end - 1] = known_count if is_known else counts[end - 1] + 1
        fraction = cluster_fraction if sizes[slot] == capacity else CLUSTER_FRACTION
        fractions = fraction, _ROW_FRACTION
        may_have_gap[slot] = measure_clusters(
            distinct[:end], counts[:end], fractions, 0, is_mostly_zero[slot], widths
        )
