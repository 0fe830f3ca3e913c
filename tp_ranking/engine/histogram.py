"""Approximate a loss on one long list by grouping the rows of each class that have close scores.

A histogram needs no sort, and its cost does not depend on how often a row is repeated. Each bin
stands for its rows at their mean score, so the error is of second order in the bins' width.
"""

import math

import numpy as np

from tp_common.arrays import BoolArray, FloatArray, GroupArray
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.jit import compile_lazily

_MIN_LIST_LENGTH = 2000  # a shorter list is sorted as quickly
_BINS_PER_ROOT_LENGTH = 8.0  # times the square root of the list's length
_MAX_BINS = 2**13
_HALF_WIDTH = 3.0  # half of the bins lie within this many mean absolute deviations of the mean
_MIN_DEVIATION = 1e-290  # keeps the scale finite when all scores are equal


def choose_bin_count(queries: Queries) -> int:
    """Return the number of bins for each class, or 0 unless `queries` is one long list."""
    length = queries.P[0] + queries.N[0] if queries.has_whole_repeats else queries.row_counts[0]
    if len(queries.P) > 1 or length < _MIN_LIST_LENGTH:
        return 0
    return min(int(_BINS_PER_ROOT_LENGTH * math.sqrt(length)), _MAX_BINS)


class ScoreHistogram:
    """The non-empty bins of one query: those of its positives, then those of its negatives.

    Attributes
    ----------
    counts, means : ndarray, shape (bins,)
        Each bin's number of rows, repeats included, and their mean score. The means of each class
        are in descending order.
    offsets : ndarray, shape (bins + 1,)
        The number of rows before each bin.
    positive_bin_count : int
    """

    def __init__(self, queries: Queries, scores: FloatArray, bins_per_class: int) -> None:
        self._repeat_counts = queries.repeat_counts
        self._row_cells = np.empty(len(scores), np.int32)  # a cell is a bin that may be empty
        totals = np.zeros((2 * bins_per_class, 2))
        _fill_cells(scores, queries.relevant, self._repeat_counts, self._row_cells, totals)
        self._cell_bins, fields = np.empty(len(totals), np.int32), np.empty((3, len(totals) + 1))
        self.positive_bin_count, bin_count = _list_bins(totals, self._cell_bins, fields)
        self.counts, self.means = fields[0, :bin_count], fields[1, :bin_count]
        self.offsets = fields[2, : bin_count + 1]

    def sum_by_bin(self, row_values: FloatArray) -> FloatArray:
        """Return the sum of `row_values` in each bin."""
        cell_sums = np.bincount(self._row_cells, row_values, len(self._cell_bins))
        return np.bincount(self._cell_bins, cell_sums)

    def distribute_to_rows(self, bin_values: FloatArray) -> FloatArray:
        """Return each row's part of its bin's value, in proportion to its repeats."""
        cell_values = (bin_values / self.counts).take(self._cell_bins)
        row_values = np.empty(len(self._row_cells))
        _look_up_cells(cell_values, self._row_cells, self._repeat_counts, row_values)
        return row_values


@compile_lazily(fastmath={"reassoc", "contract"})
def _fill_cells(
    scores: FloatArray,
    relevant: BoolArray,
    repeat_counts: FloatArray | None,
    row_cells: GroupArray,
    totals: FloatArray,
) -> None:
    """Set each row's cell, and add its count and its score to that row of `totals`.

    x / (1 + |x|) maps all scores into (−1, 1), so that a long tail uses few bins.
    """
    total_count = score_sum = deviation_sum = 0.0
    for row in range(len(scores)):
        count = 1.0 if repeat_counts is None else repeat_counts[row]
        total_count += count
        score_sum += count * scores[row]
    mean = score_sum / total_count
    for row in range(len(scores)):
        count = 1.0 if repeat_counts is None else repeat_counts[row]
        deviation_sum += count * abs(scores[row] - mean)
    half_width = _HALF_WIDTH * deviation_sum / total_count + _MIN_DEVIATION

    bins_per_class = len(totals) // 2
    for row in range(len(scores)):
        x = mean - scores[row]
        level = (1 + x / (half_width + abs(x))) * (bins_per_class / 2)
        level = level if 0 <= level < bins_per_class else bins_per_class - 1.0  # also for NaN
        row_cells[row] = np.int32(level + (0.0 if relevant[row] else bins_per_class))
    for row in range(len(scores)):
        count = 1.0 if repeat_counts is None else repeat_counts[row]
        index = np.uint32(row_cells[row])  # unsigned, so numba does not test for a negative index
        totals[index, 0] += count
        totals[index, 1] += count * scores[row]


@compile_lazily()
def _list_bins(totals: FloatArray, cell_bins: GroupArray, fields: FloatArray) -> tuple[int, int]:
    """Number the non-empty cells, and fill the rows of `fields` with counts, means and offsets.

    Return the number of positive bins, and that of all bins.
    """
    positive_bin_count = bin_count = 0
    fields[2, 0] = 0.0
    for cell in range(len(totals)):
        count = totals[cell, 0]
        cell_bins[cell] = bin_count if count else 0
        if count:
            fields[0, bin_count], fields[1, bin_count] = count, totals[cell, 1] / count
            fields[2, bin_count + 1] = fields[2, bin_count] + count
            bin_count += 1
            positive_bin_count += 2 * cell < len(totals)
    return positive_bin_count, bin_count


@compile_lazily()
def _look_up_cells(
    values: FloatArray,
    row_cells: GroupArray,
    repeat_counts: FloatArray | None,
    row_values: FloatArray,
) -> None:
    for row in range(len(row_cells)):
        count = 1.0 if repeat_counts is None else repeat_counts[row]
        row_values[row] = count * values[np.uint32(row_cells[row])]
