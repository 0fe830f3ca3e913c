"""Order statistics of each column of X, estimated from a sample of rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.preprocessing.sorting_network import sort_columns

_MIN_VARYING_FRACTION = 0.05  # below this, the sample does not estimate a column's deviation
_CHUNK_COLUMNS = 256  # their sample fits in a processor's cache


@dataclass(frozen=True)
class ColumnSample:
    """Estimates that outliers and NaN do not affect, each of shape (features,)."""

    median: FloatArray
    varying_fraction: FloatArray  # of the rows, whose value differs from the median
    typical_deviation: FloatArray  # the median non-zero distance from the median; inf if unknown


def sample_columns(X: Any, rows: IndexArray) -> ColumnSample:
    """Estimate the order statistics of a dense or CSR matrix from a sample of `rows`."""
    estimates = np.zeros((3, X.shape[1]))
    estimates[2] = np.inf
    columns = np.arange(X.shape[1])
    if not isinstance(X, np.ndarray):
        sample = X[rows]
        stored_counts = np.bincount(sample.indices, minlength=X.shape[1])
        columns = np.flatnonzero(stored_counts > _MIN_VARYING_FRACTION * len(rows))
        X, rows = sample[:, columns].toarray(), np.arange(len(rows))
    for start in range(0, len(columns), _CHUNK_COLUMNS):
        chunk = slice(start, start + _CHUNK_COLUMNS)
        _measure_sorted_columns(sort_columns(X[rows, chunk]), columns[chunk], estimates)
    return ColumnSample(*estimates)


@compile_lazily()
def _measure_sorted_columns(values: Array, columns: IndexArray, estimates: FloatArray) -> None:
    """Set the fields of `ColumnSample` in ``estimates[:, columns[i]]`` from ``values[:, i]``."""
    for i in range(len(columns)):
        start, end = 0, len(values)
        while start < end and values[start, i] == -math.inf:
            start += 1
        while start < end and values[end - 1, i] == math.inf:
            end -= 1
        if start == end:
            continue
        below = above = (start + end) // 2
        median = np.float64(values[below, i])
        while below >= start and values[below, i] == median:
            below -= 1
        while above < end and values[above, i] == median:
            above += 1
        varying_count = (below + 1 - start) + (end - above)
        estimates[0, columns[i]], estimates[1, columns[i]] = median, varying_count / (end - start)

        # The values up to the middle distance form a window around the median. Find by bisection
        # how many of them lie below it.
        if varying_count > _MIN_VARYING_FRACTION * (end - start):
            size = varying_count // 2 + 1
            low = size - (end - above) if size > end - above else 0
            high = size if size < below + 1 - start else below + 1 - start
            while low < high:
                count = (low + high) // 2
                if median - values[below - count, i] < values[above + size - count - 1, i] - median:
                    low = count + 1
                else:
                    high = count
            left = median - values[below + 1 - low, i]
            right = values[above + size - low - 1, i] - median
            estimates[2, columns[i]] = left if left > right else right
