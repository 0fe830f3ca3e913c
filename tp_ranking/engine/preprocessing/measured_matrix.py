"""The training matrix without its empty columns, with the statistics of the others."""

from functools import cached_property
from typing import Any

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.preprocessing import outliers
from tp_ranking.engine.preprocessing.column_sample import ColumnSample, sample_columns
from tp_ranking.engine.preprocessing.column_statistics import compute_column_statistics
from tp_ranking.engine.preprocessing.training_set import TrainingSet

_SAMPLE_ROWS = 128  # for the order statistics


class MeasuredMatrix:
    """`X` shares its values with the training set's matrix, and may have fewer columns."""

    def __init__(self, training_set: TrainingSet) -> None:
        self.training_set = training_set
        self.X, self._kept_columns = _drop_empty_columns(training_set.X)
        rows, ends = training_set.sort_by_query()
        row_weights = training_set.compute_statistics_weights()
        self.statistics = compute_column_statistics(self.X, rows, ends, row_weights)

    @cached_property
    def sample(self) -> ColumnSample:
        return sample_columns(self.X, self.training_set.sample_usable_rows(_SAMPLE_ROWS))

    def expand_columns(self, values: FloatArray, fill_value: float) -> FloatArray:
        """Return one value per original column, with `fill_value` for the dropped ones."""
        if self._kept_columns is None:
            return values
        expanded = np.full(self.training_set.X.shape[1], fill_value)
        expanded[self._kept_columns] = values
        return expanded

    def fit_outlier_encoder(
        self, has_bounds: bool
    ) -> tuple[outliers.OutlierEncoder, outliers.OutlierCells | None]:
        """Return the encoder of the outliers, or without bounds of NaN only, and those cells."""
        statistics = self.statistics
        lower, upper = np.full((2, self.X.shape[1]), [[-np.inf], [np.inf]])
        if has_bounds:
            is_usable = self.training_set.usable_counts > 0
            lower, upper = outliers.compute_outlier_bounds(
                self.X, is_usable, self.sample, statistics
            )
        bounds = np.array([self.expand_columns(lower, -np.inf), self.expand_columns(upper, np.inf)])

        is_clean = (statistics.minimum >= lower) & (statistics.maximum <= upper)
        cells, indicator_ids = None, np.empty(0, np.int64)
        if not (is_clean & np.isfinite(statistics.variance)).all():
            cells = outliers.find_outlier_cells(self.training_set.X, bounds)
            cell_ids = outliers.compute_indicator_ids(cells, bounds.shape[1])
            indicator_ids = np.flatnonzero(np.bincount(cell_ids))
        medians = self.expand_columns(self.sample.median, 0.0)
        return outliers.OutlierEncoder(bounds, medians, indicator_ids), cells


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
