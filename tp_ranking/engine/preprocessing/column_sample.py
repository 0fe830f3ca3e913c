"""Order statistics of each column of X, estimated from a sample of rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

_MIN_STORED_FRACTION = 0.05  # a sparse column with fewer sampled values counts as all zeros
_CHUNK_COLUMNS = 256  # their sample fits in a processor's cache


@dataclass(frozen=True)
class ColumnSample:
    """Estimates that outliers and NaN do not affect, each of shape (features,)."""

    median: FloatArray
    varying_fraction: FloatArray  # of the values, that differ from the median
    min_quarter_range: FloatArray  # the narrowest interval between octiles that are two apart
    valid_fraction: FloatArray  # of the rows, that are not NaN


def sample_columns(X: Any, rows: IndexArray) -> ColumnSample:
    """Estimate the order statistics of a dense or CSR matrix from a sample of `rows`."""
    estimates = np.zeros((4, X.shape[1]))
    estimates[3] = 1.0
    columns = np.arange(X.shape[1])
    if not isinstance(X, np.ndarray):
        sample = X[rows]
        stored_counts = np.bincount(sample.indices, minlength=X.shape[1])
        estimates[1] = stored_counts / len(rows)
        columns = np.flatnonzero(estimates[1] > _MIN_STORED_FRACTION)
        X, rows = sample[:, columns].toarray(), np.arange(len(rows))
    for start in range(0, len(columns), _CHUNK_COLUMNS):
        chunk = slice(start, start + _CHUNK_COLUMNS)
        values = np.ascontiguousarray(X[rows, chunk].T)
        values.sort(axis=1)
        _measure_sorted_columns(values, columns[chunk], estimates)
    return ColumnSample(*estimates)


@compile_lazily()
def _measure_sorted_columns(values: Array, columns: IndexArray, estimates: FloatArray) -> None:
    """Set the fields of `ColumnSample` in ``estimates[:, columns[i]]`` from ``values[i]``."""
    for i in range(len(columns)):
        count = values.shape[1]
        while count and math.isnan(values[i, count - 1]):
            count -= 1
        estimates[3, columns[i]] = count / values.shape[1]
        if not count:
            continue
        median, varying_count, min_range = values[i, count // 2], 0, math.inf
        for position in range(count):
            varying_count += values[i, position] != median
        for octile in range(7):
            low, high = (
                values[i, octile * (count - 1) // 8],
                values[i, (octile + 2) * (count - 1) // 8],
            )
            min_range = min(min_range, np.float64(high) - low)
        estimates[0, columns[i]], estimates[1, columns[i]] = median, varying_count / count
        estimates[2, columns[i]] = min_range
