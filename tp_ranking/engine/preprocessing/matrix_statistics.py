"""The training matrix without its empty columns, with the statistics of the others."""

from functools import cached_property
from typing import Any

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.piecewise_linear import check_no_infinity
from tp_ranking.engine.preprocessing.column_sample import ColumnSample, sample_columns
from tp_ranking.engine.preprocessing.column_statistics import (
    ColumnStatistics,
    compute_column_statistics,
)
from tp_ranking.engine.preprocessing.training_set import TrainingSet

_SAMPLE_ROWS = 128  # for the order statistics


class MatrixStatistics:
    """`X` shares its values with the training set's matrix, and may have fewer columns."""

    def __init__(self, training_set: TrainingSet) -> None:
        self.training_set = training_set
        self.X, self._kept_columns = _drop_empty_columns(training_set.X)
        self.statistics = measure_columns(self.X, training_set)
        if not np.isfinite(self.statistics.variance).all():
            check_no_infinity(training_set.X)

    @cached_property
    def sample(self) -> ColumnSample:
        return sample_columns(self.X, self.training_set.sample_usable_rows(_SAMPLE_ROWS))

    def expand_columns(self, values: FloatArray, fill_value: Any) -> FloatArray:
        """Return `values` with one index of the last axis per original column."""
        if self._kept_columns is None:
            return values
        expanded = np.full((*values.shape[:-1], self.training_set.X.shape[1]), fill_value)
        expanded[..., self._kept_columns] = values
        return expanded


def measure_columns(X: Any, training_set: TrainingSet) -> ColumnStatistics:
    """Return the statistics of a matrix that has the rows of `training_set`."""
    rows, ends = training_set.rows_by_query
    return compute_column_statistics(X, rows, ends, training_set.compute_statistics_weights())


def _drop_empty_columns(X: Any) -> tuple[Any, IndexArray | None]:
    """Renumber a sparse X's columns if most are empty, as after hashing; return those kept."""
    if isinstance(X, np.ndarray):
        return X, None
    last_rows = np.full(X.shape[1], -1, X.indptr.dtype)
    if _has_duplicate_entries(X.indices, X.indptr, last_rows):
        X = X.copy()
        X.sum_duplicates()
    kept_columns = np.flatnonzero(last_rows >= 0)
    if not 0 < len(kept_columns) <= X.shape[1] // 2:
        return X, None
    new_indices = np.empty(X.shape[1], X.indices.dtype)
    new_indices[kept_columns] = np.arange(len(kept_columns))
    shape = X.shape[0], len(kept_columns)
    return type(X)((X.data, new_indices[X.indices], X.indptr), shape), kept_columns


@compile_lazily()
def _has_duplicate_entries(columns: Array, row_pointers: Array, last_rows: Array) -> bool:
    """Return whether CSR arrays store a cell twice, and record the last row of each column.

    SciPy's own test needs sorted rows, which `TfidfVectorizer` does not produce.
    """
    has_duplicate = False
    for row in range(len(row_pointers) - 1):
        for j in columns[row_pointers[row] : row_pointers[row + 1]]:
            has_duplicate |= last_rows[j] == row
            last_rows[j] = row
    return has_duplicate
