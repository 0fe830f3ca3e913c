"""Split each column of the training matrix at its gaps, and describe the segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tp_common.arrays import Array, BoolArray, FloatArray, IndexArray
from tp_ranking.engine.piecewise_linear import ABOVE, BELOW, MISSING, PiecewiseLinear
from tp_ranking.engine.preprocessing import gaps
from tp_ranking.engine.preprocessing.gap_screening import find_gap_candidates
from tp_ranking.engine.preprocessing.matrix_statistics import MatrixStatistics
from tp_ranking.engine.preprocessing.training_set import TrainingSet

# The features that can stand for one column: a slope for each segment, and 0/1 indicators. With the
# slope that all segments share, the linear model has the same penalty as if there were no gap.
MAIN_SLOPE, SHARED_SLOPE, FIRST_INDICATOR, FIRST_SLOPE, FEATURE_KIND_COUNT = 0, 1, 2, 5, 7
_MIN_VALID_FRACTION = 0.125  # with more NaN, a sample does not estimate a column's median
_MAX_SQUARABLE_VALUE = 1e150  # a code can be as large as the largest float64
_SIDE_DIRECTIONS = np.array([[-1], [1]])


@dataclass(frozen=True)
class Segments:
    """The main segment of each column, and those below and above it. The last axis is the column.

    Attributes
    ----------
    bounds : ndarray, shape (2, columns)
        Those of the main segment. They are infinite on a side that has no gap.
    median, varying_fraction : ndarray, shape (columns,)
        As in `ColumnSample`, for the main segment.
    side_quantiles : ndarray, shape (3, 2, columns)
        The minimum, the median and the maximum of each side.
    side_labels : ndarray, shape (2, columns)
        1 if all the rows of a side are relevant, and −1 if none is. Otherwise 0, as for a code.
    has_feature : ndarray, shape (7, columns)
    """

    bounds: FloatArray
    median: FloatArray
    varying_fraction: FloatArray
    side_quantiles: FloatArray
    side_labels: FloatArray
    has_feature: BoolArray

    @classmethod
    def fit(cls, matrix: MatrixStatistics, split_at_gaps: bool) -> Self:
        """Describe the usable rows. Only the columns that may have a gap are sorted."""
        column_count, sample = matrix.X.shape[1], matrix.sample
        segments = cls(
            np.full((2, column_count), _SIDE_DIRECTIONS * np.inf),
            sample.median.copy(),
            sample.varying_fraction.copy(),
            np.zeros((3, 2, column_count)),
            np.zeros((2, column_count)),
            np.zeros((FEATURE_KIND_COUNT, column_count), np.bool_),
        )
        segments.has_feature[MAIN_SLOPE] = True
        segments.has_feature[FIRST_INDICATOR + MISSING] = ~np.isfinite(matrix.statistics.variance)
        needs_sort = sample.valid_fraction < _MIN_VALID_FRACTION
        if split_at_gaps:
            needs_sort[find_gap_candidates(matrix)] = True
        for index, column in _iter_columns(matrix.X, np.flatnonzero(needs_sort)):
            segments._fit_column(index, column, matrix.training_set, split_at_gaps)
        return segments

    @property
    def are_linear(self) -> bool:
        """Whether training has no gap and no NaN."""
        return not self.has_feature[FIRST_INDICATOR:].any()

    def _fit_column(
        self, j: int, column: Array, training_set: TrainingSet, split_at_gaps: bool
    ) -> None:
        """Set the fields of column `j` from all its values."""
        rows, has_queries = training_set.usable_rows, training_set.query is not None
        column = column if len(rows) == len(column) else column[rows]
        values, counts = _count_values(column, training_set)
        if not values.size:
            return
        if split_at_gaps and (column_gaps := gaps.find_gaps(values, counts)).indices.size:
            if training_set.query is not None:
                ranges = _compute_query_ranges(column, training_set.query[rows])
                column_gaps = gaps.drop_gaps_between_queries(column_gaps, values, *ranges)
            self.bounds[:, j] = gaps.choose_bounds(column_gaps, values, counts)

        start = np.searchsorted(values, self.bounds[BELOW, j])
        end = np.searchsorted(values, self.bounds[ABOVE, j], side="right")
        middle = start + _find_median_index(counts[start:end])
        self.median[j] = values[middle]
        self.varying_fraction[j] = 1 - counts[middle] / counts[start:end].sum()
        for side, part in ((BELOW, slice(start)), (ABOVE, slice(end, None))):
            if not (side_values := values[part]).size:
                continue
            median = side_values[_find_median_index(counts[part])]
            self.side_quantiles[:, side, j] = side_values[0], median, side_values[-1]
            self.has_feature[FIRST_INDICATOR + side, j] = True
            self.has_feature[FIRST_SLOPE + side, j] = len(side_values) > 1
            if len(side_values) > 1 or (has_queries and abs(median) < _MAX_SQUARABLE_VALUE):
                self.has_feature[SHARED_SLOPE, j] = True
            # One value is taken for a code, unless it occurs once and has the sign of all others.
            has_one_sign = values[0] >= 0 or values[-1] <= 0
            if len(side_values) > 1 or (counts[part].sum() <= 1 and has_one_sign):
                is_in_side = (column >= side_values[0]) & (column <= side_values[-1])
                relevant = training_set.relevant[rows[is_in_side]]
                self.side_labels[side, j] = int(relevant.all()) - int(not relevant.any())

    def build_function(self, feature_weights: FloatArray) -> PiecewiseLinear:
        """Return the function whose scores are those of the features, up to a constant.

        NaN and the sides start from the score of the column's median.
        """
        weights = np.zeros(self.has_feature.shape)
        weights.T[self.has_feature.T] = feature_weights
        main, shared, sides = weights[MAIN_SLOPE], weights[SHARED_SLOPE], weights[FIRST_SLOPE:]
        intercepts = main * self.median + weights[FIRST_INDICATOR:FIRST_SLOPE]
        intercepts[:MISSING] -= sides * self.side_quantiles[1]
        intercepts[MISSING] += shared * self.median
        return PiecewiseLinear(main + shared, self.bounds, intercepts, sides + shared)

    def extend_main_lines(self, function: PiecewiseLinear) -> None:
        """Give a side the main line, in place, if that ranks each of its rows at least as well.

        Training moves a few huge amounts that are all relevant just past the irrelevant rows, and
        no further. Their own line would then score them below smaller amounts.
        """
        coefficients, _, intercepts, slopes = function
        with np.errstate(over="ignore", invalid="ignore"):
            changes = (coefficients - slopes) * self.side_quantiles - intercepts[:MISSING]
            is_better = (self.side_labels * changes > 0).all(axis=0)
        intercepts[:MISSING][is_better] = 0.0
        np.copyto(slopes, coefficients, where=is_better)


def _iter_columns(X: Any, columns: IndexArray) -> Iterator[tuple[int, Array]]:
    """Yield the index and the dense values of each of `columns`."""
    if isinstance(X, np.ndarray):
        yield from ((column, np.ascontiguousarray(X[:, column])) for column in columns)
    elif columns.size:
        for chunk in np.array_split(columns, 1 + 4 * len(columns) // X.shape[1]):
            selected = X[:, chunk].tocsc()
            for column, start, end in zip(
                chunk, selected.indptr, selected.indptr[1:], strict=False
            ):
                values = np.zeros(X.shape[0], X.dtype)
                values[selected.indices[start:end]] = selected.data[start:end]
                yield column, values


def _count_values(column: Array, training_set: TrainingSet) -> tuple[FloatArray, FloatArray]:
    """Return the distinct values of the usable rows but NaN, and the samples that have each."""
    counts: Array
    if training_set.sample_weight is None:
        values, counts = np.unique(column, return_counts=True)
    else:
        values, inverse = np.unique(column, return_inverse=True)
        repeat_counts = training_set.repeat_counts[training_set.usable_rows]
        counts = np.bincount(inverse, repeat_counts if training_set.has_whole_repeats else None)
    end = np.searchsorted(values, np.nan)
    return values[:end].astype(np.float64, copy=False), counts[:end].astype(np.float64)


def _compute_query_ranges(column: Array, query: Array) -> tuple[FloatArray, FloatArray]:
    """Return the minimum and the maximum of each query, which are NaN if it has NaN."""
    minima, maxima = np.full((2, query.max() + 1), [[np.inf], [-np.inf]], column.dtype)
    with np.errstate(invalid="ignore"):
        np.minimum.at(minima, query, column)
        np.maximum.at(maxima, query, column)
    return minima, maxima


def _find_median_index(counts: FloatArray) -> int:
    cumulative_counts = counts.cumsum()
    return int(np.searchsorted(cumulative_counts, cumulative_counts[-1] / 2, side="right"))
